"""The run file: SQLite, one row for each (task, repeat), committed as each trial ends."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

import apsw
import msgspec

from statebox.episode.trial import Trial
from statebox.errors import InputError
from statebox.runs import access
from statebox.runs.access import APPLICATION_ID, FORMAT_VERSION, explained, transaction
from statebox.runs.info import MOST_REPEATS, RunInfo
from statebox.runs.rows import (
    Judgements,
    PackedTrial,
    cost_of,
    has_error,
    pack,
    total_cost,
    unpack,
    unpack_judgements,
    unpack_summary,
)

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE run (info TEXT NOT NULL);
CREATE TABLE prompts (digest BLOB PRIMARY KEY, messages BLOB NOT NULL);
CREATE TABLE trials (
    task TEXT NOT NULL, repeat INTEGER NOT NULL, verdict TEXT NOT NULL,
    summary BLOB, prompt BLOB REFERENCES prompts, detail BLOB, judgements BLOB,
    PRIMARY KEY (task, repeat)
);
CREATE TABLE superseded (task TEXT NOT NULL, repeat INTEGER NOT NULL, error TEXT, cost REAL);
"""
_WHOLE = "SELECT summary, prompts.messages, detail FROM trials JOIN prompts ON digest = prompt"
# Small, since rows are written once and read once: memory must not grow with the run.
_CACHE_KIB = 1024


def _start(db: apsw.Connection, info: RunInfo) -> None:
    with transaction(db):
        db.execute(_SCHEMA)
        db.execute("INSERT INTO run VALUES (?)", (msgspec.json.encode(info).decode(),))


