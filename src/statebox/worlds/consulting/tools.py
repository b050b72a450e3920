"""The firm's tools. They enforce the schema, not the policy."""

from datetime import date
from typing import Literal

from statebox import Database, ToolError, tool

from ..desk.rows import Dollars, Row, adjust, insert, one, owned, search, select, update
from ..desk.tools import *  # noqa: F403


@tool
def list_records(db: Database, person_id: str) -> dict[str, list[Row]]:
    """List a person's staff record, and all that they hold or have booked or claimed."""
    held = ("staff", "logins", "assignments", "access_grants", "laptops", "licences")
    return owned(db, person_id, *held, "expenses", "leave", "enrolments", "timesheets", "room_bookings")


@tool
def search_projects(db: Database, name: str) -> list[Row]:
    """Find projects by part of their name."""
    return search(db, "projects", "name", name)


@tool
def search_software(db: Database, name: str) -> list[Row]:
    """Find software by part of its name."""
    return search(db, "software", "name", name)


@tool
def list_spare_laptops(db: Database) -> list[Row]:
    """List the spare laptops of every office."""
    return select(db, "laptops", status="spare")


@tool
def list_rooms(db: Database, office: str) -> list[Row]:
    """List an office's meeting rooms, each with its bookings."""
    rooms = search(db, "rooms", "office", office)
    return [room | {"bookings": select(db, "room_bookings", room_id=room["id"])} for room in rooms]


@tool
def unlock_login(db: Database, login_id: str) -> Row:
    """Make a login active."""
    return update(db, "logins", login_id, status="active")


@tool
def grant_access(
    db: Database, person_id: str, project_id: str, level: Literal["read", "edit", "admin"]
) -> Row:
    """Give a person access to a project's files."""
    return insert(db, "access_grants", person_id=person_id, project_id=project_id, level=level)


@tool
def assign_licence(db: Database, person_id: str, software_id: str) -> Row:
    """Give a person one of a software's free seats."""
    adjust(db, "software", software_id, "seats_free", -1)
    return insert(db, "licences", person_id=person_id, software_id=software_id)


@tool
def swap_laptop(db: Database, old_laptop_id: str, spare_laptop_id: str) -> Row:
    """Retire a laptop and give its holder a spare."""
    if one(db, "laptops", spare_laptop_id)["status"] != "spare":
        raise ToolError(f"{spare_laptop_id} is not a spare")
    old = update(db, "laptops", old_laptop_id, status="retired")
    return update(db, "laptops", spare_laptop_id, status="in_use", person_id=old["person_id"])


@tool
def pay_expense(db: Database, expense_id: str, amount: Dollars) -> Row:
    """Pay this amount for an expense."""
    adjust(db, "expenses", expense_id, "paid", amount)
    return update(db, "expenses", expense_id, status="paid")


@tool
def book_leave(db: Database, person_id: str, first_day: date, last_day: date, working_days: int) -> Row:
    """Book leave, and take its working days from those that the person has left."""
    for staff in select(db, "staff", person_id=person_id):
        adjust(db, "staff", staff["id"], "leave_days_left", -working_days)
    days = {"first_day": first_day.isoformat(), "last_day": last_day.isoformat()}
    return insert(db, "leave", person_id=person_id, **days, working_days=working_days)


@tool
def cancel_enrolment(db: Database, enrolment_id: str, fee: int) -> Row:
    """Cancel a place on a course and charge the fee, which may be 0."""
    return update(db, "enrolments", enrolment_id, status="cancelled", fee_charged=fee)


@tool
def set_hours(db: Database, timesheet_id: str, hours: int) -> Row:
    """Set a timesheet's total hours."""
    return update(db, "timesheets", timesheet_id, hours=hours)


@tool
def book_room(db: Database, person_id: str, room_id: str, day: date) -> Row:
    """Book a meeting room for a whole day."""
    if select(db, "room_bookings", room_id=room_id, day=day.isoformat()):
        raise ToolError(f"{room_id} is taken that day")
    return insert(db, "room_bookings", room_id=room_id, person_id=person_id, day=day.isoformat())
