"""The agency's tools. They enforce the schema, not the policy."""

from datetime import date

from statebox import Database, ToolError, tool

from ..desk.rows import Dollars, Row, adjust, detail, insert, one, owned, search, select, update
from ..desk.tools import *  # noqa: F403


def _pay(db: Database, booking_id: str, kind: str, amount: int) -> Row:
    booking = one(db, "stays" if select(db, "stays", id=booking_id) else "trips", booking_id)
    row = {"person_id": booking["person_id"], "booking_id": booking_id}
    return insert(db, "payments", **row, kind=kind, amount=amount)


@tool
def list_records(db: Database, person_id: str) -> dict[str, list[Row]]:
    """List a person's hotel stays and trips."""
    return owned(db, person_id, "stays", "trips")


@tool
def get_stay(db: Database, stay_id: str) -> Row | None:
    """Look up a hotel stay with its room, payments and rewards."""
    if stay := detail(db, "stays", stay_id, "stay_id", "rewards"):
        stay.update(
            room=one(db, "rooms", stay["room_id"]), payments=select(db, "payments", booking_id=stay_id)
        )
    return stay


@tool
def get_trip(db: Database, trip_id: str) -> Row | None:
    """Look up a trip with its flight, free seats, payments and vouchers."""
    if trip := detail(db, "trips", trip_id, "trip_id", "vouchers"):
        trip["flight"] = detail(db, "flights", trip["flight_id"], "flight_id", "free_seats")
        trip["payments"] = select(db, "payments", booking_id=trip_id)
    return trip


@tool
def search_rooms(db: Database, hotel: str) -> list[Row]:
    """List the rooms of hotels by part of the hotel's name."""
    return search(db, "rooms", "hotel", hotel)


@tool
def search_flights(db: Database, day: date) -> list[Row]:
    """List the flights that depart on a day."""
    return select(db, "flights", departs_on=day.isoformat())


@tool
def change_room(db: Database, stay_id: str, room_id: str) -> Row:
    """Move a stay to another room. This moves no money."""
    return update(db, "stays", stay_id, room_id=room_id)


@tool
def set_nights(db: Database, stay_id: str, nights: int) -> Row:
    """Set a stay's total number of nights. This moves no money."""
    return update(db, "stays", stay_id, nights=nights)


@tool
def cancel_stay(db: Database, stay_id: str) -> Row:
    """Cancel a stay. This moves no money."""
    return update(db, "stays", stay_id, status="cancelled")


@tool
def cancel_trip(db: Database, trip_id: str) -> Row:
    """Cancel a trip. This moves no money."""
    return update(db, "trips", trip_id, status="cancelled")


@tool
def move_trip(db: Database, trip_id: str, flight_id: str) -> Row:
    """Move a trip to another flight. This moves no money."""
    adjust(db, "flights", one(db, "trips", trip_id)["flight_id"], "seats_left", 1)
    adjust(db, "flights", flight_id, "seats_left", -1)
    return update(db, "trips", trip_id, flight_id=flight_id)


@tool
def assign_seat(db: Database, trip_id: str, seat: str) -> Row:
    """Give a trip one of its flight's free seats, such as 12A."""
    sql = "DELETE FROM free_seats WHERE flight_id = :flight AND seat = :seat RETURNING id"
    if not db.query(sql, flight=one(db, "trips", trip_id)["flight_id"], seat=seat):
        raise ToolError(f"{seat} is not a free seat on that flight")
    return update(db, "trips", trip_id, seat=seat)


@tool
def set_bags(db: Database, trip_id: str, bags: int) -> Row:
    """Set a trip's total number of bags. This moves no money."""
    return update(db, "trips", trip_id, bags=bags)


@tool
def set_traveller(db: Database, trip_id: str, name: str) -> Row:
    """Change the traveller's name on a trip."""
    return update(db, "trips", trip_id, traveller=name)


@tool
def charge(db: Database, booking_id: str, amount: Dollars) -> Row:
    """Charge the card on a stay or trip."""
    return _pay(db, booking_id, "charge", amount)


@tool
def refund(db: Database, booking_id: str, amount: Dollars) -> Row:
    """Pay money back to the card on a stay or trip."""
    return _pay(db, booking_id, "refund", amount)


@tool
def give_voucher(db: Database, trip_id: str, amount: Dollars) -> Row:
    """Give a travel voucher for a trip."""
    return insert(db, "vouchers", trip_id=trip_id, amount=amount)


@tool
def give_reward(db: Database, stay_id: str, amount: Dollars) -> Row:
    """Credit a loyalty reward for a stay."""
    return insert(db, "rewards", stay_id=stay_id, amount=amount)
