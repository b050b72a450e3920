"""Runs side by side, paired by task."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from statebox.episode.trial import Role
from statebox.errors import InputError
from statebox.reporting import estimates, words
from statebox.reporting.estimates import Interval, Pair, Tally
from statebox.reporting.refinement import Refined, refined_of
from statebox.reporting.results import Participant, Results
from statebox.reporting.scores import Scores, scores_of
from statebox.reporting.spending import spending_of
from statebox.runs.file import RunFile
from statebox.runs.info import TaskInfo
from statebox.runs.wording import some


class Entrant(Scores, frozen=True, kw_only=True):
    """One run, on the tasks that are compared."""

    run: str
    name: str
    players: dict[Role, Participant]
    complete: bool
    cost_per_trial: float | None
    cost_per_success: float | None
    cost_per_dependable: float | None
    refined: Refined | None = None
    rank: int | None = None
    on_frontier: bool | None = None
    """Whether no other run is at least as cheap and as reliable, and better at one of the two."""


class Shift(Struct, frozen=True):
    """The candidate's figure less the baseline's."""

    difference: float
    interval: Interval


class Difference(Struct, frozen=True, kw_only=True):
    """One candidate against the baseline. With either incomplete, there is a verdict and nothing else."""

    baseline: str
    candidate: str
    verdict: str
    """`better`, `worse`, `unclear` or `incomplete`, for tasks like these."""
    regression: bool | None = None
    """Whether these very tasks got worse by more than chance explains.

    None where passes fell, but among so few trials that chance would explain even the loss of them all.
    """
    pass_rate: Shift | None = None
    pass_all: Shift | None = None
    collapsed: list[str] | None = None
    became_dependable: list[str] | None = None
    stopped_being_dependable: list[str] | None = None
    coverage_gained: list[str] | None = None
    coverage_lost: list[str] | None = None


class Comparison(Struct, frozen=True, kw_only=True):
    """docs/reports.md defines each figure. `str()` gives the terminal text."""

    suite: str
    tasks: int
    complete: bool
    k: int
    """The largest k for which every complete run has pass^k."""
    runs: list[Entrant]
    differences: list[Difference]
    notes: list[str]

    def __str__(self) -> str:
        from statebox.reporting.comparison_text import comparison_summary
        from statebox.reporting.layout import as_text

        return as_text(comparison_summary(self))


def on_common_tasks(runs: Sequence[Results], shared: bool) -> list[Results]:
    """The runs, on the tasks that all have. Runs on different suites are refused unless `shared`."""
    files = [results.file for results in runs]
    common = set.intersection(*(set(results.by_task) for results in runs))
    if not common:
        raise InputError(f"{' and '.join(str(file.path) for file in files)} have no task in common.")
    if not shared and (mismatches := " ".join(_mismatches(files))):
        raise InputError(
            f"These runs are on different suites. {mismatches} "
            f"To compare the {words.count(len(common), 'task id')} in common, add --shared."
        )
    return [Results(results.file, results.trials, common) for results in runs]


def comparison_of(runs: Sequence[Results]) -> Comparison:
    names = _names(runs)
    entrants = [_entrant(results, name) for results, name in zip(runs, names, strict=True)]
    k = min((max(e.pass_all) for e in entrants if e.pass_all), default=runs[0].info.repeats)
    for entrant in entrants:
        if entrant.pass_all and k not in entrant.pass_all:
            raise InputError(
                f"{entrant.run} stopped early, so it has pass^{max(entrant.pass_all)} alone, and another run "
                f"has only {words.count(k, 'repeat')}. Compare runs with the same number of repeats."
            )
    return Comparison(
        suite=runs[0].info.suite,
        tasks=len(runs[0].tasks),
        complete=all(entrant.complete for entrant in entrants),
        k=k,
        runs=_ranked(entrants, k),
        differences=[_difference(runs[0], runs[i], names[0], names[i], k) for i in range(1, len(runs))],
        notes=[*_mismatches([results.file for results in runs]), *_other_conditions(runs, names)],
    )


def _mismatches(files: Sequence[RunFile]) -> Iterator[str]:
    first = files[0]
    ours = {task.id: task for task in first.info.tasks}
    for file in files[1:]:
        theirs = {task.id: task for task in file.info.tasks}
        between = f"{first.path} and {file.path}"
        if apart := sorted(ours.keys() ^ theirs.keys()):
            yield f"Only one of {between} has {words.count(len(apart), 'task')}, such as {apart[0]!r}."
        both = [(task, theirs[id]) for id, task in ours.items() if id in theirs]
        started = [a.id for a, b in both if _differ(a.setup_hash, b.setup_hash) and not _alike(a, b)]
        graded = [a.id for a, b in both if _differ(a.grading_hash, b.grading_hash)]
        for changed, what, advice in (
            (started, "starting state, tools or prompts", _world_changes(first.info.world, file.info.world)),
            (graded, "grading", "`statebox regrade` grades the older run by today's suite."),
        ):
            if changed:
                number = words.count(len(changed), "task")
                hint = f" {advice}" if len(changed) == len(both) else ""
                yield f"{between} differ in the {what} of {number}, such as {changed[0]!r}.{hint}"
        if first.info.suite != file.info.suite and not all(a.setup_hash and b.setup_hash for a, b in both):
            yield f"{between} name the suites {first.info.suite!r} and {file.info.suite!r}."


def _differ(ours: str | None, theirs: str | None) -> bool:
    return len({ours, theirs} - {None}) > 1


def _alike(ours: TaskInfo, theirs: TaskInfo) -> bool:
    return ours.likeness is not None and ours.likeness == theirs.likeness


def _world_changes(ours: Mapping[str, str], theirs: Mapping[str, str]) -> str:
    parts = [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]
    named = f"What differs: {some(parts)}. " if ours and theirs and parts else ""
    return f"{named}If nothing was edited, look for starting rows that take the time or a random value."


def _other_conditions(runs: Sequence[Results], names: Sequence[str]) -> Iterator[str]:
    def conditions(results: Results) -> dict[str, object]:
        settings = results.info.settings
        return {
            "repeats": results.info.repeats,
            "simulated user": results.players.get("user"),
            "judge": results.players.get("judge"),
            "limits": settings.get("limits"),
            "injected faults": settings.get("faults"),
            "source of verdicts": (results.imported, bool(settings.get("state_only"))),
        }

    baseline = conditions(runs[0])
    for results, name in zip(runs[1:], names[1:], strict=True):
        if changed := [what for what, value in conditions(results).items() if value != baseline[what]]:
            yield f"{name} also differs from {names[0]} in its {', '.join(changed)}."


def _names(runs: Sequence[Results]) -> list[str]:
    """The shortest way to tell the runs apart, always saying which agents are scripted."""
    paths = [results.file.path for results in runs]
    names = [path.name for path in paths] if len({p.name for p in paths}) == len(paths) else map(str, paths)
    agents = [results.players.get("agent") for results in runs]
    return [f"{n} [{words.label(agent)}]" if agent else n for n, agent in zip(names, agents, strict=True)]


def _entrant(results: Results, name: str) -> Entrant:
    scores = scores_of(results, results.tallies().values())
    spending = spending_of(results, results.trials, scores)
    return Entrant(
        **asdict(scores),
        run=str(results.file.path),
        name=name,
        players=results.players,
        complete=results.progress.complete,
        cost_per_trial=spending.cost_per_trial,
        cost_per_success=spending.cost_per_success,
        cost_per_dependable=spending.cost_per_dependable,
        refined=refined_of(results),
    )


def _ranked(entrants: Sequence[Entrant], k: int) -> list[Entrant]:
    break_ties = all(entrant.pass_at for entrant in entrants if entrant.complete)
    merits = {
        i: (round(e.pass_all[k], 12), round(e.pass_all[1], 12) if break_ties else 0.0)
        for i, e in enumerate(entrants)
        if e.pass_all
    }
    offers = {
        i: (e.cost_per_trial, merits[i]) for i, e in enumerate(entrants) if e.cost_per_trial is not None
    }
    ranked = list(entrants)
    for i, merit in merits.items():
        ranked[i] = replace(ranked[i], rank=1 + sum(other > merit for other in merits.values()))
    for i, (cost, merit) in offers.items():
        beaten = any(c <= cost and m >= merit and (c, m) != (cost, merit) for c, m in offers.values())
        ranked[i] = replace(ranked[i], on_frontier=not beaten)
    return ranked


def _difference(old: Results, new: Results, baseline: str, candidate: str, k: int) -> Difference:
    if not (old.progress.complete and new.progress.complete):
        return Difference(baseline=baseline, candidate=candidate, verdict="incomplete")
    after = new.tallies()
    pairs = {task: (before, after[task]) for task, before in old.tallies().items()}
    stopped = old.info.stop_early or new.info.stop_early
    tested = pairs
    if stopped:
        # All that such a run knows of a task is whether its first k trials passed.
        first_old, first_new = _passed_first(old, k), _passed_first(new, k)
        tested = {task: (first_old[task], first_new[task]) for task in pairs}
    shift = Shift(*estimates.rate_difference(list(tested.values())))
    verdict = "worse" if shift.interval[1] < 0 else "better" if shift.interval[0] > 0 else "unclear"
    regression: bool | None = _regressed(tested)
    at_worst = {task: (a, Tally(0, b.trials)) for task, (a, b) in tested.items()}
    if shift.difference < 0 and not regression and not _regressed(at_worst):
        regression = None
    return Difference(
        baseline=baseline,
        candidate=candidate,
        verdict=verdict,
        regression=regression,
        pass_rate=None if stopped else shift,
        pass_all=shift if stopped or k == 1 else _reliability_shift(pairs, k),
        collapsed=estimates.collapsed(tested),
        became_dependable=[task for task, (a, b) in pairs.items() if b.perfect and not a.perfect],
        stopped_being_dependable=[task for task, (a, b) in pairs.items() if a.perfect and not b.perfect],
        coverage_gained=None if stopped else [t for t, (a, b) in pairs.items() if b.passed and not a.passed],
        coverage_lost=None if stopped else [t for t, (a, b) in pairs.items() if a.passed and not b.passed],
    )


def _regressed(pairs: Mapping[str, Pair]) -> bool:
    tasks = list(pairs.values())
    _, (_, high) = estimates.rate_difference(tasks)
    return high < 0 or estimates.fell_overall(tasks) or bool(estimates.collapsed(pairs))


def _passed_first(results: Results, k: int) -> dict[str, Tally]:
    return {
        task: Tally(int(all(trial.verdict == "pass" for trial in trials[:k])), 1)
        for task, trials in results.by_task.items()
    }


def _reliability_shift(pairs: Mapping[str, Pair], k: int) -> Shift:
    changes = [estimates.all_of(*b, k)[-1] - estimates.all_of(*a, k)[-1] for a, b in pairs.values()]
    # At least the variance of one task flipping, so that agreement never reads as certainty.
    return Shift(*estimates.difference_with_interval(changes, 1 / len(changes)))
