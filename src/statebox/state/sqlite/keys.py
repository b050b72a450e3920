"""Noticing when an INSERT supplies a key that the database would otherwise make up."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import apsw

from statebox.state.schema import quoted
from statebox.state.sqlite.layout import Layout

_NAME = r"""(?:"[^"]+"|`[^`]+`|\[[^\]]+\]|'[^']+'|[\w$]+)"""
_INSERT = re.compile(
    rf"\bINTO\s*(?:{_NAME}\s*\.\s*)?({_NAME})\s*(?:AS\s+{_NAME}\s*)?(?:\(([^)]*)\)|(DEFAULT\s+VALUES))?",
    re.IGNORECASE,
)


class KeyWatch:
    def __init__(
        self, connection: apsw.Connection, layouts: Sequence[Layout], command: Callable[[str], Any]
    ) -> None:
        self.supplied: set[str] = set()
        self.sql = ""
        """The statement that is running."""
        self._layouts = layouts
        self._offered: set[tuple[int, Any]] = set()
        self._triggers = " ".join(
            str(sql) for (sql,) in connection.execute("SELECT sql FROM sqlite_schema WHERE type = 'trigger'")
        )
        connection.create_scalar_function("statebox_offered", self._note_offered, 2)
        connection.create_scalar_function("statebox_inserted", self._note_inserted, 2)
        for index, layout in enumerate(layouts):
            rowid = f"NEW.{quoted(layout.rowid)}" if layout.rowid else "NULL"
            for moment, function in (("BEFORE", "offered"), ("AFTER", "inserted")):
                command(
                    f"CREATE TEMP TRIGGER statebox_{function}_{index} {moment} INSERT "
                    f"ON {quoted(layout.table.name)} BEGIN SELECT statebox_{function}({index}, {rowid}); END"
                )

    def _note_offered(self, *index_and_rowid: Any) -> None:
        self._offered.add(index_and_rowid)

    def _note_inserted(self, *index_and_rowid: Any) -> None:
        layout = self._layouts[index_and_rowid[0]]
        for column in layout.table.generated:
            # A rowid that SQLite picks is not yet known to a BEFORE trigger. A default is, so there only
            # the statement's list of columns tells.
            if index_and_rowid in self._offered if layout.key_is_rowid else self._lists(layout, column):
                self.supplied.add(f"{layout.table.name}.{column}")

    def _lists(self, layout: Layout, column: str) -> bool:
        for sql in (self.sql, self._triggers):
            inserts = [
                found for found in _INSERT.findall(sql) if _bare(found[0]) == layout.table.name.lower()
            ]
            if inserts:
                return any(
                    column.lower() in map(_bare, re.findall(_NAME, columns)) if columns else not defaults
                    for _, columns, defaults in inserts
                )
        return False


def _bare(name: str) -> str:
    return name.strip("\"`[]'").lower()
