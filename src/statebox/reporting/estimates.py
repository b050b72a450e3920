"""Estimators, intervals and tests. A task is the unit: its repeats are not independent evidence."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate
from math import exp, fsum, lgamma, sqrt
from operator import mul
from statistics import NormalDist, fmean, variance
from typing import NamedTuple

Interval = tuple[float, float]
TAIL = 0.025
"""The chance left out on each side of an interval."""
_Z = NormalDist().inv_cdf(1 - TAIL)
_FEW_TASKS = 6
_MOST_ROOM = 0.05


class Tally(NamedTuple):
    """How one task did."""

    passed: int
    trials: int

    @property
    def rate(self) -> float:
        return self.passed / self.trials

    @property
    def perfect(self) -> bool:
        return self.passed == self.trials


Pair = tuple[Tally, Tally]
"""One task in the baseline and in the candidate."""


def all_of(hits: int, trials: int, up_to: int) -> list[float]:
    """For each k from 1, C(hits, k) / C(trials, k): the chance that k trials drawn are all hits."""
    return list(accumulate((max(hits - i, 0) / (trials - i) for i in range(up_to)), mul))


def mean_with_interval(values: Sequence[float], weights: Sequence[int]) -> tuple[float, Interval]:
    """The mean of per-task values from 0 to 1, where `weights` counts the tasks with each value.

    The interval is Wilson's, at the number of coin flips that would vary as much as these values do.
    Unlike mean +- 2 SE, it holds up where nearly every task is at 0 or at 1.
    """
    tasks = sum(weights)
    mean = fmean(values, weights)
    widest = mean * (1 - mean)
    dispersion = 1.0
    if tasks > 1 and widest > 0:
        spread = fsum(w * (v - mean) ** 2 for v, w in zip(values, weights, strict=True)) / (tasks - 1)
        # A handful of tasks can agree by luck, so their spread is pulled towards the widest possible.
        doubt = 1 / (1 + (tasks / _FEW_TASKS) ** 2)
        dispersion = doubt + (1 - doubt) * min(spread / widest, 1)
    pull = _Z**2 * dispersion / tasks
    centre = (mean + pull / 2) / (1 + pull)
    half = sqrt(pull * widest + pull**2 / 4) / (1 + pull)
    # A rare kind of task can decide the mean by being in the sample or not: leave room for one either way.
    room = min(1 / tasks, _MOST_ROOM)
    low, high = min(centre - half, mean - room), max(centre + half, mean + room)
    return mean, (max(low, 0.0), min(high, 1.0))


def proven_rate(trials: int) -> float:
    """The lowest true pass rate at which a task still passes all of `trials` one time in twenty."""
    return float(0.05 ** (1 / trials))


def difference_with_interval(differences: Sequence[float], least_variance: float) -> tuple[float, Interval]:
    """The mean of per-task differences, with a paired t interval."""
    tasks, mean = len(differences), fmean(differences)
    if tasks == 1:
        return mean, (-1.0, 1.0)
    half = _t_quantile(tasks - 1) * sqrt(max(variance(differences), least_variance) / tasks)
    return mean, (max(mean - half, -1.0), min(mean + half, 1.0))


def rate_difference(pairs: Sequence[Pair]) -> tuple[float, Interval]:
    """The change in mean pass rate. Tasks that agree by luck do not shrink the interval to nothing."""
    noise = fmean(_shuffled(a, b)[1] * (1 / a.trials + 1 / b.trials) ** 2 for a, b in pairs)
    one_flip = 1 / sum(min(a.trials, b.trials) ** 2 for a, b in pairs)
    return difference_with_interval([b.rate - a.rate for a, b in pairs], max(noise, one_flip))


def fell_overall(pairs: Sequence[Pair]) -> bool:
    """Whether the candidate passed these very tasks less than chance explains (Mantel-Haenszel)."""
    moments = [_shuffled(a, b) for a, b in pairs]
    shortfall = fsum(mean for mean, _ in moments) - sum(b.passed for _, b in pairs)
    return shortfall - 0.5 > _Z * sqrt(fsum(spread for _, spread in moments))


def collapsed(pairs: Mapping[str, Pair]) -> list[str]:
    """Tasks that each fell by more than chance explains (Fisher's exact test, Bonferroni-corrected)."""
    return [task for task, (a, b) in pairs.items() if b.rate < a.rate and _fisher(a, b) < TAIL / len(pairs)]


def _shuffled(a: Tally, b: Tally) -> tuple[float, float]:
    """Mean and variance of the candidate's passes, if one task's trials were dealt out at random."""
    passed, trials = a.passed + b.passed, a.trials + b.trials
    spread = a.trials * b.trials * passed * (trials - passed) / (trials**2 * (trials - 1))
    return b.trials * passed / trials, spread


def _fisher(a: Tally, b: Tally) -> float:
    passed = a.passed + b.passed
    every = _log_comb(a.trials + b.trials, passed)
    as_low = range(max(passed - a.trials, 0), b.passed + 1)
    return fsum(exp(_log_comb(b.trials, i) + _log_comb(a.trials, passed - i) - every) for i in as_low)


def _log_comb(n: int, k: int) -> float:
    """Exact integers would take minutes at many thousands of repeats."""
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


@cache
def _t_quantile(freedom: int) -> float:
    import mpmath

    def excess(t: float) -> float:
        both_tails = mpmath.betainc(freedom / 2, 0.5, 0, freedom / (freedom + t * t), regularized=True)
        return float(both_tails) - 2 * TAIL

    # The quantile falls from 12.7 to the normal one, which it approaches as about 2.4 / freedom.
    return float(mpmath.findroot(excess, (_Z, _Z + 11 / freedom), solver="anderson", tol=1e-18))
