"""All that a run says, as data."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from statebox.episode.trial import Role
from statebox.reporting.comparison import Comparison
from statebox.reporting.failures import Failures, failures_of
from statebox.reporting.faults import Faults, faults_of
from statebox.reporting.gate import GateFigures, gate_of
from statebox.reporting.protocol import Protocol, protocol_of
from statebox.reporting.refinement import Refined, refined_of
from statebox.reporting.results import Participant, Results, error_of, standing
from statebox.reporting.scores import Scores, scores_of
from statebox.reporting.spending import Latency, RoleUsage, spending_of
from statebox.runs.info import TaskInfo
from statebox.runs.rows import has_error, total_cost


class Check(Struct, frozen=True):
    requirement: str
    met: bool | None
    """None where a run is incomplete."""
    detail: str


class Official(Scores, frozen=True, kw_only=True):
    """An outside benchmark's own verdicts."""

    passed: int
    failed: int
    ungraded: int
    disagreements: int
    only_official_passes: int
    only_we_pass: int


class Group(Scores, frozen=True, kw_only=True):
    """The tasks of one domain or tag."""

    cost: float | None
    cost_per_trial: float | None
    cost_per_success: float | None
    cost_per_dependable: float | None
    usage: dict[Role, RoleUsage]
    latency: Latency | None
    official: Scores | None


class TaskResult(Struct, frozen=True):
    passed: int
    failed: int
    errors: int
    missing: int
    dependable: bool | None
    """None until the task has failed once or has all its verdicts."""


class Report(Group, frozen=True, kw_only=True):
    """docs/reports.md defines each figure. `str()` gives the terminal text."""

    run: str
    suite: str
    players: dict[Role, Participant]
    imported_from: str | None
    repeats: int
    stop_early: bool
    complete: bool
    trials: int
    passed: int
    failed: int
    errors: int
    missing: int
    skipped: int
    retried_cost: float | None
    """The part of `cost` that went on errored attempts which were run again."""
    official: Official | None
    protocol: Protocol | None
    failures: Failures | None
    faults: Faults | None
    gate: GateFigures | None
    refined: Refined | None
    stops: dict[str, int]
    user_ended: int
    user_spoilt: int
    user_flags: dict[str, int]
    tool_crashes: dict[str, int]
    error_messages: dict[str, int]
    by_domain: dict[str, Group]
    by_tag: dict[str, Group]
    by_task: dict[str, TaskResult]
    checks: Sequence[Check] = ()
    comparison: Comparison | None = None
    """With the baseline, if one was given."""

    @property
    def exit_code(self) -> int:
        """3 if this run or its baseline is incomplete, else 1 if a requirement is not met, else 0."""
        if not self.complete or any(check.met is None for check in self.checks):
            return 3
        return 0 if all(check.met for check in self.checks) else 1

    def __str__(self) -> str:
        from statebox.reporting.layout import as_text
        from statebox.reporting.summary import summary

        return as_text(summary(self))


def report_of(results: Results) -> Report:
    info, trials = results.info, results.trials
    group = _grouper(results)
    whole = group(list(results.by_task))
    retried_cost = results.file.superseded_cost()
    stops = _largest_first(trial.stop for trial in trials if trial.stop)
    official = _official(results, whole.official) if whole.official else None
    return Report(
        **asdict(replace(whole, cost=total_cost([whole.cost, retried_cost]), official=official)),
        **asdict(results.progress),
        run=str(results.file.path),
        suite=info.suite,
        players=results.players,
        imported_from=info.imported_from,
        repeats=max(whole.pass_all) if whole.pass_all else info.repeats,
        stop_early=info.stop_early,
        retried_cost=retried_cost,
        protocol=protocol_of(info),
        failures=failures_of(results),
        faults=faults_of(results),
        gate=gate_of(results),
        refined=refined_of(results),
        stops=stops,
        user_ended=stops.get("user_left", 0),
        user_spoilt=sum(bool(trial.flags) for trial in trials),
        user_flags=_largest_first(flag for trial in trials for flag in trial.flags),
        tool_crashes=_largest_first(c.name for trial in trials for c in trial.calls if c.status == "crash"),
        error_messages=_largest_first(error_of(trial) for trial in trials if has_error(trial)),
        by_domain={name: group(ids) for name, ids in _split(results.tasks, lambda task: [task.domain])},
        by_tag={name: group(ids) for name, ids in _split(results.tasks, lambda task: task.tags)},
        by_task={task: task_result(results, task) for task in results.by_task},
    )


def task_result(results: Results, task: str) -> TaskResult:
    verdicts = Counter(map(standing, results.by_task[task]))
    missing = results.missing(task)
    dependable = False if verdicts["fail"] else None if missing or verdicts["error"] else True
    return TaskResult(verdicts["pass"], verdicts["fail"], verdicts["error"], missing, dependable)


def _grouper(results: Results) -> Callable[[list[str]], Group]:
    ours = results.tallies()
    theirs = results.tallies(official=True) if any(trial.official for trial in results.trials) else None

    def group(tasks: list[str]) -> Group:
        trials = [trial for task in tasks for trial in results.by_task[task]]
        scores = scores_of(results, [ours[task] for task in tasks])
        official = None
        if theirs:
            graded = all(trial.official in ("pass", "fail") for trial in trials)
            official = scores_of(results, [theirs[t] for t in tasks]) if graded else Scores(tasks=len(tasks))
        return Group(**asdict(scores), **asdict(spending_of(results, trials, scores)), official=official)

    return group


def _official(results: Results, scores: Scores) -> Official:
    theirs = Counter(trial.official for trial in results.trials)
    both = Counter((trial.verdict, trial.official) for trial in results.trials)
    return Official(
        **asdict(scores),
        passed=theirs["pass"],
        failed=theirs["fail"],
        ungraded=theirs["error"] + theirs[None],
        disagreements=both["fail", "pass"] + both["pass", "fail"],
        only_official_passes=both["fail", "pass"],
        only_we_pass=both["pass", "fail"],
    )


def _split(
    tasks: Iterable[TaskInfo], names: Callable[[TaskInfo], Iterable[str]]
) -> list[tuple[str, list[str]]]:
    members: defaultdict[str, list[str]] = defaultdict(list)
    for task in tasks:
        for name in set(names(task)) - {""}:
            members[name].append(task.id)
    return sorted(members.items())


def _largest_first(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())
