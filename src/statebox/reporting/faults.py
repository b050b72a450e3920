"""How an agent coped with injected faults."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from statebox.episode.trial import Trial
from statebox.reporting.results import Results, standing
from statebox.reporting.transcript import Exchange, entries_of
from statebox.runs.conversation import arguments_of


class Outcome(Struct, frozen=True):
    trials: int
    passed: int
    pass_rate: float | None


class DuplicateWrite(Struct, frozen=True):
    """Call `first` wrote but answered with an error, and call `again` did its work a second time."""

    task: str
    repeat: int
    tool: str
    tables: list[str]
    first: int
    again: int


class Faults(Struct, frozen=True):
    hit: Outcome
    not_hit: Outcome
    by_kind: dict[str, Outcome]
    duplicate_writes: list[DuplicateWrite]


def faults_of(results: Results) -> Faults | None:
    """None for a run with no injected faults."""
    if not results.info.settings.get("faults"):
        return None
    hit: list[Trial] = []
    not_hit: list[Trial] = []
    by_kind: defaultdict[str, list[Trial]] = defaultdict(list)
    for trial in results.trials:
        if standing(trial) != "error":
            kinds = {call.fault for call in trial.calls if call.fault}
            (hit if kinds else not_hit).append(trial)
            for kind in kinds:
                by_kind[kind].append(trial)
    fair = results.progress.complete and not results.info.stop_early

    def outcome(trials: Sequence[Trial]) -> Outcome:
        passed = sum(trial.verdict == "pass" for trial in trials)
        return Outcome(len(trials), passed, passed / len(trials) if trials and fair else None)

    suspects = (results.file.trial(trial.task, trial.repeat) for trial in by_kind.get("lost_reply", ()))
    return Faults(
        hit=outcome(hit),
        not_hit=outcome(not_hit),
        by_kind={kind: outcome(by_kind[kind]) for kind in sorted(by_kind)},
        duplicate_writes=[write for trial in suspects if trial for write in _duplicates(trial)],
    )


def _duplicates(trial: Trial) -> Iterator[DuplicateWrite]:
    writes = [(e.number, e) for e in entries_of(trial) if isinstance(e, Exchange) and e.number and e.changes]
    unwanted = {finding.call for finding in trial.findings if finding.kind == "extra"}
    for index, (first, lost) in enumerate(writes):
        if lost.record.fault != "lost_reply":
            continue
        for again, later in writes[index + 1 :]:
            # A retry may reword its arguments; then the grader's `extra` gives it away.
            repeated = arguments_of(later.call) == arguments_of(lost.call) or unwanted & {first, again}
            if later.record.name == lost.record.name and repeated:
                tables = sorted({change.table for change in later.changes})
                yield DuplicateWrite(trial.task, trial.repeat, lost.record.name, tables, first, again)
                break
