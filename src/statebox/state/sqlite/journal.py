"""The net changes of one transaction, at a cost that follows their number.

The pre-update hook only says which rows to look at, since it also reports writes that are rolled back.
"""

from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

import apsw

from statebox.state.change import Change, Key, Row
from statebox.state.sqlite.layout import Layout

# A table, and a rowid or (WITHOUT ROWID) a primary key. None stands for the whole table.
Place = tuple[str, Any]
Rows = dict[tuple[str, Key], Row]


class Recorder:
    def __init__(self, layouts: Mapping[str, Layout]) -> None:
        self._layouts = layouts
        self.touched: dict[Place, Any] = {}
        """The values that each place held when it was first written, where the hook can tell."""
        self._deleted: set[Place] = set()
        self._vacated: set[Place] = set()
        """Those that an earlier query deleted."""
        self._reused: set[Place] = set()

    def note(self, update: apsw.PreUpdate) -> None:
        name = update.table_name
        layout = self._layouts.get(name)
        if layout is None:
            layout = self._layouts.get(name.rpartition("_")[0])
            if layout is None or layout.shadow != name:
                return
            name = layout.table.name
        opcode, readable = update.opcode, not layout.is_opaque
        if opcode != apsw.SQLITE_INSERT:
            old = update.old if readable else None
            place = (name, update.rowid if layout.rowid else _key(layout, old))
            self.touched.setdefault(place, old)
            if opcode == apsw.SQLITE_DELETE and layout.is_numbered:
                self._deleted.add(place)
                self._vacated.discard(place)
        if opcode != apsw.SQLITE_DELETE:
            place = (
                name,
                update.rowid_new if layout.rowid else _key(layout, update.new if readable else None),
            )
            self.touched.setdefault(place, None)
            self._deleted.discard(place)
            if opcode == apsw.SQLITE_INSERT and place in self._vacated:
                self._reused.add(place)

    def note_query(self, sql: str) -> None:
        """SQLite hands a deleted row's number to the next new row, which is another row all the same."""
        if self._deleted:
            self._vacated |= self._deleted
            self._deleted.clear()
        if self._vacated and "rollback" in sql.lower():
            self._vacated.clear()
            self._reused.clear()

    def clear(self) -> None:
        if self.touched:
            self.touched, self._deleted, self._vacated, self._reused = {}, set(), set(), set()

    def changes(
        self, connection: apsw.Connection, open_earlier: Callable[[], apsw.Connection], call: int
    ) -> list[Change]:
        """Call this before the commit. Rows come in the order in which they were first written."""
        if not self.touched:
            return []
        before: Rows = {}
        after: Rows = {}
        is_reused: dict[tuple[str, Key], bool] = {}
        earlier = self._read_earlier(open_earlier)
        for place, old in self.touched.items():
            name = place[0]
            if old is None:
                was = earlier.get(place, [])
            else:
                layout = self._layouts[name]
                was = [layout.keyed(place[1], old)]
            for side, rows in ((before, was), (after, self._read(connection, place))):
                for key, row in rows:
                    side[name, key] = row
                    is_reused[name, key] = place in self._reused
        changes = []
        for named, reused in is_reused.items():
            first, last = before.get(named), after.get(named)
            if reused and first and last:
                changes += [Change(*named, first, None, call), Change(*named, None, last, call)]
            elif first != last:
                changes.append(Change(*named, first, last, call))
        return changes

    def _read_earlier(
        self, open_earlier: Callable[[], apsw.Connection]
    ) -> dict[Place, list[tuple[Key, Row]]]:
        places = [place for place in self.touched if self._layouts[place[0]].is_opaque]
        if not places:
            return {}
        with closing(open_earlier()) as earlier:
            return {place: self._read(earlier, place) for place in places}

    def _read(self, connection: apsw.Connection, place: Place) -> list[tuple[Key, Row]]:
        name, where = place
        layout = self._layouts[name]
        if layout.rowid:
            return layout.find(connection, {layout.rowid: where})
        if where is None:
            return layout.find(connection, {})
        # Under a collation such as NOCASE the search can also find a row with another key.
        return [found for found in layout.find(connection, layout.address(where)) if found[0] == where]


def _key(layout: Layout, values: Any) -> Key | None:
    return None if values is None else layout.keyed(None, values)[0]
