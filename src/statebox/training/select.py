"""Choose the tasks that a model solves only sometimes: they are the ones that it can learn from."""

from collections import Counter, defaultdict
from pathlib import Path

import msgspec
from msgspec import Struct

from statebox.arguments import StrPath
from statebox.episode.blocking import wait_for
from statebox.errors import InputError
from statebox.reporting import words
from statebox.reporting.results import open_run, standing
from statebox.runs.bands import BANDS, FEWEST_TRIALS, band_of, trials_to_settle
from statebox.runs.file import RunFile
from statebox.runs.info import RunInfo, TaskInfo
from statebox.runs.output import write
from statebox.runs.wording import some
from statebox.training.leaks import refuse_test_run
from statebox.training.pool import Member, Origin, Pool, tasks_for_training

_TOO_FEW = "too few trials"
_UNSOLVED = "not solved by the stronger model"
_ADVICE = {
    BANDS[0]: "Try easier tasks, or `statebox warm-up` first.",
    BANDS[-1]: "This model has little to learn from them. Try harder tasks.",
    _TOO_FEW: "Run each task more often, as with -n 8.",
    _UNSOLVED: "Run `statebox check` on them: they may have no solution.",
}


class Selection(Struct, frozen=True):
    kept: list[str]
    dropped: dict[str, str]
    """The reason for each other task."""
    bands: dict[str, int]
    """How many of the kept tasks each band holds."""
    trials: int
    """Those with a verdict."""
    pool: str | None

    def __str__(self) -> str:
        tasks = words.count(len(self.kept) + len(self.dropped), "task")
        lines = [f"Kept {len(self.kept):,} of {tasks}, on {words.count(self.trials, 'trial')}."]
        lines += [f"  kept ({words.counts(self.bands)}): {some(self.kept)}"] if self.kept else []
        for reason, number in Counter(self.dropped.values()).most_common():
            ids = [id for id, why in self.dropped.items() if why == reason]
            lines.append(f"  dropped, {reason} ({number:,}): {some(ids)}")
        lines += [] if self.kept else [_advice(self.dropped)]
        return "\n".join(lines + ([f"Wrote {self.pool}."] if self.pool else []))


def select(
    run: StrPath, out: StrPath | None = None, *, stronger: StrPath | None = None, suite: StrPath | None = None
) -> Selection:
    """Keep the tasks of `run` that are neither too hard nor too easy, and write them as a pool to `out`.

    `stronger` is another model's run, which must have passed a task at least once. `suite` says where the
    tasks are, for an imported run.
    """
    with open_run(run) as file:
        if file.info.stop_early:
            raise InputError(
                f"{run} stopped each task at its first failure, which hides how often it passes. "
                "Repeat its command without --stop-early."
            )
        refuse_test_run(file)
        info, counts = file.info, _counts(file)
    solved, origin = _solved_by(stronger, info) if stronger else (None, None)
    members, dropped = [], {}
    for task in info.tasks:
        member = _weighed(task, counts[task.id], info)
        if member.band not in BANDS[1:-1]:
            dropped[task.id] = member.band or _TOO_FEW
        elif solved is not None and task.id not in solved:
            dropped[task.id] = _UNSOLVED
        else:
            members.append(member)
    bands = {band: sum(member.band == band for member in members) for band in BANDS[1:-1]}
    trials = sum(count["pass"] + count["fail"] for count in counts.values())
    if out is not None:
        if not members:
            reasons = words.counts(Counter(dropped.values()))
            raise InputError(f"No task is left for a pool ({reasons}). {_advice(dropped)}")
        place = info.suite_path
        if suite is not None:
            loaded = tasks_for_training(suite, members)
            place = str(loaded.path)
            wait_for(loaded.close())
        probed = Origin.of(Path(run), info)
        pool = Pool(
            format=1,
            suite_path=place,
            provenance=info.provenance,
            probed=probed,
            stronger=origin,
            tasks=members,
        )
        _write(pool, Path(out).expanduser())
    return Selection([m.id for m in members], dropped, bands, trials, None if out is None else str(out))


def _advice(dropped: dict[str, str]) -> str:
    return _ADVICE[Counter(dropped.values()).most_common(1)[0][0]]


def _counts(file: RunFile) -> defaultdict[str, Counter[str]]:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trial in file.summaries():
        counts[trial.task][standing(trial)] += 1
    return counts


def _weighed(task: TaskInfo, count: Counter[str], info: RunInfo) -> Member:
    passes, trials = count["pass"], count["pass"] + count["fail"]
    band = band_of(passes, trials) if trials >= FEWEST_TRIALS else None
    if info.probe and not trials_to_settle(passes, count["fail"], info.repeats):
        # Every way to finish the task gives the same decision, so take the one at its rate so far.
        finished = passes + round((info.repeats - trials) * passes / trials)
        band = band_of(finished, info.repeats)
    return Member(task.id, passes, trials, band, task.setup_hash, task.grading_hash)


def _solved_by(run: StrPath, base: RunInfo) -> tuple[set[str], Origin]:
    with open_run(run) as file:
        info, counts = file.info, _counts(file)
    ours = {task.id: task for task in base.tasks}
    alike = [task.id for task in info.tasks if task.id in ours and _is_same(task, ours[task.id])]
    if not alike:
        raise InputError(f"{run} has none of these tasks. Run the stronger model on the same suite.")
    return {id for id in alike if counts[id]["pass"]}, Origin.of(Path(run), info)


def _is_same(a: TaskInfo, b: TaskInfo) -> bool:
    return None in (a.setup_hash, b.setup_hash) or (a.setup_hash, a.grading_hash) == (
        b.setup_hash,
        b.grading_hash,
    )


def _write(pool: Pool, path: Path) -> None:
    if path.suffix.lower() != ".json":
        raise InputError(f"A pool is JSON. Give --out a name that ends in .json, not {path.name}.")
    text = f"{msgspec.json.format(msgspec.json.encode(pool)).decode()}\n"
    if path.is_file() and path.read_text(encoding="utf-8", errors="replace") != text:
        raise InputError(f"{path} holds something else, and a pool stays fixed. Give --out another name.")
    write(path, [text])
