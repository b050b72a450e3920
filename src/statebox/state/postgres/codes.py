"""Whose fault an error from Postgres is, by its SQLSTATE (appendix A of the manual)."""

from typing import TypeGuard

import psycopg

# A lost connection, a conflict, a full disk or memory, anything that timed out, and damaged files.
_FAULTS = (
    "08",
    "25P03",
    "25P04",
    "40001",
    "40003",
    "40P01",
    "53",
    "55P03",
    "57",
    "58",
    "72",
    "XX001",
    "XX002",
)
# A bad value, a broken constraint, a view's check option, and PL/pgSQL's own checks.
_REFUSALS = ("22", "23", "44", "P0")
# RAISE may give any code, and a row-level policy gives that of a missing grant.
_REFUSING_ROUTINES = ("exec_stmt_raise", "ExecWithCheckOptions")


class OpeningSkippedError(psycopg.Error):
    """A query failed to parse, so the opening sent with it never ran. The transaction is of no more use."""


def is_fault(error: BaseException | None) -> TypeGuard[psycopg.Error]:
    """Whether it tells of the server or of other sessions, and nothing of the call that met it."""
    if isinstance(error, psycopg.Error) and error.sqlstate:
        return error.sqlstate.startswith(_FAULTS)
    return isinstance(error, psycopg.OperationalError | OpeningSkippedError)


def is_refusal(error: BaseException) -> TypeGuard[psycopg.Error]:
    """Whether the database refused a value or a change, as a tool would with ToolError."""
    if isinstance(error, psycopg.Error) and error.sqlstate:
        return error.sqlstate.startswith(_REFUSALS) or error.diag.source_function in _REFUSING_ROUTINES
    return isinstance(error, psycopg.DataError)
