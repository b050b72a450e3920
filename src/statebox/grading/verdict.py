"""Verdicts and the findings behind them."""

from typing import Any, Literal

from msgspec import Struct

from statebox.state.change import Key

Result = Literal["pass", "fail", "error"]
FindingKind = Literal["missing", "wrong_value", "extra", "reverted", "rule", "reply", "unfinished"]


class Finding(Struct, frozen=True):
    kind: FindingKind
    message: str
    table: str | None = None
    key: Key | None = None
    column: str | None = None
    expected: Any = None
    actual: Any = None
    call: int | None = None
    """The number of the call that did it."""


class Verdict(Struct, frozen=True):
    result: Result
    findings: tuple[Finding, ...] = ()
    error: str | None = None
    official: Result | None = None
    """An outside benchmark's own verdict."""
    official_reason: str | None = None
