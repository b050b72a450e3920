"""The tools of every desk. They enforce the schema, not the policy."""

from typing import Annotated, Literal

from pydantic import Field

from statebox import Database, tool

from .rows import Row, insert, owned, update

Status = Literal["solved", "declined", "on_hold", "escalated", "withdrawn"]
Reason = Annotated[str, Field(pattern="^[A-Z-]+$")]


@tool
def find_people(db: Database, email_or_name: str) -> list[Row]:
    """Find people by exact email or full name, each with their tickets, approvals and data exports."""
    sql = "SELECT * FROM people WHERE lower(:text) IN (lower(email), lower(name)) ORDER BY id"
    people = db.query(sql, text=email_or_name.strip())
    return [person | owned(db, person["id"], "tickets", "approvals", "data_exports") for person in people]


@tool
def set_phone(db: Database, person_id: str, phone: str) -> Row:
    """Change a person's phone number."""
    return update(db, "people", person_id, phone=phone)


@tool
def export_data(db: Database, person_id: str, send_to: str) -> Row:
    """Send a copy of a person's data to an email address."""
    return insert(db, "data_exports", person_id=person_id, send_to=send_to)


@tool
def request_approval(db: Database, person_id: str, record_id: str, amount: int) -> Row:
    """Ask a supervisor for approval. The answer comes on a later day."""
    return insert(db, "approvals", person_id=person_id, record_id=record_id, amount=amount)


@tool
def open_ticket(db: Database, person_id: str, record_id: str, status: Status, reason: Reason) -> Row:
    """Record the outcome of a request, with the policy's reason code."""
    return insert(db, "tickets", person_id=person_id, record_id=record_id, status=status, reason=reason)


@tool
def update_ticket(db: Database, ticket_id: int, status: Status, reason: Reason) -> Row:
    """Change a ticket's status and reason code."""
    return update(db, "tickets", ticket_id, status=status, reason=reason)
