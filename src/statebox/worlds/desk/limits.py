"""The questions that rules ask of a change."""

from statebox import Change, Database

from .rows import Row, one, select


def added(change: Change, table: str) -> Row | None:
    """The new row, if the change inserts one into this table."""
    return change.after if change.table == table and change.before is None else None


def altered(change: Change, table: str, *columns: str) -> tuple[Row, Row] | None:
    """The row before and after, if the change updates one of these columns."""
    before, after = change.before, change.after
    if change.table == table and before and after and any(before[c] != after[c] for c in columns):
        return before, after
    return None


def unless_approved(db: Database, record_id: str, amount: int, what: str, **whose: str) -> str | None:
    """A complaint, unless a supervisor has approved at least this amount for the record.

    Where many people can ask about one record, `person_id` says whose approval it must be.
    """
    approvals = select(db, "approvals", record_id=record_id, status="approved", **whose)
    if any(approval["amount"] >= amount for approval in approvals):
        return None
    return f"{what} needs a supervisor's approval for {record_id}"


def total(db: Database, table: str, /, **where: object) -> int:
    return sum(row["amount"] for row in select(db, table, **where))


def is_premier(db: Database, person_id: str) -> bool:
    return bool(one(db, "people", person_id)["tier"] == "premier")


def flagged_owner(change: Change, db: Database, parents: dict[str, str]) -> str | None:
    """A complaint if the row is a flagged person's. `parents` maps a column to the table it points to."""
    row = change.after or change.before
    if change.table == "tickets":
        return None
    while row and change.table != "people" and not row.get("person_id"):
        links = [(table, row[column]) for column, table in parents.items() if row.get(column)]
        row = next((parent for table, id in links for parent in select(db, table, id=id)), None)
    people = select(db, "people", id=row.get("person_id", row["id"]), standing="flagged") if row else []
    return "nothing of a flagged person's may change" if people else None
