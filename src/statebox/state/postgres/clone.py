"""A copy of the database that knows how it differs from the seed, and so can be put into any state."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec
import psycopg
from msgspec import Struct

from statebox.state.postgres.audit import Audit
from statebox.state.postgres.connection import Connection, literal, quoted, run
from statebox.state.postgres.layout import Layout
from statebox.state.postgres.values import USE_OUTPUT_SETTINGS

Sequences = list[tuple[int, bool]]
"""Each sequence's last value, and whether that has been handed out."""
Place = tuple[int, str]
"""A part's number, and a ctid in it."""

NO_LIMIT = 2**31 - 1
_WRITES_BETWEEN_VACUUMS = 1000
_FORGET_SESSION = (
    "CLOSE ALL; RESET ROLE; RESET ALL; DISCARD TEMP; DISCARD SEQUENCES; UNLISTEN *;"
    "SELECT pg_advisory_unlock_all() LIMIT 1;"
)
_logged = msgspec.json.Decoder(
    tuple[list[tuple[int, str | None, str | None, str | None, str | None]], Sequences]
)


class Write(Struct, frozen=True):
    """One row going from one text to another. None is no row."""

    table: str
    was: str | None
    now: str | None


class State(Struct):
    """A database, as what it has more and less of than the seed."""

    rows: dict[tuple[str, str], int] = {}
    """For a table and a row's text, how many such rows were gained. It is never 0."""
    sequences: Sequences = []

    def copy(self) -> "State":
        return State(self.rows.copy(), self.sequences)

    def absorb(self, writes: Iterable[Write]) -> None:
        """The order of the writes does not matter, which is as well: nested triggers log out of order."""
        rows = self.rows
        for write in writes:
            for text, step in ((write.was, -1), (write.now, 1)):
                if text is not None and (count := rows.pop((write.table, text), 0) + step):
                    rows[write.table, text] = count


class SpoiltCloneError(Exception):
    """The clone holds something that undoing writes cannot take out."""


