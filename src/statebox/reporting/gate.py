"""What the write gate would have done with each trial's writes, taken as one draft."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from statebox.episode.trial import Trial
from statebox.reporting.layout import Line, Table
from statebox.reporting.results import Results, standing
from statebox.reporting.words import count, percent


class Decisions(Struct, frozen=True):
    trials: int
    wrote_nothing: int
    allowed: int
    held: int
    refused: int


class GateFigures(Struct, frozen=True):
    wrong: Decisions
    right: Decisions
    stopped: float | None
    """The share of failed trials that were held or refused."""
    wrongly_held: float | None
    """The same share of passed ones."""


def gate_of(results: Results) -> GateFigures | None:
    """None for a run without `--gate`."""
    if not results.info.settings.get("gate"):
        return None
    fair = results.progress.complete and not (results.info.stop_early or results.info.probe)

    def decisions(verdict: str) -> Decisions:
        found = Counter(_decision(trial) for trial in results.trials if standing(trial) == verdict)
        return Decisions(found.total(), found["nothing"], found["allowed"], found["held"], found["refused"])

    def share(some: Decisions) -> float | None:
        return (some.held + some.refused) / some.trials if some.trials and fair else None

    wrong, right = decisions("fail"), decisions("pass")
    return GateFigures(wrong, right, share(wrong), share(right))


def _decision(trial: Trial) -> str | None:
    if any(finding.kind == "rule" for finding in trial.findings):
        return "refused"
    return (
        "nothing" if trial.gate == "allowed" and not any(call.changes for call in trial.calls) else trial.gate
    )


def gate_section(found: GateFigures | None) -> Iterator[Line | Table]:
    if found is None:
        return
    wrong, right = found.wrong, found.right
    yield Line(
        f"It would have stopped {wrong.held + wrong.refused:,} of {count(wrong.trials, 'wrong trial')} "
        f"({percent(found.stopped)}), and held or refused {right.held + right.refused:,} of "
        f"{count(right.trials, 'right one')} ({percent(found.wrongly_held)})."
    )
    rows = [
        [name, *(f"{number:,}" for number in (one.refused, one.held, one.allowed, one.wrote_nothing))]
        for name, one in (("wrong", wrong), ("right", right))
    ]
    yield Table(["trials", "refused", "held", "allowed", "wrote nothing"], rows, "lrrrr")
    yield Line("A held draft is stopped for good only if its reviewer sees the mistake.", "quiet")
