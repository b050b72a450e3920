"""A copy of the database that knows how it differs from the seed, and so can be put into any state."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec
import psycopg
from msgspec import Struct

from statebox.state.postgres.audit import Audit
from statebox.state.postgres.connection import Connection, last_value, literal, only_value, run
from statebox.state.postgres.layout import Layout
from statebox.state.postgres.values import USE_OUTPUT_SETTINGS
from statebox.state.schema import quoted

Sequences = list[tuple[int, bool]]
"""Each sequence's last value, and whether that has been handed out."""
Place = tuple[int, str]
"""A part's number, and a ctid in it."""

NO_LIMIT = 2**31 - 1
_WRITES_BETWEEN_VACUUMS = 1000
_Entry = tuple[int, str | None, str | None, str | None, str | None]
_report = msgspec.json.Decoder(tuple[list[_Entry], list[tuple[int, int, bool]], bool])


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
        self._mover = connection
        self.holder: State | None = None
        """The state that it was last taken for, which may well be asked for again."""
        self.state = State(sequences=[(0, False)] * len(audit.sequences))
        self._audit = audit
        self._places: defaultdict[tuple[str, str], set[Place]] = defaultdict(set)
        """Where the rows lie that were written to tables with no key, so that no scan has to find them."""
        self._logged = 0
        self._may_be_altered = False
        self._fingerprint = self._read_fingerprint()
        self.drain()

    def move_by(self, connection: Connection) -> None:
        """A session that starts or stops posing as a replica forgets its plans, so this one never stops."""
        self._mover = connection
        run(connection, "SET session_replication_role = replica")

    def close(self) -> None:
        self._mover.close()
        self.connection.close()

    def commit(self, most_rows: int = NO_LIMIT, is_whole: bool = False) -> list[Write]:
        """End a tool's transaction, and return what it wrote. Raises psycopg.Error if it cannot stand.

        It `is_whole` if no other was rolled back since the clone was taken.
        """
        draining = self._draining(most_rows=most_rows, is_whole=is_whole)
        sql = f"CLOSE ALL; SELECT statebox_audit.forget({draining}); COMMIT"
        return self._absorb(only_value(self.connection, sql))

    def roll_back(self) -> None:
        sql = f"ROLLBACK; SELECT statebox_audit.forget({self._draining()})"
        self._absorb(last_value(self.connection, sql))

    def drain(self, visited: bool = False) -> list[Write]:
        """Catch up with the sequences and, if it was `visited`, with what other sessions committed."""
        return self._absorb(last_value(self.connection, f"SELECT {self._draining(visited)}"))

    def move_to(self, target: State) -> None:
        """Raises SpoiltCloneError or psycopg.Error if it cannot, and is then of no more use."""
        if self._may_be_altered and self._read_fingerprint() != self._fingerprint:
            raise SpoiltCloneError("a trial changed the schema")
        self._may_be_altered = False
        if self._logged > _WRITES_BETWEEN_VACUUMS:
            self._logged = 0
            run(self.connection, "VACUUM statebox_audit.log")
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
        quietly = f"{self._audit.silence}{rewrite}{self._audit.resume}"
        sql = f"{quietly if rewrite else ''}{rewind} SELECT {self._draining(is_whole=True)}"
        self._absorb(last_value(self._mover, sql))
        # Our own writes are logged like any others, so the log proves that the move came out right.
        if self.state != target:
            raise SpoiltCloneError("its rows did not come back as they were")
        if rewrite and self._audit.resume:
            self._fingerprint, self._may_be_altered = self._read_fingerprint(), False

    def _draining(self, visited: bool = False, most_rows: int = NO_LIMIT, is_whole: bool = False) -> str:
        return f"statebox_audit.drain('{self._audit.shape}', {most_rows}, {visited}, {is_whole})"

    def _read_fingerprint(self) -> str:
        return last_value(self.connection, "SELECT statebox_audit.fingerprint()")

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
        statements = [USE_OUTPUT_SETTINGS]
        known = {text: list(self._places.get((layout.table.name, text), ())) for text in texts}
        for text in texts:
            if known[text]:
                number, ctid = known[text].pop()
                part = self._audit.parts[number][1]
                statements.append(f"DELETE FROM ONLY {part.sql_name} WHERE ctid = '{ctid}';")
            else:
                statements.append(deleting_one(layout, f"{layout.row_of_t}::text = {literal(text)}"))
        return "".join(statements)

    def _absorb(self, report: str) -> list[Write]:
        entries, sequences, meddled = _report.decode(report)
        self.state.sequences = self.state.sequences.copy()  # Other states share the list.
        for number, last, is_called in sequences:
            self.state.sequences[number] = (last, is_called)
        self._may_be_altered |= meddled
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
        f"SELECT {layout.writable} FROM {unnested(layout, texts)} {ending};"
    )


def deleting_by_key(layout: Layout, texts: list[str]) -> str:
    return f"DELETE FROM {layout.own_rows} t USING {unnested(layout, texts)} WHERE {same_key(layout)};"


def same_key(layout: Layout) -> str:
    return " AND ".join(f"t.{quoted(column)} = r.{quoted(column)}" for column in layout.table.key)


def deleting_one(layout: Layout, condition: str) -> str:
    """Deletes one of the rows `t` that meet the condition."""
    return (
        f"DELETE FROM {layout.own_rows} WHERE (tableoid, ctid) = "
        f"(SELECT tableoid, ctid FROM {layout.own_rows} t WHERE {condition} LIMIT 1);"
    )


def unnested(layout: Layout, texts: Iterable[str]) -> str:
    return f"unnest(ARRAY[{', '.join(map(literal, texts))}]::{layout.sql_name}[]) r"


CLONE_FAULTS = (SpoiltCloneError, psycopg.Error)