class RunFile:
    def __init__(self, path: Path, db: apsw.Connection, resources: ExitStack) -> None:
        db.pragma("cache_size", -_CACHE_KIB)
        self.path = path
        self.info = msgspec.json.decode(db.execute("SELECT info FROM run").get or "", type=RunInfo)
        self._tasks = {task.id for task in self.info.tasks}
        self._db = db
        self._resources = resources.pop_all()

    @classmethod
    def create(cls, path: Path, info: RunInfo) -> Self:
        access.require_new(path)
        return cls.write(path, info)

    @classmethod
    def write(cls, path: Path, info: RunInfo) -> Self:
        """Become a run's only writer. `info` is stored if the file is new."""
        with explained(path), ExitStack() as resources:
            db = resources.enter_context(access.connect_to_write(path))
            if not db.pragma("application_id"):
                _start(db, info)
            access.start_logging(db)
            return cls(path, db, resources)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Open a run as it is now, finished or not, and change nothing in it."""
        with explained(path), ExitStack() as resources:
            return cls(path, resources.enter_context(closing(access.connect_to_read(path))), resources)

    @classmethod
    @contextmanager
    def draft(cls, path: Path, info: RunInfo) -> Iterator[Self]:
        """A new run that appears at `path` whole or not at all."""
        with ExitStack() as drafting:
            with explained(path):
                db = drafting.enter_context(access.connect_to_draft(path))
                _start(db, info)
            yield cls(path, db, ExitStack())
            with explained(path):
                drafting.close()

    def add(self, trial: Trial) -> None:
        """Store a trial. It may take the place of an error or a skipped repeat, and of nothing else."""
        self.add_packed(pack(trial))

    def add_packed(self, packed: PackedTrial, *, amends: bool = False) -> Trial:
        """As `add`, returning the summary. A trial that `amends` an error is the same attempt, now graded."""
        trial = unpack_summary(packed.summary)
        digest = hashlib.sha256(packed.prompt).digest()[:12]
        row = (
            trial.task,
            trial.repeat,
            trial.verdict,
            packed.summary,
            digest,
            packed.detail,
            packed.judgements,
        )
        with explained(self.path), transaction(self._db):
            self._vacate(trial.task, trial.repeat, amends)
            self._db.execute("INSERT OR IGNORE INTO prompts VALUES (?, ?)", (digest, packed.prompt))
            self._db.execute("INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        return trial

    def skip(self, task: str, *repeats: int) -> None:
        """Record repeats that were left out on purpose."""
        with explained(self.path), transaction(self._db):
            for repeat in repeats:
                self._vacate(task, repeat)
                sql = "INSERT INTO trials (task, repeat, verdict) VALUES (?, ?, 'skipped')"
                self._db.execute(sql, (task, repeat))

    def _vacate(self, task: str, repeat: int, amended: bool = False) -> None:
        sql = "DELETE FROM trials WHERE task = ? AND repeat = ? RETURNING summary"
        if summary := self._db.execute(sql, (task, repeat)).get:
            earlier = unpack_summary(summary)
            if not has_error(earlier):
                raise InputError(f"Task {task!r} already has a repeat {repeat}.")
            if not amended:
                self.add_superseded(task, repeat, earlier.error, cost_of(earlier))

    def add_superseded(self, task: str, repeat: int, error: str | None, cost: float | None) -> None:
        with explained(self.path):
            self._db.execute("INSERT INTO superseded VALUES (?, ?, ?, ?)", (task, repeat, error, cost))

    def describe(self, info: RunInfo, *, drop_errors: bool = False) -> None:
        """Replace what the run says about itself. With `drop_errors`, it must hold nothing but errors."""
        with explained(self.path), transaction(self._db):
            if drop_errors:
                for task, repeat in list(self._db.execute("SELECT task, repeat FROM trials")):
                    self._vacate(task, repeat)
            if not info.stop_early:
                self._db.execute("DELETE FROM trials WHERE verdict = 'skipped'")
            self._db.execute("UPDATE run SET info = ?", (msgspec.json.encode(info).decode(),))
        self.info, self._tasks = info, {task.id for task in info.tasks}

    def skipped(self) -> dict[str, int]:
        """How many repeats of each task were left out on purpose."""
        sql = "SELECT task, count(*) FROM trials WHERE verdict = 'skipped' GROUP BY 1"
        with explained(self.path):
            return dict(self._db.execute(sql))

    def skipped_repeats(self) -> list[tuple[str, int]]:
        with explained(self.path):
            return list(self._db.execute("SELECT task, repeat FROM trials WHERE verdict = 'skipped'"))

    def superseded(self) -> list[tuple[str, int, str | None, float | None]]:
        """Errored attempts that were run again, as (task, repeat, error, cost)."""
        with explained(self.path):
            return list(self._db.execute("SELECT task, repeat, error, cost FROM superseded"))

    def superseded_cost(self) -> float | None:
        """Dollars spent on errored attempts that were run again. None when unknown."""
        return total_cost(cost for *_, cost in self.superseded())

    def summaries(self) -> Iterator[Trial]:
        """Every trial, by task and repeat, without its messages and journal."""
        sql = "SELECT summary FROM trials WHERE verdict != 'skipped' ORDER BY task, repeat"
        with explained(self.path):
            for (summary,) in self._db.execute(sql):
                yield self._planned(unpack_summary(summary))

    def trials(self) -> Iterator[Trial]:
        """Every trial in full, by task and repeat, read one at a time."""
        with explained(self.path):
            for row in self._db.execute(f"{_WHOLE} ORDER BY task, repeat"):
                yield self._planned(unpack(PackedTrial(*row)))

    def trial(self, task: str, repeat: int) -> Trial | None:
        with explained(self.path):
            row = self._db.execute(f"{_WHOLE} WHERE task = ? AND repeat = ?", (task, repeat)).get
            return self._planned(unpack(PackedTrial(*row))) if row else None

    def _planned(self, trial: Trial) -> Trial:
        most = MOST_REPEATS if self.info.imported_from else self.info.repeats
        if trial.task not in self._tasks or not 1 <= trial.repeat <= most:
            raise msgspec.DecodeError(f"it holds {trial.task} #{trial.repeat}, which is no trial of its run")
        return trial

    def judgements(self, task: str, repeat: int) -> Judgements:
        sql = "SELECT judgements FROM trials WHERE task = ? AND repeat = ?"
        with explained(self.path):
            return unpack_judgements(self._db.execute(sql, (task, repeat)).get)

    def discard_if_empty(self) -> None:
        """Close and delete a run that never stored anything."""
        with explained(self.path):
            if not self._db.execute("SELECT 1 FROM trials UNION ALL SELECT 1 FROM superseded LIMIT 1").get:
                access.empty(self._db, self.path)
                self.close()

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()
