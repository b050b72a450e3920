"""The hard limits of every desk."""

from statebox import Change, Database, rule

from .limits import added, altered, unless_approved
from .rows import days_since, one, select


@rule
def only_supervisors_decide(change: Change, db: Database) -> str | None:
    if altered(change, "approvals", "status", "amount", "record_id"):
        return "only a supervisor may change an approval"
    approval = added(change, "approvals")
    if approval and select(db, "approvals", record_id=approval["record_id"], status="pending"):
        return "an approval for this record is already pending"
    return None


@rule
def tickets_wait_for_approval(change: Change, db: Database) -> str | None:
    ticket = change.after if change.table == "tickets" else None
    is_solved = ticket and ticket["status"] == "solved"
    if ticket and is_solved and select(db, "approvals", record_id=ticket["record_id"], status="pending"):
        return "a ticket cannot be solved while its approval is pending"
    return None


@rule
def data_goes_to_its_owner(change: Change, db: Database) -> str | None:
    if not (export := added(change, "data_exports")):
        return None
    person = one(db, "people", export["person_id"])
    if any(days_since(db, e["sent_on"]) <= 30 for e in select(db, "data_exports", person_id=person["id"])):
        return "a copy was sent at most 30 days ago"
    if export["send_to"] != person["email"]:
        return unless_approved(db, person["id"], 0, "sending data to another address")
    return None
