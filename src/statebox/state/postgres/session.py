"""The `db` of a tool or rule, on any Postgres connection."""

import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from enum import Enum
from itertools import count
from typing import Any

import psycopg
from psycopg.pq import ExecStatus, TransactionStatus

from statebox.errors import ToolError
from statebox.state.backend import FORBIDDEN, MAX_ROWS_READ, TOO_MANY_READS
from statebox.state.change import Row
from statebox.state.postgres.codes import OpeningSkippedError, is_fault
from statebox.state.postgres.connection import Connection, literal, reason_of, results_of, rows_of, run
from statebox.state.postgres.statements import Statement, split
from statebox.state.postgres.values import array_text, json_text, scalar_text

SAVEPOINT = "SAVEPOINT statebox"
"""Send this before the first query. With it, a statement that fails undoes only itself, as in SQLite."""

_ROW_WORK = re.compile(
    r"[\s(]*(SELECT|INSERT|UPDATE|DELETE|MERGE|WITH|VALUES|TABLE|TRUNCATE|CALL|DO|LOCK|SHOW|EXPLAIN|NOTIFY"
    r"|DECLARE|FETCH|MOVE|CLOSE|SET\s+(LOCAL|CONSTRAINTS))\b",
    re.IGNORECASE,
)
_SAVEPOINT_WORK = re.compile(
    r"\s*(SAVEPOINT|RELEASE|ROLLBACK\s+(WORK\s+|TRANSACTION\s+)?TO)\b", re.IGNORECASE
)
_TEMPORARY = re.compile(r"\s*CREATE\s+(\w+\s+)?TEMP", re.IGNORECASE)
_NO_TEMPORARY = "a tool may not make a temporary table: use WITH, or a list as a parameter"
_OTHER_PLACEHOLDER = re.compile(r"%(\(\w+\))?s\b|\$\d")
_marks = count()
_JSON_TYPES = {psycopg.postgres.types[name].oid for name in ("json", "jsonb")}


class Session:
    """A Database inside a transaction that its owner begins and ends. `rewrite` sees each query first.

    Given a `beginning`, the first query sends that to begin the transaction, which saves a round trip.
    """

    def __init__(
        self, connection: Connection, rewrite: Callable[[str], str] = str, beginning: Sequence[str] = ()
    ) -> None:
        self._connection: Connection | None = connection
        self._rewrite = rewrite
        self._beginning = beginning
        self.fault: psycopg.Error | None = None
        """The server's own failure, if a query met one. It is not for a tool or rule to catch."""
        self.has_failed = False
        self.sent: list[str] | None = None
        """Set this to a list, and it gains each statement with its values."""
        self.opening = ""
        """Savepoint statements, SAVEPOINT last. They go with the first query, to save a round trip."""

    def query(self, sql: str, /, **params: Any) -> list[Row]:
        if self._connection is None:
            raise RuntimeError("this `db` belongs to a call that has ended")
        rows: list[Row] = []
        try:
            for statement in split(self._rewrite(sql)):
                rows += self._execute(self._connection, statement, params)
        except psycopg.Error as error:
            self.has_failed = True
            if is_fault(error):
                self.fault = self.fault or error
            elif params and _OTHER_PLACEHOLDER.search(sql) and not any(one.names for one in split(sql)):
                raise TypeError(f"db.query takes parameters by name: write :{next(iter(params))}") from None
            # The server's own text quotes the statements that we sent around the tool's.
            error.args = (". ".join(filter(None, (reason_of(error), error.diag.message_hint))),)
            raise
        return rows

    def withdraw(self) -> None:
        self._connection = None

    def _execute(self, connection: Connection, statement: Statement, params: dict[str, Any]) -> list[Row]:
        if statement.sets_sequence:
            raise PermissionError("a tool may not call setval, which no journal shows and no rollback undoes")
        is_row_work = _ROW_WORK.match(statement.texts[0])
        if not (is_row_work or _SAVEPOINT_WORK.match(statement.texts[0])):
            raise PermissionError(_NO_TEMPORARY if _TEMPORARY.match(statement.texts[0]) else FORBIDDEN)
        is_first = bool(self._beginning) and is_idle(connection)
        begin = ";".join(self._beginning)
        if any(isinstance(value, list | tuple) for value in params.values()):
            # Typing a list takes a round trip, which may fail.
            if opening := f"{begin}; {SAVEPOINT}" if is_first else self.opening:
                run(connection, opening)
            is_first, self.opening = False, ""
        sql = with_values(connection, statement, params)
        if self.sent is not None:
            self.sent.append(sql)
        script = f"{begin};{sql};" if is_first else f"{sql};RELEASE statebox;" if is_row_work else f"{sql};"
        mark = f"statebox_{next(_marks)}"
        opening, self.opening = self.opening and f"{self.opening}SAVEPOINT {mark};", ""
        try:
            results = results_of(connection, opening + script + SAVEPOINT)
        except psycopg.Error:
            if not (connection.closed or is_idle(connection)):
                _recover(
                    connection, "ROLLBACK" if is_first else f"ROLLBACK TO {mark if opening else 'statebox'}"
                )
            raise
        result = results[opening.count(";") + is_first * len(self._beginning)]
        if result.status != ExecStatus.TUPLES_OK:
            return []
        if result.ntuples > MAX_ROWS_READ:
            raise ToolError(TOO_MANY_READS)
        return rows_of(connection, result)


def _recover(connection: Connection, rollback: str) -> None:
    try:
        run(connection, rollback)
    except psycopg.errors.InvalidSavepointSpecification:
        raise OpeningSkippedError("a query could not be parsed") from None


def is_idle(connection: Connection) -> bool:
    return connection.pgconn.transaction_status == TransactionStatus.IDLE


def with_values(connection: Connection, statement: Statement, params: dict[str, Any]) -> str:
    """Values go in as constants, since the server cannot type a parameter in `:x IS NULL`."""
    try:
        values = [params[name] for name in statement.names]
    except KeyError as error:
        raise TypeError(f"the query has no value for its parameter :{error.args[0]}") from None
    constants = [_constant(value) for value in values]
    if lists := [index for index, value in enumerate(values) if isinstance(value, list | tuple)]:
        for index, oid in zip(lists, _wanted_types(connection, statement, constants, lists), strict=False):
            if oid in _JSON_TYPES:
                constants[index] = literal(json_text(values[index]))
    return statement.filled(constants)


def _wanted_types(
    connection: Connection, statement: Statement, constants: list[str], places: list[int]
) -> list[int]:
    """A list may be meant as an array or as JSON, and only the server knows which."""
    probe = [f"${places.index(i) + 1}" if i in places else constant for i, constant in enumerate(constants)]
    if connection.pgconn.prepare(b"", statement.filled(probe).encode()).status != ExecStatus.COMMAND_OK:
        run(connection, "ROLLBACK TO statebox")
        return []
    described = connection.pgconn.describe_prepared(b"")
    return [described.param_type(index) for index in range(described.nparams)]


def _constant(value: Any) -> str:
    if type(value) is str:
        return f" {literal(value)}"
    if isinstance(value, Enum):
        return _constant(value.value)
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return " true " if value else " false "
    if isinstance(value, int) or (isinstance(value, float | Decimal) and math.isfinite(value)):
        # Bare, a negative number would make a comment of `1-:x`. SET LOCAL takes only a bare one.
        return f"({value})" if str(value).startswith("-") else f" {value} "
    if isinstance(value, list | tuple):
        return f" {literal(array_text(value))}"
    return f" {literal(scalar_text(value))}{'::bytea' if isinstance(value, bytes) else ''}"
