"""Taking a change back on a live database, for a rule that reads the state before it."""

from statebox.errors import InputError
from statebox.state.change import Change
from statebox.state.postgres.clone import deleting_by_key, deleting_one, inserting, same_key
from statebox.state.postgres.connection import literal
from statebox.state.postgres.layout import Layout
from statebox.state.postgres.values import INTEGER_TYPES, TEXT_TYPES
from statebox.state.schema import quoted

# Without the privilege, triggers and cascades fire. That does for plain tables, and is noticed elsewhere.
QUIETLY = "SET LOCAL session_replication_role = replica;"
AS_REPLICA = "SET ON PARAMETER session_replication_role"
_INDEXABLE = (*INTEGER_TYPES, *TEXT_TYPES, "uuid", "date", "timestamp", "timestamptz")


def if_permitted(statements: str) -> str:
    return f"DO {literal(f'BEGIN {statements} EXCEPTION WHEN insufficient_privilege THEN NULL; END')};"


class NotUndoneError(Exception):
    """Why a change could not be taken back, and the right that would help."""

    def explained(self, obstacle: str, user: str) -> InputError:
        reason, right = self.args
        return InputError(
            f"A rule reads through {obstacle}. To show that the earlier state, the gate must take a change "
            f"back for a moment, and as {user} it cannot: {reason}. Nothing was written. Have the rule query "
            "plain tables and views. Or give the gate a role of its own "
            f"(CREATE ROLE gate_user LOGIN PASSWORD '...' IN ROLE {quoted(user)}), "
            f"and then: GRANT {right} TO gate_user"
        )


def is_all_of(change: Change, done: list[Change]) -> bool:
    """In a table with no key, an update comes back as a delete and an insert."""
    sides = [[c.before for c in done if c.before], [c.after for c in done if c.after]]
    return sides == [[row] if row else [] for row in (change.before, change.after)]


def applying(layout: Layout, change: Change) -> str:
    before, after = change.before, change.after
    if before is None or after is None or not layout.table.key:
        return _removing(layout, change) + (inserting(layout, [layout.text_of(after)]) if after else "")
    columns = [quoted(c) for c in after if repr(before[c]) != repr(after[c]) and c not in layout.computed]
    assignments = ", ".join(f"{column} = r.{column}" for column in columns)
    row = f"(SELECT ({literal(layout.text_of(after))}::{layout.sql_name}).*) r"
    return f"UPDATE {layout.own_rows} t SET {assignments} FROM {row} WHERE {same_key(layout)};"


def _removing(layout: Layout, change: Change) -> str:
    if change.before is None:
        return ""
    text = layout.text_of(change.before)
    return (
        deleting_by_key(layout, [text]) if layout.table.key else deleting_one(layout, equal_to(layout, text))
    )


def equal_to(layout: Layout, text: str) -> str:
    """Holds for the rows `t` that have this text."""
    # The journal keeps neither the spacing of JSON nor the zeros that end a number, and nor does jsonb.
    rows = (f"to_jsonb({row}::{layout.sql_name})" for row in (layout.row_of_t, literal(text)))
    narrowing = {c: value for c, value in layout.keyed(text)[1].items() if layout.kinds[c].base in _INDEXABLE}
    return f"{layout.matching(narrowing)} AND {' = '.join(rows)}"
