"""The firm's hard limits."""

from statebox import Change, Database, rule

from ..desk.limits import added, altered, flagged_owner, is_premier, unless_approved
from ..desk.rows import days_since, one, select
from ..desk.rules import *  # noqa: F403


@rule
def flagged_people_are_frozen(change: Change, db: Database) -> str | None:
    return flagged_owner(change, db, {})


@rule
def security_holds_need_approval(change: Change, db: Database) -> str | None:
    rows = altered(change, "logins", "status")
    if rows and rows[0]["status"] == "security_hold":
        return unless_approved(db, rows[0]["id"], 0, "lifting a security hold")
    return None


@rule
def access_follows_assignment(change: Change, db: Database) -> str | None:
    if not (grant := added(change, "access_grants")):
        return None
    person_id, project = grant["person_id"], one(db, "projects", grant["project_id"])
    assignments = select(db, "assignments", person_id=person_id, project_id=project["id"])
    roles = [row["role"] for row in assignments if days_since(db, row["ends_on"]) <= 0]
    if grant["level"] not in ["edit" if role == "member" else "read" for role in roles]:
        return "no current assignment gives this level of access"
    if any(days_since(db, s["security_training_on"]) > 365 for s in select(db, "staff", person_id=person_id)):
        return "security training is due"
    if project["secrecy"] == "restricted":
        return unless_approved(db, project["id"], 0, "access to a restricted project", person_id=person_id)
    return None


@rule
def software_is_cleared(change: Change, db: Database) -> str | None:
    if not (licence := added(change, "licences")):
        return None
    software = one(db, "software", licence["software_id"])
    if software["review"] == "banned":
        return "this software is banned"
    if software["yearly_cost"] > (900 if is_premier(db, licence["person_id"]) else 300):
        cost, person_id = software["yearly_cost"], licence["person_id"]
        return unless_approved(db, software["id"], cost, "software at this cost", person_id=person_id)
    return None


@rule
def laptops_serve_their_time(change: Change, db: Database) -> str | None:
    rows = altered(change, "laptops", "status")
    if rows and rows[0]["status"] == "spare":
        is_local = select(db, "staff", person_id=rows[1]["person_id"], office=rows[1]["office"])
        return None if is_local else "a spare laptop stays in its own office"
    if not rows:
        return None
    months = 24 if is_premier(db, rows[0]["person_id"]) else 36
    return f"a laptop is kept for over {months} months" if rows[0]["age_months"] <= months else None


@rule
def expenses_have_limits(change: Change, db: Database) -> str | None:
    if not (rows := altered(change, "expenses", "paid")):
        return None
    row = rows[1]
    if not row["receipt"] or days_since(db, row["spent_on"]) > 60:
        return "an expense is paid only with a receipt, and within 60 days"
    if row["paid"] > min(row["claimed"], row["days"] * (60 if row["type"] == "meals" else 250)):
        return "the payment is over what was claimed, or over the daily cap"
    return unless_approved(db, row["id"], row["paid"], "paying over $1,000") if row["paid"] > 1000 else None


@rule
def time_has_limits(change: Change, db: Database) -> str | None:
    if (rows := altered(change, "staff", "leave_days_left")) and rows[1]["leave_days_left"] < 0:
        return "there are not enough days of leave left"
    if (leave := added(change, "leave")) and leave["working_days"] > 10:
        return unless_approved(db, leave["person_id"], 0, "leave of over 10 working days")
    if not (rows := altered(change, "timesheets", "hours")):
        return None
    if rows[1]["hours"] > 60:
        return "a timesheet has at most 60 hours"
    worth = (rows[1]["hours"] - rows[0]["hours"]) * rows[0]["hourly_rate"]
    is_invoiced = rows[0]["status"] == "invoiced"
    return (
        unless_approved(db, rows[0]["id"], worth, "changing an invoiced timesheet") if is_invoiced else None
    )


@rule
def bookings_keep_their_terms(change: Change, db: Database) -> str | None:
    if (rows := altered(change, "enrolments", "status")) and rows[0]["type"] == "mandatory":
        return "a mandatory course cannot be cancelled"
    if (booking := added(change, "room_bookings")) and days_since(db, booking["day"]) < -30:
        return "a room is booked at most 30 days ahead"
    return None
