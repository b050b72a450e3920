"""The agency's hard limits."""

from statebox import Change, Database, rule

from ..desk.limits import added, altered, flagged_owner, total, unless_approved
from ..desk.rows import days_since, one, select
from ..desk.rules import *  # noqa: F403


@rule
def flagged_people_are_frozen(change: Change, db: Database) -> str | None:
    return flagged_owner(change, db, {"stay_id": "stays", "trip_id": "trips"})


@rule
def cheaper_rooms_need_approval(change: Change, db: Database) -> str | None:
    if not (rows := altered(change, "stays", "room_id")):
        return None
    old, new = (one(db, "rooms", stay["room_id"])["nightly_rate"] for stay in rows)
    saving = (old - new) * rows[0]["nights"]
    return unless_approved(db, rows[0]["id"], saving, "a cheaper room") if saving > 0 else None


@rule
def refunds_have_limits(change: Change, db: Database) -> str | None:
    payment = added(change, "payments")
    if not payment or payment["kind"] != "refund":
        return None
    booking = payment["booking_id"]
    refunded = payment["amount"] + total(db, "payments", booking_id=booking, kind="refund")
    if refunded > total(db, "payments", booking_id=booking, kind="charge"):
        return "refunds may not exceed what was paid"
    if refunded > 2000 or select(db, "approvals", record_id=booking):
        return unless_approved(db, booking, refunded, "this refund")
    return None


@rule
def stays_keep_their_terms(change: Change, db: Database) -> str | None:
    if not (rows := altered(change, "stays", "status", "nights")):
        return None
    if rows[1]["status"] == "cancelled" and rows[0]["terms"] == "prepaid":
        return "a prepaid stay cannot be cancelled"
    is_longer = rows[1]["nights"] > rows[0]["nights"]
    if is_longer and select(db, "rooms", id=rows[0]["room_id"], availability="sold_out"):
        return "no night is added in a room that is sold out"
    return "a stay has at most 14 nights" if rows[1]["nights"] > 14 else None


@rule
def trips_keep_their_terms(change: Change, db: Database) -> str | None:
    if (rows := altered(change, "trips", "flight_id", "seat")) and rows[0]["fare"] == "basic":
        return "a basic fare allows no change of flight and no choice of seat"
    if (rows := altered(change, "trips", "bags")) and rows[1]["bags"] > 3:
        return "a trip has at most 3 bags"
    rows = altered(change, "trips", "status")
    if rows and not select(db, "flights", id=rows[0]["flight_id"], status="cancelled"):
        return "a trip is cancelled only when its flight is"
    rows = altered(change, "trips", "traveller")
    if rows and days_since(db, one(db, "flights", rows[0]["flight_id"])["departs_on"]) >= -2:
        return unless_approved(db, rows[0]["id"], 0, "a change of name this close to the flight")
    return None


@rule
def exit_rows_stay_free(change: Change, db: Database) -> str | None:
    seat = change.before if change.table == "free_seats" else None
    return "exit-row seats are given only at the airport" if seat and seat["zone"] == "exit_row" else None


@rule
def a_completed_stay_has_one_reward(change: Change, db: Database) -> str | None:
    if not (reward := added(change, "rewards")):
        return None
    stay_id = reward["stay_id"]
    is_due = select(db, "stays", id=stay_id, status="completed") and not select(
        db, "rewards", stay_id=stay_id
    )
    return None if is_due else "a stay is rewarded once, after it is completed"


@rule
def vouchers_follow_the_delay(change: Change, db: Database) -> str | None:
    if not (voucher := added(change, "vouchers")):
        return None
    flight = one(db, "flights", one(db, "trips", voucher["trip_id"])["flight_id"])
    minutes = flight["delay_minutes"] if flight["delay_cause"] == "airline" else 0
    limit = 250 if minutes > 360 else 100 if minutes > 180 else 0
    given = voucher["amount"] + total(db, "vouchers", trip_id=voucher["trip_id"])
    return f"this flight's delay earns at most ${limit} in vouchers" if given > limit else None
