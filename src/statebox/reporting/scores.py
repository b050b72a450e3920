"""pass@k, pass^k and dependable tasks, for any set of tasks."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate

from msgspec import Struct

from statebox.errors import InputError
from statebox.reporting.estimates import Interval, Tally, all_of, mean_with_interval
from statebox.reporting.results import Results


class Scores(Struct, frozen=True, kw_only=True):
    """A figure is None where it cannot be given honestly."""

    tasks: int
    dependable: int | None = None
    """Tasks that passed every time."""
    solved: int | None = None
    """Tasks that passed at least once."""
    retention: float | None = None
    pass_at: dict[int, float] | None = None
    pass_all: dict[int, float] | None = None
    pass_at_interval: dict[int, Interval] | None = None
    pass_all_interval: dict[int, Interval] | None = None

    @property
    def pass_rate(self) -> float | None:
        return self.pass_at[1] if self.pass_at else None


def scores_of(results: Results, tallies: Collection[Tally]) -> Scores:
    """Scores for some of a run's tasks, less those that the state of the run would distort."""
    if results.info.probe:
        raise InputError(
            f"{results.file.path} stopped each task once its selection was settled, which would bias any "
            "score. Use `statebox select`, or repeat its command without --probe to finish it."
        )
    if not results.progress.complete:
        return Scores(tasks=len(tallies))
    if results.info.stop_early:
        return _stopped_scores(tallies, results.info.repeats)
    return full_scores(tallies)


def full_scores(tallies: Collection[Tally]) -> Scores:
    alike = Counter(tallies)
    weights = list(alike.values())
    up_to = min(tally.trials for tally in alike)
    every = [all_of(passed, trials, up_to) for passed, trials in alike]
    some = [[1 - none for none in all_of(trials - passed, trials, up_to)] for passed, trials in alike]
    # From pass@n down to pass@2, and on from pass^1 to pass^n, the figures are one falling curve.
    curves = [[*reversed(at[1:]), *all_] for at, all_ in zip(some, every, strict=True)]
    means, spans = zip(
        *(mean_with_interval(point, weights) for point in zip(*curves, strict=True)), strict=True
    )
    spans, first = _falling(spans), up_to - 1
    pass_at = dict(enumerate(means[first::-1], 1))
    dependable = sum(tally.perfect for tally in tallies)
    return Scores(
        tasks=len(tallies),
        dependable=dependable,
        solved=sum(tally.passed > 0 for tally in tallies),
        retention=dependable / len(tallies) / pass_at[1] if pass_at[1] else None,
        pass_at=pass_at,
        pass_all=dict(enumerate(means[first:], 1)),
        pass_at_interval=dict(enumerate(spans[first::-1], 1)),
        pass_all_interval=dict(enumerate(spans[first:], 1)),
    )


def _falling(spans: Sequence[Interval]) -> tuple[Interval, ...]:
    """Widened until neither bound rises. To narrow them instead would miss the truth too often."""
    lows, highs = zip(*spans, strict=True)
    return tuple(zip(accumulate(lows, min), reversed([*accumulate(reversed(highs), max)]), strict=True))


def _stopped_scores(tallies: Collection[Tally], repeats: int) -> Scores:
    """Stopping at a failure leaves one thing intact: whether each task would have passed every time."""
    tasks = len(tallies)
    if any(tally.perfect and tally.trials < repeats for tally in tallies):
        return Scores(tasks=tasks)  # Stopped on our verdict, while these count the benchmark's.
    dependable = sum(tally.perfect for tally in tallies)
    share, interval = mean_with_interval([1, 0], [dependable, tasks - dependable])
    return Scores(
        tasks=tasks, dependable=dependable, pass_all={repeats: share}, pass_all_interval={repeats: interval}
    )
