"""Grade a run's stored trials again, after the expectations or rules have changed."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from statebox.arguments import StrPath, require_count
from statebox.episode.blocking import wait_for
from statebox.episode.suite import Suite
from statebox.episode.trial import Trial
from statebox.errors import InputError
from statebox.grading.verdict import Finding, Result
from statebox.models.settings import Model
from statebox.runs.cast import (
    ModelChoice,
    choose_model,
    connected,
    gather_settings,
    is_declined,
    player_of,
    require_judge,
)
from statebox.runs.concurrent import MOST_LIVE, closed_after, in_order
from statebox.runs.file import RunFile
from statebox.runs.info import RunInfo, stamp
from statebox.runs.judgements import RememberingJudge, graded_again
from statebox.runs.ledger import Ledger
from statebox.runs.plan import describe_content
from statebox.runs.rows import PackedTrial
from statebox.runs.wording import some
from statebox.suites.load import load_suite


class Move(Struct, frozen=True):
    task: str
    repeat: int
    before: Result
    after: Result
    official_before: Result | None
    official_after: Result | None
    findings: tuple[Finding, ...]
    error: str | None


class Regraded(Struct, frozen=True):
    path: Path
    trials: int
    moved: list[Move]
    complete: bool
    judge_left_out: bool
    """The original had a judge, and the new run has none of its findings."""

    def __fspath__(self) -> str:
        return str(self.path)


def regrade(
    run: StrPath,
    out: StrPath,
    *,
    suite: StrPath | None = None,
    judge_model: ModelChoice = None,
    models: StrPath | None = None,
    state_only: bool = False,
    concurrency: int = 32,
) -> Regraded:
    """Write the trials of `run` to the new run `out`, with the verdicts that the suite gives them now.

    The run's judge is asked nothing that it has answered. `judge_model` is needed only for new questions.
    """
    require_count("--concurrency", concurrency, MOST_LIVE)
    settings = gather_settings({"judge": judge_model}, models)
    judge = None if state_only else choose_model("judge", settings)
    with RunFile.read(Path(run).expanduser()) as original:
        old = original.info
        if old.imported_from:
            raise InputError(f"{run} was imported. Its trials have no journal, so they cannot be regraded.")
        players = dict(old.players)
        players.pop("judge", None)
        if judge:
            players["judge"] = player_of(judge)
        elif "judge" in old.players and not state_only and not is_declined("judge", settings["judge"]):
            players["judge"] = old.players["judge"]
        state_only = state_only or (bool(old.settings.get("state_only")) and not judge)
        loaded = _load(suite, old)
        info = replace(
            old,
            suite_path=str(loaded.path),
            provenance=loaded.provenance,
            **describe_content(loaded),
            players=players,
            settings=old.settings | {"state_only": state_only},
            version=stamp()["version"],
        )
        return wait_for(_regrade(loaded, original, info, Path(out).expanduser(), judge, concurrency))


def _load(suite: StrPath | None, info: RunInfo) -> Suite:
    path = suite or info.suite_path
    if path is None:
        raise InputError("This run is of `statebox refine`. It has no suite, so it cannot be regraded.")
    if suite is None and not Path(path).exists():
        raise InputError(f"The run's suite is no longer at {path}. Give its place with --suite.")
    return load_suite(path, [task.id for task in info.tasks])


async def _regrade(
    suite: Suite, original: RunFile, info: RunInfo, path: Path, judge: Model | None, concurrency: int
) -> Regraded:
    old_judge, new_judge = original.info.players.get("judge"), info.players.get("judge")
    state_only = info.settings["state_only"]
    moved: list[Move] = []

    async def grade(trial: Trial) -> tuple[Trial, PackedTrial]:
        earlier = original.judgements(trial.task, trial.repeat) if old_judge == new_judge else {}
        remembering = RememberingJudge(clients.get("judge"), earlier) if new_judge else None
        return trial, await graded_again(suite, trial, remembering, state_only)

    def store(result: tuple[Trial, PackedTrial]) -> None:
        was, now = result[0], new.add_packed(result[1])
        if (was.verdict, was.official) != (now.verdict, now.official):
            verdicts = was.verdict, now.verdict, was.official, now.official
            moved.append(Move(now.task, now.repeat, *verdicts, now.findings, now.error))

    async with closed_after(suite), connected({"judge": judge} if judge else {}) as clients:
        _require_same_setup(original.info, info)
        if not (new_judge or state_only):
            require_judge(suite)
        with RunFile.draft(path, info) as new:
            await suite.prepare()
            await in_order(map(grade, original.trials()), concurrency, store)
            stored = sum(1 for _ in new.summaries())
            for attempt in original.superseded():
                new.add_superseded(*attempt)
            # This skips the remaining repeats of just those tasks that still fail.
            ledger = Ledger(new, list(suite.tasks))
    return Regraded(path, stored, moved, ledger.complete, bool(old_judge) and not new_judge)


def _require_same_setup(old: RunInfo, new: RunInfo) -> None:
    now = {task.id: task.setup_hash for task in new.tasks}
    if changed := [task.id for task in old.tasks if task.setup_hash != now.get(task.id)]:
        raise InputError(
            f"The starting rows, tools, policy or user changed in: {some(changed)}. The stored conversations "
            "could have gone otherwise, so they cannot be regraded. Undo that change, or run the suite anew."
        )
