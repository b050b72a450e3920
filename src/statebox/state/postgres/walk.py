"""Stepping through a stored journal, so that rules can read the state before each change."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import psycopg

from statebox.state.change import Change, Key
from statebox.state.database import Database
from statebox.state.postgres.audit import Audit
from statebox.state.postgres.clock import frozen
from statebox.state.postgres.clone import deleting_by_key, deleting_one, inserting
from statebox.state.postgres.connection import Connection, literal, run
from statebox.state.postgres.journal import DIGEST_LENGTH
from statebox.state.postgres.layout import Layout
from statebox.state.postgres.session import SAVEPOINT, Session
from statebox.state.postgres.values import USE_OUTPUT_SETTINGS


def walk(
    connection: Connection, audit: Audit, journal: Sequence[Change]
) -> Iterator[tuple[Change, Database]]:
    """All of it happens in one transaction, which the caller rolls back."""
    # The journal already holds whatever triggers and cascades did.
    run(connection, f"BEGIN; {audit.silence}")
    places: dict[tuple[str, Key], str] = {}
    for index, change in enumerate(journal):
        run(connection, f"SAVEPOINT step; SET LOCAL transaction_read_only = on; {SAVEPOINT}")
        view = Session(connection, frozen)
        layout = audit.layouts[change.table]
        try:
            yield layout.for_rules(change), view
        finally:
            view.withdraw()
        try:
            _apply(connection, layout, change, places, "")
        except (psycopg.errors.UniqueViolation, psycopg.errors.ExclusionViolation):
            # Half-way through a call two rows may share a unique value. Those yet to change give way, and
            # come back with their own change.
            rest = takewhile(lambda later: later.call == change.call, journal[index + 1 :])  # noqa: B023
            room = "".join(_removing(layout, later, places) for later in rest if later.table == change.table)
            _apply(connection, layout, change, places, room)


def _apply(
    connection: Connection, layout: Layout, change: Change, places: dict[tuple[str, Key], str], first: str
) -> None:
    sql = f"ROLLBACK TO step; {USE_OUTPUT_SETTINGS}{first}{_removing(layout, change, places)}"
    if change.after is not None:
        sql += inserting(layout, [layout.text_of(change.after)], "RETURNING tableoid, ctid")
    for table, ctid in run(connection, f"{sql} SET LOCAL TimeZone TO DEFAULT; RELEASE step"):
        places[change.table, change.key] = f"tableoid = {table} AND ctid = '{ctid}'"


def _removing(layout: Layout, change: Change, places: dict[tuple[str, Key], str]) -> str:
    if change.before is None:
        return ""
    if layout.table.key:
        return deleting_by_key(layout, [layout.text_of(change.before)])
    digest = f"left(encode(sha256(convert_to({layout.row_of_t}::text, 'UTF8')), 'hex'), {DIGEST_LENGTH})"
    starting_row = f"{digest} = {literal(str(change.key[0])[:DIGEST_LENGTH])}"
    return deleting_one(layout, places.get((change.table, change.key), starting_row))
