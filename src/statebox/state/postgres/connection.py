"""Connecting to a Postgres database, and saying what to do when that fails."""

from typing import Any

import psycopg
from psycopg import generators
from psycopg.adapt import Transformer
from psycopg.pq.abc import PGresult
from psycopg.types import TypeInfo
from psycopg.types.string import TextLoader

from statebox.errors import InputError
from statebox.state.postgres.address import Address

Connection = psycopg.Connection[tuple[Any, ...]]
CONNECT_SECONDS = 10

# A failed connection has no error code, only its text.
_FULL = ("too many clients", "too many connections", "connection slots")
_REMEDIES = {
    "password": "Check the user and the password in the URL.",
    "pg_hba.conf": "Let this user reach every database from here, in the server's pg_hba.conf.",
    "does not exist": "Check the names of the database and the user in the URL.",
    "permission denied": "Have the database's owner GRANT CONNECT to this user.",
    "URI": "Take what libpq does not know out of the URL.",
}
_UNUSUAL_TYPES = """
    SELECT typname, oid, typarray, typtype IN ('r', 'm') FROM pg_type
    WHERE typtype IN ('r', 'm') OR (typtype = 'e' AND typarray <> 0)
"""


class ServerFullError(InputError):
    pass


def connect(address: Address, application: str = "statebox") -> Connection:
    """A connection that commits each statement until told to BEGIN. Raises InputError."""
    patient = any(option.startswith("connect_timeout=") for option in address.options)
    try:
        connection = psycopg.connect(
            address.url(),
            autocommit=True,
            prepare_threshold=None,
            application_name=application,
            client_encoding="UTF8",
            connect_timeout=None if patient else CONNECT_SECONDS,
        )
    except psycopg.Error as error:
        reason = address.hide(" ".join(str(error).partition("\n")[0].split()))
        if any(sign in str(error) for sign in _FULL):
            raise ServerFullError(
                f"the server of {address} is full: it has no connection to spare. "
                "End other sessions, or raise max_connections or the user's CONNECTION LIMIT."
            ) from None
        remedy = next(
            (remedy for sign, remedy in _REMEDIES.items() if sign in str(error)),
            "Check that the server is running, and its host and port in the URL.",
        )
        raise InputError(f"cannot connect to {address}: {reason.rstrip('.')}. {remedy}") from None
    return connection


def learn_types(connection: Connection) -> None:
    """Have queries return an array of an enum as a list, and a range as text, which JSON can carry."""
    for name, oid, array_oid, is_range in run(connection, _UNUSUAL_TYPES):
        if is_range:
            connection.adapters.register_loader(oid, TextLoader)
        else:
            TypeInfo(name, oid, array_oid).register(connection)


def run(connection: Connection, script: str) -> list[tuple[Any, ...]]:
    """Send statements in one round trip, and return the rows of the last that has any to give."""
    cursor = connection.execute(script.encode())
    rows: list[tuple[Any, ...]] = []
    while True:
        if cursor.pgresult and cursor.pgresult.nfields:
            rows = cursor.fetchall()
        if not cursor.nextset():
            return rows


def last_value(connection: Connection, script: str) -> str:
    """Like `run` at a fraction of the cost, for a script that ends by selecting one text."""
    result = connection.pgconn.exec_(script.encode())
    if result.status != psycopg.pq.ExecStatus.TUPLES_OK:
        raise psycopg.errors.error_from_result(result)
    return (result.get_value(0, 0) or b"").decode()


def results_of(connection: Connection, script: str) -> list[PGresult]:
    """Each statement's result, at a fraction of a cursor's cost."""
    connection.pgconn.send_query(script.encode())
    # pgconn.get_result would block with the interpreter lock held, and so stop every other trial.
    results: list[PGresult] = connection.wait(generators.execute(connection.pgconn))
    for result in results:
        if result.status == psycopg.pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
    return results


def rows_of(connection: Connection, result: PGresult) -> list[dict[str, Any]]:
    names = [(result.fname(index) or b"").decode() for index in range(result.nfields)]
    loader = Transformer(connection)
    loader.set_pgresult(result)
    return [dict(zip(names, row, strict=True)) for row in loader.load_rows(0, result.ntuples, tuple)]


def only_value(connection: Connection, script: str) -> str:
    """Like `last_value`, for a script whose one SELECT is not its last statement."""
    return next(r.get_value(0, 0) or b"" for r in results_of(connection, script) if r.nfields).decode()


def reason_of(error: psycopg.Error) -> str:
    primary, detail = error.diag.message_primary, error.diag.message_detail
    return ": ".join(filter(None, [primary or str(error).partition("\n")[0], detail])).rstrip(".")


def literal(text: str | None) -> str:
    """A constant that takes its type from where it stands."""
    if text is None:
        return "NULL"
    if "\0" in text:
        raise psycopg.DataError("Postgres cannot store the character NUL")
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
