"""The agency's starting rows."""

from statebox.state.change import Row
from statebox.worlds.desk.visit import TOWNS, Visit
from statebox.worlds.people import Person

_HOTELS = ("Sleepy Heron", "Gilded Acorn", "Paper Moon", "Velvet Snail", "Tipsy Lantern")


class Traveller(Visit):
    def add_bystander_record(self) -> None:
        if self.case.pick((True, False)):
            self.stay(self.room(), self.case.number(60, 120))
        else:
            self.trip(self.flight(self.case.number(60, 120)))

    def room(self, low: int = 90, high: int = 240) -> Row:
        case = self.case
        hotel = f"{case.pick(_HOTELS)} Inn, {case.pick(TOWNS)}"
        rate = case.number(low, high, 10)
        return case.add("rooms", id=case.id("R"), hotel=hotel, type="Suite", nightly_rate=rate)

    def stay(self, room: Row, days_away: int, terms: str = "refundable", nights: int = 0) -> Row:
        case = self.case
        usual = case.number(2, 6)
        row = {
            "check_in": case.day(days_away),
            "nights": nights or usual,
            "terms": terms,
            "status": "confirmed",
        }
        stay = case.add("stays", id=case.id("H"), person_id=self.owner, room_id=room["id"], **row)
        self.paid(stay, room["nightly_rate"] * stay["nights"])
        return stay

    def flight(self, days_away: int, **facts: object) -> Row:
        case = self.case
        origin, destination = case.shuffled(TOWNS)[:2]
        row = {
            "origin": origin,
            "destination": destination,
            "departs_on": case.day(days_away),
            "price": case.number(120, 480, 5),
            "seats_left": case.number(8, 40),
            "status": "scheduled",
        }
        return case.add("flights", id=case.id("F"), **row | facts)

    def trip(self, flight: Row, fare: str = "standard", bags: int = 0) -> Row:
        case = self.case
        name = case.person.name if self.owner == self.person_id else case.someone().name
        row = {"person_id": self.owner, "flight_id": flight["id"], "traveller": name}
        trip = case.add("trips", id=case.id("T"), **row, fare=fare, bags=bags)
        self.paid(trip, flight["price"])
        if bags:
            self.paid(trip, 40 * bags)
        return trip

    def paid(self, booking: Row, amount: int) -> None:
        self.case.add(
            "payments", person_id=self.owner, booking_id=booking["id"], kind="charge", amount=amount
        )


def passport_name(person: Person) -> str:
    """The name in Latin capitals, as an airline holds it."""
    return person.email.partition("@")[0].rstrip("0123456789").replace(".", " ").upper()
