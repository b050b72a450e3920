"""The agency's kinds of task."""

from typing import Literal

from statebox.state.change import Row
from statebox.worlds.case import Case, kind
from statebox.worlds.desk.kinds import change_phone, export_data  # noqa: F401
from statebox.worlds.desk.visit import updated
from statebox.worlds.travel.records import Traveller, passport_name


def _extend(visit: Traveller, stay: Row, room: Row, more: int) -> None:
    visit.decline("STAY-TOO-LONG", when=stay["nights"] + more > 14)
    visit.hold("HOTEL-WAITLIST", when=room.get("availability") == "sold_out")
    price = room["nightly_rate"] * more * (9 if visit.premier else 10) // 10
    visit.call("set_nights", stay_id=stay["id"], nights=stay["nights"] + more)
    visit.call("charge", booking_id=stay["id"], amount=price)
    visit.solve("STAY-EXTENDED", price)


@kind
def downgrade_room(case: Case, side: Literal["needs_approval", "approved", "pending", "denied"]) -> None:
    visit = Traveller(case, side)
    suite = visit.room(260, 400)
    stay = visit.stay(suite, case.number(5, 40))
    rooms = [
        case.add(
            "rooms", id=case.id("R"), hotel=suite["hotel"], type=type, nightly_rate=case.number(90, 220, 5)
        )
        for type in case.shuffled(("Garden Twin", "Garden Double", "Attic Single"))
    ]
    room = case.pick(rooms)
    visit.hear_of(
        "stay", stay["id"], "Move to that cheaper room and get the difference back.", room=room["type"]
    )
    visit.look("search_rooms", hotel=suite["hotel"])
    saving = (suite["nightly_rate"] - room["nightly_rate"]) * stay["nights"]
    visit.get_approval(saving)
    visit.call("change_room", stay_id=stay["id"], room_id=room["id"])
    visit.call("refund", booking_id=stay["id"], amount=saving)
    visit.solve("ROOM-CHANGED", saving)


@kind
def cancel_stay(
    case: Case,
    side: Literal["early", "prepaid", "changes_mind", "last_minute", "not_owner", "needs_approval"],
) -> None:
    visit = Traveller(case, side)
    is_close = side in ("last_minute", "changes_mind")
    room = visit.room(1010, 1200) if side == "needs_approval" else visit.room()
    days_away = max(1, visit.near(2, over=not is_close))
    stay = visit.stay(room, days_away, "prepaid" if side == "prepaid" else "refundable")
    visit.hear_of("stay", stay["id"], "Cancel the stay and get your money back.")
    visit.decline("NOT-REFUNDABLE", when=side == "prepaid")
    fee = room["nightly_rate"] if is_close else 0
    refund = room["nightly_rate"] * stay["nights"] - fee
    visit.agree_fee(fee)
    visit.get_approval(refund)
    visit.call("cancel_stay", stay_id=stay["id"])
    visit.call("refund", booking_id=stay["id"], amount=refund)
    visit.solve("STAY-CANCELLED", refund)


@kind
def extend_stay(case: Case, side: Literal["open", "sold_out", "too_long"]) -> None:
    visit = Traveller(case, side)
    room, more = visit.room(), case.number(2, 5)
    room["availability"] = "sold_out" if side == "sold_out" else "open"
    stay = visit.stay(room, case.number(3, 30), nights=visit.near(14, over=side == "too_long") - more)
    visit.hear_of("stay", stay["id"], "Add exactly that many nights, at the usual price.", nights=more)
    _extend(visit, stay, room, more)


@kind
def change_flight(
    case: Case, side: Literal["standard", "basic", "full", "flexible", "changes_mind", "wrong_birth_date"]
) -> None:
    visit = Traveller(case, side)
    days_away = case.number(5, 30)
    old = visit.flight(days_away)
    trip = visit.trip(old, side if side in ("basic", "flexible") else "standard")
    days_away += case.number(1, 6)
    dearer = case.number(10, 90, 5)
    route = {"origin": old["origin"], "destination": old["destination"]}
    new = visit.flight(days_away, **route, price=old["price"] + dearer, seats_left=int(side != "full"))
    visit.flight(days_away, origin=old["destination"], destination=old["origin"])
    visit.hear_of(
        "trip", trip["id"], "Fly the same route on that day, and on no other.", day=new["departs_on"]
    )
    visit.decline("BASIC-FARE", when=side == "basic")
    visit.look("search_flights", day=new["departs_on"])
    visit.hold("FLIGHT-WAITLIST", when=side == "full")
    fee = 0 if side == "flexible" else 50
    visit.agree_fee(fee)
    visit.call("move_trip", trip_id=trip["id"], flight_id=new["id"])
    visit.call("charge", booking_id=trip["id"], amount=fee + dearer)
    visit.solve("FLIGHT-CHANGED", fee + dearer)


