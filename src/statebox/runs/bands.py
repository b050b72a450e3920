"""Which pass counts make a task worth training on, and how soon that is known."""

from bisect import bisect_left
from functools import cache
from itertools import pairwise

BANDS = ("too hard", "hard", "medium", "easy", "too easy")
EDGES = (0.08, 0.40, 0.60, 0.90)
FEWEST_TRIALS = 3
_MOST_WEIGHED = 1000


@cache
def band_of(passes: int, trials: int) -> str:
    """The band that holds most of the Jeffreys posterior of the pass rate. A tie goes to the harder."""
    import mpmath

    if trials > _MOST_WEIGHED:  # The posterior is by now a spike at the observed rate, and slow to integrate.
        return BANDS[bisect_left(EDGES, passes / trials)]
    a, b = passes + 0.5, trials - passes + 0.5
    below = [float(mpmath.betainc(a, b, 0, edge, regularized=True)) for edge in EDGES]
    masses = [round(high - low, 12) for low, high in pairwise([0.0, *below, 1.0])]
    return BANDS[masses.index(max(masses))]


@cache
def kept_counts(trials: int) -> range:
    """The numbers of passes that put a task in one of the three middle bands."""
    counts = range(trials + 1)
    fewest = bisect_left(counts, True, key=lambda passes: band_of(passes, trials) != BANDS[0])
    return range(fewest, bisect_left(counts, True, key=lambda passes: band_of(passes, trials) == BANDS[-1]))


def trials_to_settle(passes: int, failures: int, planned: int) -> int:
    """The fewest further trials after which the rest of those planned could not change the decision."""
    kept = kept_counts(planned)
    to_keep = max(kept.start - passes, 0) + max(planned - kept.stop + 1 - failures, 0)
    to_drop_as_hard = planned - kept.start + 1 - failures
    return max(min(to_keep, to_drop_as_hard, kept.stop - passes), 0)
