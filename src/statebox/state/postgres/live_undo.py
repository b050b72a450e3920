"""Taking a change back on a live database, for a rule that reads the state before it."""

from statebox.state.change import Change
from statebox.state.postgres.clone import deleting_by_key, deleting_one, inserting
from statebox.state.postgres.connection import literal, quoted
from statebox.state.postgres.layout import Layout

# Without the privilege, triggers and cascades fire. That does for plain tables, and is noticed elsewhere.
QUIETLY = (
    "DO $$ BEGIN SET LOCAL session_replication_role = replica; "
    "EXCEPTION WHEN insufficient_privilege THEN NULL; END $$;"
)
NOT_UNDONE = (
    "the state before the change could not be shown to it. If the database's triggers or foreign keys are in "
    "the way, GRANT SET ON PARAMETER session_replication_role to the gate's user"
)


def applying(layout: Layout, change: Change) -> str:
    before, after = change.before, change.after
    if before is None or after is None or not layout.table.key:
        return _removing(layout, change) + (inserting(layout, [layout.text_of(after)]) if after else "")
    columns = [quoted(c) for c in after if repr(before[c]) != repr(after[c]) and c not in layout.computed]
    assignments = ", ".join(f"{column} = r.{column}" for column in columns)
    same_key = " AND ".join(f"t.{column} = r.{column}" for column in map(quoted, layout.table.key))
    row = f"(SELECT ({literal(layout.text_of(after))}::{layout.sql_name}).*) r"
    return f"UPDATE {layout.own_rows} t SET {assignments} FROM {row} WHERE {same_key};"


def _removing(layout: Layout, change: Change) -> str:
    if change.before is None:
        return ""
    text = layout.text_of(change.before)
    if layout.table.key:
        return deleting_by_key(layout, [text])
    return deleting_one(layout, f"(t.*)::text = ({literal(text)}::{layout.sql_name})::text")
