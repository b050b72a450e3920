"""A real SQLite file for a tool server, journalled by triggers and confirmed by a final diff."""

import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import apsw

from statebox.state.backend import Snapshot, StateLostError
from statebox.state.change import Change, Key, Row
from statebox.state.outlet import UNJOURNALLED
from statebox.state.schema import quoted
from statebox.state.sqlite.layout import Layout

if TYPE_CHECKING:
    from statebox.state.sqlite.snapshot import SqliteSnapshot

_BUSY_MILLISECONDS = 10_000
_SHAPE = """
    SELECT name, sql FROM sqlite_schema
    WHERE (type = 'table' AND name NOT GLOB 'sqlite_*') OR name GLOB 'statebox_*' ORDER BY name
"""
_CLOCK_READING = re.compile(
    r"""(?P<call>\b(?:(?:date|time|datetime|julianday|unixepoch)\s*\(|strftime\s*\(\s*'[^']*'\s*,)\s*)'now'
    | '[^']*' | "[^"]*" | \bCURRENT_(?P<keyword>TIMESTAMP|DATE|TIME)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_FORMATS = {"timestamp": "%Y-%m-%d %H:%M:%S", "date": "%Y-%m-%d", "time": "%H:%M:%S"}

Place = tuple[str, Key]


class FileOutlet:
    _start: "SqliteSnapshot"

    def __init__(self, layouts: Mapping[str, Layout], now: datetime) -> None:
        self._layouts = list(layouts.values())
        self._by_name = layouts
        self._now = now
        self._open()

    def show(self, start: Snapshot, keep_sessions: bool) -> None:
        self._start = start  # type: ignore[assignment]
        self._known: dict[Place, Row | None] = {}
        """Each row that the journal mentions, as it left it."""
        self._logged = 0
        self._watched: Collection[str] = ()
        self._supplied: set[str] = set()
        with _guarded():
            if not keep_sessions:
                self.close()
                self._open()
            file = self._file
            # Unlike a new file, a backup reaches the connections that are open already.
            with closing(self._start.open()) as store, file.backup("main", store.connection, "main") as copy:
                copy.step()
            with file:
                self._stop_clock()
                width = max(len(layout.table.key) for layout in self._layouts)
                keys = "".join(f", k{n}" for n in range(width))
                file.execute(f"CREATE TABLE statebox_log (part, offered, row{keys})")
                for number, layout in enumerate(self._layouts):
                    if not layout.shadow:
                        file.execute(_triggers(file, number, layout), can_cache=False)
            file.execute("PRAGMA writable_schema = RESET")
            self._shape = file.execute(_SHAPE).fetchall()
            self._version = file.pragma("data_version")

    def changes(self, call: int, asked: str) -> list[Change]:
        with _guarded(), self._file:
            if self._file.execute(_SHAPE).fetchall() != self._shape:
                raise StateLostError(UNJOURNALLED)
            places: dict[Place, bool] = {}
            log: Any = self._file.execute(
                "SELECT rowid, * FROM statebox_log WHERE rowid > ?", (self._logged,)
            )
            for self._logged, number, offered, rowid, *values in log:
                table = self._layouts[number].table
                key = tuple(values[: len(table.key)])
                place = (table.name, key if key and None not in key else (*key, rowid))
                places[place] = places.get(place, False) or bool(offered)
            changes = self._compared(places, call)
        for change in changes:
            if change.table in self._watched and change.before is None and change.after:
                layout = self._by_name[change.table]
                self._supplied.update(
                    f"{change.table}.{column}"
                    for column in layout.table.generated
                    if (
                        places[change.table, change.key]
                        if layout.key_is_rowid
                        else str(change.after[column]) in asked
                    )
                )
        return changes

    def last_changes(self, call: int) -> list[Change]:
        """Triggers miss virtual tables, a blob written in place, or what REPLACE deletes by expression."""
        changes = self.changes(call, "")
        with _guarded():
            if self._file.pragma("data_version") == self._version:
                return changes
            self._file.execute("ATTACH ':memory:' AS start")
            try:
                with closing(self._start.open()) as store:
                    store.connection.authorizer = None
                    self._file.deserialize("start", store.connection.serialize("main"))
                with self._file:
                    differing = [place for layout in self._layouts for place in self._differing(layout)]
                    changes += self._compared(dict.fromkeys([*self._known, *differing]), call)
            finally:
                self._file.execute("DETACH start")
        return changes

    def watch_keys(self, tables: Collection[str]) -> set[str]:
        self._watched = tables
        return self._supplied

    def hide(self, text: str) -> str:
        return text

    def close(self) -> None:
        self._file.close(force=True)
        self._folder.cleanup()

    def _open(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="statebox-trial-", ignore_cleanup_errors=True)
        self.address = str(Path(self._folder.name, "trial.db"))
        self._file = apsw.Connection(self.address)
        self._file.set_busy_timeout(_BUSY_MILLISECONDS)
        self._file.pragma("synchronous", "OFF")

    def _stop_clock(self) -> None:
        """In defaults, triggers and views. The server's own statements read the real clock."""

        def stopped(found: re.Match[str]) -> str:
            if not (found["call"] or found["keyword"]):
                return found[0]
            return f"{found['call'] or ''}'{self._now:{_FORMATS[(found['keyword'] or 'timestamp').lower()]}}'"

        self._file.execute("PRAGMA writable_schema = ON")
        definitions: list[Any] = self._file.execute("SELECT rowid, sql FROM sqlite_schema").fetchall()
        for rowid, sql in definitions:
            if sql and (changed := _CLOCK_READING.sub(stopped, sql)) != sql:
                self._file.execute("UPDATE sqlite_schema SET sql = ? WHERE rowid = ?", (changed, rowid))

    def _compared(self, places: Collection[Place], call: int) -> list[Change]:
        changes = []
        if places:
            with closing(self._start.open()) as store:
                for place in places:
                    known = place in self._known
                    before = self._known[place] if known else self._row(store.connection, place)
                    after = self._known[place] = self._row(self._file, place)
                    if before != after:
                        changes.append(Change(*place, before, after, call))
        return changes

    def _row(self, connection: apsw.Connection, place: Place) -> Row | None:
        layout = self._by_name[place[0]]
        # Under a collation such as NOCASE the search can also find a row with another key.
        return dict(layout.find(connection, layout.address(place[1]))).get(place[1])

    def _differing(self, layout: Layout) -> Iterator[Place]:
        name = quoted(layout.table.name)
        columns = [quoted(layout.rowid) if layout.rowid else "NULL"]
        columns += [f"{quoted(column)} COLLATE BINARY" for column in layout.table.columns]
        rows = f"SELECT {', '.join(columns)} FROM"
        for one, other in (("main", "start"), ("start", "main")):
            for row in self._file.execute(f"{rows} {one}.{name} EXCEPT {rows} {other}.{name}"):
                yield layout.table.name, layout.keyed(row[0], row[1:])[0]


@contextmanager
def _guarded() -> Iterator[None]:
    try:
        yield
    except (apsw.Error, OSError) as error:
        raise StateLostError(f"The trial's database file was lost or stayed locked: {error}.") from None


def _triggers(file: apsw.Connection, number: int, layout: Layout) -> str:
    """They log only which rows to look at."""
    name, key = quoted(layout.table.name), layout.table.key
    into = (
        f"INSERT INTO statebox_log (part, offered, row{''.join(f', k{n}' for n in range(len(key)))}) SELECT"
    )

    def logging(row: str, offered: str = "0") -> str:
        place = [f"{row}.{quoted(column)}" if column else "NULL" for column in (layout.rowid, *key)]
        return f"{into} {number}, {offered}, {', '.join(place)}"

    # REPLACE deletes the rows in its way without firing their triggers.
    displaced = "".join(f"{logging('t')} FROM {name} t WHERE {clash};" for clash in _clashes(file, layout))
    # A rowid that SQLite is yet to pick reads as -1.
    offered = f"{logging('NEW', '1')} WHERE NEW.{quoted(key[0])} <> -1;" if layout.key_is_rowid else ""
    bodies = {
        "BEFORE INSERT": displaced + offered,
        "BEFORE UPDATE": displaced,
        "AFTER INSERT": f"{logging('NEW')};",
        "AFTER UPDATE": f"{logging('OLD')}; {logging('NEW')};",
        "AFTER DELETE": f"{logging('OLD')};",
    }
    return "".join(
        f"CREATE TRIGGER statebox_{number}_{index} {event} ON {name} BEGIN {body} END;"
        for index, (event, body) in enumerate(bodies.items())
        if body
    )


def _clashes(file: apsw.Connection, layout: Layout) -> Iterator[str]:
    """For each unique index on plain columns, what a row `t` has in common with a NEW one that it blocks."""
    indexes = 'SELECT name FROM pragma_index_list(?) WHERE "unique"'
    for (index,) in file.execute(indexes, (layout.table.name,)).fetchall():
        parts: list[Any] = file.execute(
            "SELECT name, coll FROM pragma_index_xinfo(?) WHERE key", (index,)
        ).fetchall()
        if all(column for column, _ in parts):
            yield " AND ".join(f"t.{quoted(c)} = NEW.{quoted(c)} COLLATE {quoted(rule)}" for c, rule in parts)
