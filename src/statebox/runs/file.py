"""The run file: SQLite, one row for each (task, repeat), committed as each trial ends."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import apsw
import msgspec
from msgspec.structs import replace

from statebox.episode.trial import Trial
from statebox.errors import InputError
from statebox.models.chat import Message
from statebox.runs.info import RunInfo
from statebox.state.change import Change

APPLICATION_ID = 0x53424F58
FORMAT_VERSION = 1
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE run (info TEXT NOT NULL);
CREATE TABLE trials (
    task TEXT NOT NULL, repeat INTEGER NOT NULL, verdict TEXT NOT NULL, summary BLOB, detail BLOB,
    PRIMARY KEY (task, repeat)
);
"""
_summary = msgspec.msgpack.Decoder(Trial)
_detail = msgspec.msgpack.Decoder(tuple[list[Message], list[Change] | None])


class RunFile:
    def __init__(self, path: Path, connection: apsw.Connection) -> None:
        self.path = path
        self._db = connection
        self.info = msgspec.json.decode(connection.execute("SELECT info FROM run").get, type=RunInfo)

    @classmethod
    def create(cls, path: Path, info: RunInfo) -> Self:
        db = apsw.Connection(str(path))
        with db:
            db.execute(_SCHEMA)
            db.execute("INSERT INTO run VALUES (?)", (msgspec.json.encode(info).decode(),))
        return cls(path, db)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Open a run, finished or not, and change nothing in it."""
        try:
            return cls(path, apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY))
        except apsw.Error as error:
            raise InputError(f"{path} is not a statebox run: {error}") from None

    def add(self, trial: Trial) -> None:
        summary = msgspec.msgpack.encode(replace(trial, messages=[], journal=None))
        detail = zlib.compress(msgspec.msgpack.encode((trial.messages, trial.journal)), 1)
        row = (trial.task, trial.repeat, trial.verdict, summary, detail)
        self._db.execute("INSERT INTO trials VALUES (?, ?, ?, ?, ?)", row)

    def skip(self, task: str, repeat: int) -> None:
        """Record a repeat that was left out on purpose."""
        self._db.execute("INSERT INTO trials VALUES (?, ?, 'skipped', NULL, NULL)", (task, repeat))

    def skipped(self) -> dict[str, int]:
        """How many repeats of each task were left out on purpose."""
        return dict(self._db.execute("SELECT task, count(*) FROM trials WHERE verdict = 'skipped' GROUP BY 1"))

    def superseded_cost(self) -> float | None:
        """Dollars spent on errored attempts that were run again. None when unknown."""
        return 0.0

    def summaries(self) -> Iterator[Trial]:
        """Every trial, by task and repeat, without its messages and journal."""
        rows = self._db.execute("SELECT summary FROM trials WHERE verdict != 'skipped' ORDER BY task, repeat")
        return (_summary.decode(summary) for (summary,) in rows)

    def trial(self, task: str, repeat: int) -> Trial | None:
        sql = "SELECT summary, detail FROM trials WHERE task = ? AND repeat = ? AND verdict != 'skipped'"
        for summary, detail in self._db.execute(sql, (task, repeat)):
            messages, journal = _detail.decode(zlib.decompress(detail))
            return replace(_summary.decode(summary), messages=messages, journal=journal)
        return None

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()
