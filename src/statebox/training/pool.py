"""A fixed set of training tasks, and where it came from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from statebox.arguments import StrPath
from statebox.episode.blocking import wait_for
from statebox.episode.suite import Provenance, Suite
from statebox.episode.trial import Role
from statebox.errors import InputError
from statebox.runs.access import is_database
from statebox.runs.info import Player, RunInfo
from statebox.runs.inputs import whole_text
from statebox.runs.wording import some
from statebox.suites.load import load_suite
from statebox.training.leaks import refuse_test_tasks


class Member(Struct, frozen=True, omit_defaults=True):
    id: str
    passes: int | None = None
    trials: int | None = None
    band: str | None = None
    setup_hash: str | None = None
    grading_hash: str | None = None


class Origin(Struct, frozen=True):
    run: str
    players: dict[Role, Player]
    repeats: int
    imported_from: str | None
    version: str
    started: str

    @classmethod
    def of(cls, run: Path, info: RunInfo) -> "Origin":
        return cls(str(run), info.players, info.repeats, info.imported_from, info.version, info.started)


class Pool(Struct, frozen=True, kw_only=True):
    format: Literal[1]
    suite_path: str | None = None
    provenance: Provenance = Provenance()
    probed: Origin | None = None
    stronger: Origin | None = None
    tasks: list[Member]


def training_suite(source: StrPath, suite: StrPath | None = None) -> Suite:
    """The tasks of a pool, or of a whole suite, once they are known to be fit for training."""
    path = Path(source).expanduser()
    if is_database(path):
        raise InputError(f"{path} is a run. Make a pool from it: statebox select {path} --out pool.json")
    if path.suffix.lower() != ".json":
        return tasks_for_training(source, ())
    try:
        pool = msgspec.json.decode(whole_text(path), type=Pool)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is no pool ({error}). `statebox select RUN --out` writes one.") from None
    if not pool.tasks:
        raise InputError(
            f"The pool {path} is empty. Probe more tasks, or warm the model up, and select again."
        )
    return tasks_for_training(suite or pool.suite_path, pool.tasks)


def tasks_for_training(path: StrPath | None, members: Sequence[Member]) -> Suite:
    if path is None:
        raise InputError("An imported run does not say where its tasks are. Give their place with --suite.")
    suite = load_suite(path, [member.id for member in members])
    try:
        refuse_test_tasks(suite.tasks.values())
        if changed := [member.id for member in members if _has_changed(member, suite)]:
            raise InputError(
                f"These tasks have changed since they were run: {some(changed)}. Run them again."
            )
    except InputError:
        wait_for(suite.close())
        raise
    return suite


def _has_changed(member: Member, suite: Suite) -> bool:
    task = suite.tasks[member.id]
    same_start = member.setup_hash in (None, task.setup_hash)
    return not same_start or member.grading_hash not in (None, task.grading_hash)
