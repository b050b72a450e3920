"""A small schema and a way to write journals by hand."""

from statebox.grading.derive import outcome_of
from statebox.grading.grader import Grader
from statebox.state.change import Change
from statebox.state.schema import Table
from statebox.tasks.outcome import Equals, Insert, Matcher, Standards

SCHEMA = {
    "orders": Table("orders", {}, ("id",)),
    "tickets": Table("tickets", {}, ("id",), frozenset({"id"}), {"order_id": ("orders", "id")}),
    "refunds": Table("refunds", {}, ("id",), frozenset({"id"}), {"ticket_id": ("tickets", "id")}),
    "log": Table("log", {}, ("id",), frozenset({"id"})),
}
NO_STANDARDS = Standards()


class Journal(list):
    """Each method is one call."""

    def __init__(self, **tables):
        self.rows = {(table, row["id"]): row for table, rows in tables.items() for row in rows}

    def _write(self, table, id, after):
        self.append(Change(table, (id,), self.rows.get((table, id)), after, len(self) + 1))
        self.rows[table, id] = after
        return self

    def insert(self, table, id, **values):
        return self._write(table, id, {"id": id, **values})

    def update(self, table, id, **values):
        return self._write(table, id, {**self.rows[table, id], **values})

    def delete(self, table, id):
        return self._write(table, id, None)


def insert(table, name=None, **values):
    return Insert(table, {c: v if isinstance(v, Matcher) else Equals(v) for c, v in values.items()}, name)


def kinds(expect, journal, standards=NO_STANDARDS, reference=()):
    return sorted({f.kind for f in Grader(SCHEMA, standards, expect, reference).findings(journal)})


def kinds_against(reference, journal, standards=NO_STANDARDS):
    return kinds(outcome_of(reference, SCHEMA, standards), journal, standards, reference)
