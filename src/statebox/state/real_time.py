"""Telling a reading of the real clock, which differs in every trial, from other values."""

import re
import time
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from statebox.state.change import Change, Row
from statebox.state.schema import Schema

_SLACK_SECONDS = 10
_CLOCK_CALL = re.compile(r"\b(?:now|today|utcnow|localtime|gmtime|ctime|time\.time|time\.strftime)\(")

# Digits that touch letters belong to an id: a random UUID often holds all of the numbers of a date.
_DATE_PART = re.compile(r"(?<![a-z\d])(?:\d+(?=t\d|st|nd|rd|th|[^a-z\d]|$)|[a-z]{3})")


def reads_the_clock(source: str) -> bool:
    return _CLOCK_CALL.search(source) is not None


def holds_real_date(value: Any) -> bool:
    """Whether a text has today's year, month and day, in any order and spelling."""
    text = value.lower() if isinstance(value, str) else ""
    for today in (datetime.now(), datetime.now(UTC)):
        month = f"{today:%b}".lower()
        words = set(_DATE_PART.findall(text.replace(month, f" {month} ")))
        parts = (
            {f"{today:%Y}", f"{today:%y}"},
            {f"{today:%m}", str(today.month), month},
            {f"{today:%d}", str(today.day)},
        )
        if all(words & part for part in parts) or re.search(rf"(?<!\d){today:%Y%m%d}", text):
            return True
    return False


def is_real_time(value: Any, since: float | None = None) -> bool:
    """Whether it is an instant, or a count of seconds or milliseconds, between `since` and now."""
    readings = [value, value / 1000] if isinstance(value, int | float) else []
    if isinstance(value, str) and ":" in value:
        try:
            moment = datetime.fromisoformat(value)
            readings = [moment.timestamp(), moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()]
        except (ValueError, OverflowError, OSError):
            return False
    now = time.time()
    return any((since or now) - _SLACK_SECONDS < reading < now + _SLACK_SECONDS for reading in readings)


class ClockMask:
    """Writes the world's `now` into one trial's journal wherever another process wrote the real time."""

    def __init__(self, schema: Schema, now: datetime) -> None:
        self._schema = schema
        self._now = now.astimezone(UTC)
        self._since = time.time()
        self._readings: set[tuple[str, str, Any]] = set()

    def masked(self, changes: list[Change], asked: str) -> list[Change]:
        """A value that stands in `asked` came from the agent, and so stays."""
        shown = []
        for change in changes:
            before = self._row(change.table, change.before)
            for column, value in (change.after or {}).items():
                is_new = change.before is None or change.before[column] != value
                is_key = column in self._schema[change.table].key
                if is_new and not is_key and is_real_time(value, self._since) and str(value) not in asked:
                    self._readings.add((change.table, column, value))
            after = self._row(change.table, change.after)
            if before != after or change.before == change.after:
                shown.append(replace(change, before=before, after=after))
        return shown

    def _row(self, table: str, row: Row | None) -> Row | None:
        if row is None or not self._readings:
            return row
        return {
            column: self._spelt_like(value)
            if isinstance(value, str | int | float) and (table, column, value) in self._readings
            else value
            for column, value in row.items()
        }

    def _spelt_like(self, reading: str | float) -> str | int:
        if isinstance(reading, str):
            has_zone = datetime.fromisoformat(reading).tzinfo is not None
            return (self._now if has_zone else self._now.replace(tzinfo=None)).isoformat(" ")
        return round(self._now.timestamp() * (1000 if reading > self._since * 2 else 1))
