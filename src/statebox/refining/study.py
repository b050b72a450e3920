"""What a run of `refine` shows: each condition's figures, the judges' agreement and the best buy."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from statebox.episode.refinement import Refinement
from statebox.episode.trial import Trial
from statebox.refining.agreement import Agreement, agreements
from statebox.refining.carer import condition_and_complaint
from statebox.refining.figures import Figures, figures_of
from statebox.reporting.results import Results, error_of
from statebox.rewriting.loop import CONDITIONS
from statebox.runs.file import RunFile
from statebox.runs.info import Player
from statebox.runs.rows import cost_of, has_error, total_cost

TARGET = 0.9
"""The success rate at which a condition counts as holding the floor."""


class Terms(Struct, frozen=True, kw_only=True):
    """The run file's settings: a run goes on only while they stay the same."""

    floor: float
    max_iterations: int
    stages: list[str]
    judges: list[Player]
    complaints_digest: str
    rubrics_digest: str


class ConditionFigures(Figures, frozen=True, kw_only=True):
    by_stage: dict[str, Figures]


class Answered(Struct, frozen=True, kw_only=True):
    """One complaint's finished journey under one condition."""

    id: str
    condition: str
    repeat: int
    complaint: str
    replies: tuple[Refinement, ...]


class Study(Struct, frozen=True, kw_only=True):
    """docs/refine.md defines each figure. `str()` gives the terminal text."""

    run: str
    source: str
    complaints: int
    repeats: int
    floor: float
    max_iterations: int
    target: float
    model: str
    evaluator: str | None
    judges: list[str]
    judge_takes_part: bool
    """The common judge is also the writer or the evaluator, and may favour what it wrote or passed."""
    complete: bool
    errors: dict[str, int]
    missing: int
    stopped: str | None = None
    cost: float | None
    """In all: with the judges, and with journeys that ended in an error."""
    conditions: dict[str, ConditionFigures]
    cheapest: str | None
    cheapest_by: str | None
    """`cost` or `tokens`. None where the conditions that hold the floor cannot be ranked."""
    agreement: list[Agreement]
    journeys: list[Answered]

    def holding(self) -> list[str]:
        return _holding(self.conditions, self.target)

    def __str__(self) -> str:
        from statebox.refining.study_text import study_summary
        from statebox.reporting.layout import as_text

        return as_text(study_summary(self))


def study_of(file: RunFile, complaints: Mapping[str, str], target: float) -> Study:
    results, info = Results(file), file.info
    terms = msgspec.convert(info.settings, Terms)
    trials = [trial for task in results.by_task.values() for trial in task]
    journeys = [_answered(trial, complaints) for trial in trials if not has_error(trial)]
    conditions = {
        name: _condition([journey for journey in journeys if journey.condition == name], name, terms)
        for name in dict.fromkeys(task.domain for task in info.tasks)
    }
    complete = results.progress.complete
    cheapest, by = _cheapest(conditions, target) if complete else (None, None)
    judges = _judge_names(terms.judges)
    evaluator = info.players.get("evaluator")
    taking_part = [(p.name, p.base_url) for p in (info.players["agent"], evaluator) if p]
    judged = [reply.judged for journey in journeys for reply in journey.replies]
    return Study(
        run=str(file.path),
        source=info.suite,
        complaints=len(complaints),
        repeats=info.repeats,
        floor=terms.floor,
        max_iterations=terms.max_iterations,
        target=target,
        model=info.players["agent"].name,
        evaluator=evaluator.name if evaluator else None,
        judges=judges,
        judge_takes_part=any((judge.name, judge.base_url) in taking_part for judge in terms.judges[:1]),
        complete=complete,
        errors=dict(Counter(error_of(trial) for trial in trials if has_error(trial)).most_common()),
        missing=results.progress.missing,
        cost=total_cost([file.superseded_cost(), *map(cost_of, trials)]),
        conditions=conditions,
        cheapest=cheapest,
        cheapest_by=by,
        agreement=list(agreements(judges, judged, terms.floor)),
        journeys=journeys,
    )


def _answered(trial: Trial, complaints: Mapping[str, str]) -> Answered:
    condition, id = condition_and_complaint(trial.task)
    return Answered(
        id=id, condition=condition, repeat=trial.repeat, complaint=complaints[id], replies=trial.refinements
    )


def _condition(journeys: Sequence[Answered], name: str, terms: Terms) -> ConditionFigures:
    most = terms.max_iterations if CONDITIONS[name].rewrites else 1

    def figures(stages: Sequence[str]) -> Figures:
        by_complaint: defaultdict[str, list[Refinement]] = defaultdict(list)
        for journey in journeys:
            by_complaint[journey.id] += [reply for reply in journey.replies if reply.stage in stages]
        return figures_of(list(by_complaint.values()), terms.floor, most)

    by_stage = {stage: figures([stage]) for stage in terms.stages}
    return ConditionFigures(**asdict(figures(terms.stages)), by_stage=by_stage)


def _holding(conditions: Mapping[str, ConditionFigures], target: float) -> list[str]:
    return [name for name, c in conditions.items() if c.replies and c.accepted / c.replies >= target]


def _cheapest(conditions: Mapping[str, ConditionFigures], target: float) -> tuple[str | None, str | None]:
    holding = _holding(conditions, target)
    costs = {name: cost.value for name in holding if (cost := conditions[name].cost_per_accepted)}
    tokens = {name: used.value for name in holding if (used := conditions[name].tokens_per_accepted)}
    for by, prices in (("cost", costs), ("tokens", tokens)):
        if len(prices) == len(holding) and any(prices.values()):
            return min(prices, key=prices.__getitem__), by
    return (holding[0] if len(holding) == 1 else None), None


def _judge_names(judges: Sequence[Player]) -> list[str]:
    names = [judge.name for judge in judges]
    return [f"{name} #{place}" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]
