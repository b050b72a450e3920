"""Why trials failed: silent failures, signatures, and the tables, columns and tools at fault."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from typing import Literal, get_args

from msgspec import Struct

from statebox.episode.trial import Trial
from statebox.grading.verdict import Finding, FindingKind
from statebox.reporting.results import Results, standing

Signature = Literal["tool_handling", "no_change", "incomplete", "wrong_state"]
_SILENT_KINDS: tuple[FindingKind, ...] = ("wrong_value", "extra", "missing")
_Place = tuple[FindingKind, str | None, str | None, str | None]


class Share(Struct, frozen=True):
    trials: int
    share: float | None


class Example(Struct, frozen=True):
    task: str
    repeat: int
    message: str


class Cause(Struct, frozen=True):
    """One kind of finding in one place. A trial counts once, however often it shows it."""

    kind: FindingKind
    table: str | None
    column: str | None
    tool: str | None
    trials: int
    tasks: int
    example: Example


class Failures(Struct, frozen=True):
    silent: Share
    """Of all failures, those that looked like success."""
    silent_kinds: dict[FindingKind, Share]
    """Of the silent ones. A trial can have several kinds."""
    signatures: dict[Signature, Share]
    causes: list[Cause]


def failures_of(results: Results) -> Failures | None:
    """None for an import, which has no journal to tell what was written."""
    if results.imported:
        return None
    failed = [trial for trial in results.trials if standing(trial) == "fail"]
    writers = {call.name for trial in results.trials for call in trial.calls if call.changes}
    silent = [trial for trial in failed if _is_silent(trial, writers)]
    kinds = Counter(kind for trial in silent for kind in {finding.kind for finding in trial.findings})
    signatures = Counter(map(_signature, failed))

    def share(count: int, among: Sequence[Trial]) -> Share:
        # Stopping early keeps one failure of each task, which is no sample of a full run's failures.
        return Share(count, count / len(among) if among and not results.info.stop_early else None)

    return Failures(
        silent=share(len(silent), failed),
        silent_kinds={kind: share(kinds[kind], silent) for kind in _SILENT_KINDS},
        signatures={name: share(signatures[name], failed) for name in get_args(Signature)},
        causes=_causes(failed),
    )


def place_of(trial: Trial, finding: Finding) -> _Place:
    tool = trial.calls[finding.call - 1].name if finding.call and finding.call <= len(trial.calls) else None
    return finding.kind, finding.table, finding.column, tool


def _is_silent(trial: Trial, writers: Set[str]) -> bool:
    calls = [call for call in trial.calls if not call.by_user]
    return (
        trial.stop in ("agent_done", "user_left")
        and any(call.name in writers for call in calls)
        and calls[-1].status not in ("error", "crash")
    )


def _signature(trial: Trial) -> Signature:
    calls = [call for call in trial.calls if not call.by_user]
    last_of_each_tool = {call.name: call for call in calls}.values()
    if any(c.status != "ok" and not (c.status == "empty" and c.changes) for c in last_of_each_tool):
        return "tool_handling"
    if not any(call.changes for call in calls):
        return "no_change"
    if {finding.kind for finding in trial.findings} == {"missing"}:
        return "incomplete"
    return "wrong_state"


def _causes(failed: Sequence[Trial]) -> list[Cause]:
    tasks: defaultdict[_Place, Counter[str]] = defaultdict(Counter)
    examples: dict[_Place, Example] = {}
    for trial in failed:
        for place, finding in {place_of(trial, f): f for f in trial.findings}.items():
            tasks[place][trial.task] += 1
            if place not in examples:
                examples[place] = Example(trial.task, trial.repeat, finding.message)
    causes = [Cause(*place, hit.total(), len(hit), examples[place]) for place, hit in tasks.items()]
    return sorted(causes, key=lambda cause: (-cause.trials, -cause.tasks))