class Clone:
    def __init__(self, name: str, connection: Connection, audit: Audit) -> None:
        self.name = name
        self.connection = connection
        self.holder: State | None = None
        """The state that it was last taken for, which may well be asked for again."""
        self.state = State()
        self._audit = audit
        self._places: defaultdict[tuple[str, str], set[Place]] = defaultdict(set)
        """Where the rows lie that were written to tables with no key, so that no scan has to find them."""
        self._logged = 0
        self._fingerprint = run(connection, "SELECT statebox.fingerprint()")[0][0]
        self.drain()

    def commit(self, most_rows: int = NO_LIMIT) -> list[Write]:
        """End a tool's transaction, and return what it wrote. Raises psycopg.Error if it cannot stand."""
        shape = f"CASE WHEN txid_current_if_assigned() IS NOT NULL THEN '{self._audit.shape}' END"
        cursor = self.connection.execute(
            f"SET CONSTRAINTS ALL IMMEDIATE; SELECT statebox.drain({shape}, {most_rows}); COMMIT;"
            f"{_FORGET_SESSION}".encode()
        )
        cursor.nextset()
        return self._absorb(cursor.fetchall()[0][0])

    def roll_back(self) -> None:
        run(self.connection, f"ROLLBACK; {_FORGET_SESSION}")
        self.drain()

    def drain(self, first: str = "") -> list[Write]:
        """What any session has committed since the last time. `first` runs in the same transaction."""
        sql = f"{first} SELECT statebox.drain('{self._audit.shape}', {NO_LIMIT})"
        return self._absorb(run(self.connection, sql)[0][0])

    def move_to(self, target: State) -> None:
        """Raises SpoiltCloneError or psycopg.Error if it cannot, and is then of no more use."""
        if run(self.connection, "SELECT statebox.fingerprint()")[0][0] != self._fingerprint:
            raise SpoiltCloneError("a trial changed the schema")
        if self._logged > _WRITES_BETWEEN_VACUUMS:
            self._logged = 0
            run(self.connection, "VACUUM statebox.log")
        if self.state == target:
            return
        rewrite = self._rewriting(target)
        rewind = "".join(
            f"SELECT setval({literal(name)}, {wanted[0]}, {wanted[1]});"
            for name, now, wanted in zip(
                self._audit.sequences, self.state.sequences, target.sequences, strict=True
            )
            if now != wanted
        )
        quietly = f"{USE_OUTPUT_SETTINGS}{self._audit.silence}{rewrite}{self._audit.resume}"
        self.drain((quietly if rewrite else "") + rewind)
        # Our own writes are logged like any others, so the log proves that the move came out right.
        if self.state != target:
            raise SpoiltCloneError("its rows did not come back as they were")
        if rewrite and self._audit.resume:
            self._fingerprint = run(self.connection, "SELECT statebox.fingerprint()")[0][0]

    def _rewriting(self, target: State) -> str:
        surplus: defaultdict[str, list[str]] = defaultdict(list)
        lacking: defaultdict[str, list[str]] = defaultdict(list)
        for row in {**self.state.rows, **target.rows}:
            if count := self.state.rows.get(row, 0) - target.rows.get(row, 0):
                (surplus if count > 0 else lacking)[row[0]] += [row[1]] * abs(count)
        layouts = self._audit.layouts
        deletes = [self._deleting(layouts[table], texts) for table, texts in surplus.items()]
        return "".join([*deletes, *(inserting(layouts[table], texts) for table, texts in lacking.items())])

    def _deleting(self, layout: Layout, texts: list[str]) -> str:
        if layout.table.key:
            return deleting_by_key(layout, texts)
        statements = []
        known = {text: list(self._places.get((layout.table.name, text), ())) for text in texts}
        for text in texts:
            if known[text]:
                number, ctid = known[text].pop()
                part = self._audit.parts[number][1]
                statements.append(f"DELETE FROM ONLY {part.sql_name} WHERE ctid = '{ctid}';")
            else:
                statements.append(deleting_one(layout, f"(t.*)::text = {literal(text)}"))
        return "".join(statements)

    def _absorb(self, report: str) -> list[Write]:
        entries, self.state.sequences = _logged.decode(report)
        writes = []
        for number, was, now, was_at, now_at in entries:
            layout, part = self._audit.parts[number]
            write = Write(
                layout.table.name, was and part.in_table_order(was), now and part.in_table_order(now)
            )
            writes.append(write)
            if not layout.table.key:
                self._note_places(write, (number, was_at or ""), (number, now_at or ""))
        self._logged += len(writes)
        self.state.absorb(writes)
        return writes

    def _note_places(self, write: Write, was_at: Place, now_at: Place) -> None:
        if write.was and (places := self._places.get((write.table, write.was))):
            places.discard(was_at)
            if not places:
                del self._places[write.table, write.was]
        if write.now:
            self._places[write.table, write.now].add(now_at)


def inserting(layout: Layout, texts: list[str], ending: str = "") -> str:
    return (
        f"INSERT INTO {layout.sql_name} ({layout.writable}) OVERRIDING SYSTEM VALUE "
        f"SELECT {layout.writable} FROM {_rows(layout, texts)} {ending};"
    )


def deleting_by_key(layout: Layout, texts: list[str]) -> str:
    same_key = " AND ".join(f"t.{quoted(column)} = r.{quoted(column)}" for column in layout.table.key)
    return f"DELETE FROM {layout.own_rows} t USING {_rows(layout, texts)} WHERE {same_key};"


def deleting_one(layout: Layout, condition: str) -> str:
    """Deletes one of the rows `t` that meet the condition."""
    return (
        f"DELETE FROM {layout.own_rows} WHERE (tableoid, ctid) = "
        f"(SELECT tableoid, ctid FROM {layout.own_rows} t WHERE {condition} LIMIT 1);"
    )


def _rows(layout: Layout, texts: list[str]) -> str:
    return f"unnest(ARRAY[{', '.join(map(literal, texts))}]::{layout.sql_name}[]) r"


CLONE_FAULTS = (SpoiltCloneError, psycopg.Error)