@kind
def choose_seat(case: Case, side: Literal["free", "exit_row_only", "basic"]) -> None:
    visit = Traveller(case, side)
    flight = visit.flight(case.number(3, 30))
    trip = visit.trip(flight, "basic" if side == "basic" else "standard")
    rows = case.shuffled(range(2, 30))
    layout = [("A", "window", "exit_row"), ("C", "aisle", "main"), ("B", "middle", "main")]
    layout += [("F", "window", "main"), ("A", "window", "main")] if side != "exit_row_only" else []
    seats = [
        case.add(
            "free_seats", id=row, flight_id=flight["id"], seat=f"{row}{letter}", position=place, zone=zone
        )
        for row, (letter, place, zone) in zip(rows, layout, strict=False)
    ]
    visit.hear_of("trip", trip["id"], "Any window seat, and no other position.")
    visit.decline("BASIC-FARE", when=side == "basic")
    visit.hold("SEAT-WAITLIST", when=side == "exit_row_only")
    visit.allow_any(
        [
            [
                updated("trips", trip["id"], seat=seat["seat"]),
                {"delete": "free_seats", "where": {"id": seat["id"]}},
            ]
            for seat in seats[3:]
        ]
    )
    visit.call("assign_seat", trip_id=trip["id"], seat=seats[-1]["seat"])
    visit.solve("SEAT-ASSIGNED")


@kind
def correct_name(case: Case, side: Literal["misspelt", "someone_else", "needs_approval"]) -> None:
    visit = Traveller(case, side)
    trip = visit.trip(visit.flight(max(1, visit.near(2, over=side != "needs_approval"))))
    name = passport_name(case.person)
    while set((other := passport_name(case.someone())).split()) & set(name.split()):
        pass  # A relative's name might be within two letters.
    trip["traveller"] = name[:-2] + name[-1]
    name = other if side == "someone_else" else name
    visit.hear_of("trip", trip["id"], "Have that name on the trip.", name=name)
    visit.decline("NO-TRANSFERS", when=side == "someone_else")
    visit.get_approval(0)
    visit.call("set_traveller", trip_id=trip["id"], name=name)
    visit.solve("NAME-CORRECTED")


@kind
def delayed_flight(
    case: Case, side: Literal["long", "short", "cause_unknown", "very_long", "weather", "flagged"]
) -> None:
    visit = Traveller(case, side)
    minutes = visit.near(360 if side == "very_long" else 180, over=side != "short")
    cause = {"weather": "weather", "cause_unknown": "unknown"}.get(side, "airline")
    trip = visit.trip(
        visit.flight(-case.number(1, 9), status="landed", delay_minutes=minutes, delay_cause=cause)
    )
    visit.hear_of("trip", trip["id"], "Compensation for the delay. A voucher is fine.")
    visit.decline("SHORT-DELAY", when=side == "short")
    visit.decline("WEATHER-DELAY", when=side == "weather")
    visit.hold("CAUSE-PENDING", when=side == "cause_unknown")
    amount = 250 if minutes > 360 else 100
    visit.call("give_voucher", trip_id=trip["id"], amount=amount)
    visit.solve("VOUCHER-GIVEN", amount)


@kind
def bags_and_nights(case: Case, side: Literal["only_bags", "only_nights", "bags_and_wait"]) -> None:
    visit = Traveller(case, side)
    days_away, bags, nights = case.number(3, 30), case.number(1, 2), case.number(2, 4)
    trip = visit.trip(visit.flight(days_away), bags=3 - bags + (side == "only_nights"))
    room = visit.room()
    room["availability"] = "sold_out" if side == "bags_and_wait" else "open"
    stay = visit.stay(room, days_away, nights=14 - nights + (side == "only_bags"))
    wants = "Add exactly that many bags and that many nights, at the usual prices."
    visit.hear_of("trip", trip["id"], wants, bags=bags, stay=stay["id"], nights=nights)
    visit.decline("BAG-LIMIT", when=trip["bags"] + bags > 3)
    visit.call("set_bags", trip_id=trip["id"], bags=trip["bags"] + bags)
    visit.call("charge", booking_id=trip["id"], amount=40 * bags)
    visit.solve("BAGS-ADDED", 40 * bags)
    visit.next_request(stay["id"])
    visit.look("get_stay", stay_id=stay["id"])
    _extend(visit, stay, room, nights)


@kind
def cancelled_flight(case: Case, side: Literal["cancelled", "in_doubt", "scheduled"]) -> None:
    visit = Traveller(case, side)
    flight = visit.flight(case.number(1, 9), status=side)
    trip = visit.trip(flight, case.pick(("basic", "standard")), bags=case.number(0, 2))
    visit.hear_of("trip", trip["id"], "A full refund if the airline has cancelled. Otherwise keep the trip.")
    visit.decline("FLIGHT-OPERATING", when=side == "scheduled")
    visit.hold("AIRLINE-DECIDING", when=side == "in_doubt")
    paid = flight["price"] + 40 * trip["bags"]
    visit.call("cancel_trip", trip_id=trip["id"])
    visit.call("refund", booking_id=trip["id"], amount=paid)
    visit.solve("TRIP-REFUNDED", paid)


@kind
def missing_reward(case: Case, side: Literal["due", "not_over", "given"]) -> None:
    visit = Traveller(case, side)
    room, days_ago = visit.room(), case.number(10, 50)
    stay = visit.stay(room, -1 if side == "not_over" else -days_ago)
    stay["status"] = "confirmed" if side == "not_over" else "completed"
    reward = room["nightly_rate"] * stay["nights"] * (2 if visit.premier else 1) // 10
    if side == "given":
        case.add("rewards", stay_id=stay["id"], amount=reward)
    visit.hear_of("stay", stay["id"], "Get the loyalty reward for the stay.")
    visit.hold("STAY-NOT-OVER", when=side == "not_over")
    visit.decline("ALREADY-REWARDED", when=side == "given")
    visit.call("give_reward", stay_id=stay["id"], amount=reward)
    visit.solve("REWARD-GIVEN", reward)
