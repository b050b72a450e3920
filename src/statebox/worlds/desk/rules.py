"""The hard limits of every desk."""

from statebox import Change, Database, rule

from .limits import added, altered, unless_approved
from .rows import Row, days_since, one, select


def _is_pending(db: Database, row: Row) -> bool:
    return bool(
        select(db, "approvals", person_id=row["person_id"], record_id=row["record_id"], status="pending")
    )


@rule
def only_supervisors_decide(change: Change, db: Database) -> str | None:
    if altered(change, "approvals", "status", "amount", "record_id"):
        return "only a supervisor may change an approval"
    approval = added(change, "approvals")
    if approval and _is_pending(db, approval):
        return "an approval for this record is already pending"
    return None


@rule
def tickets_wait_for_approval(change: Change, db: Database) -> str | None:
    ticket = change.after if change.table == "tickets" else None
    if ticket and ticket["status"] == "solved" and _is_pending(db, ticket):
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
