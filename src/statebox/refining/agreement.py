"""How far two judges agree on the same replies under the same rubric."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean, pvariance

from msgspec import Struct


class Agreement(Struct, frozen=True, kw_only=True):
    judges: tuple[str, str]
    replies: int
    score_kappa: float | None
    """Cohen's kappa on the scores, with quadratic weights."""
    floor_kappa: float | None
    """Cohen's kappa on whether a reply clears the floor."""
    same_side: float
    """The share of replies that both put on the same side of the floor."""
    mean_difference: float
    """The second judge's mean score less the first's."""


def agreements(judges: Sequence[str], scores: Sequence[Sequence[float]], floor: float) -> Iterator[Agreement]:
    """For each pair of judges. `scores` holds a row for each reply, with a score from each judge."""
    if not scores:
        return
    for (a, first), (b, second) in combinations(zip(judges, zip(*scores, strict=True), strict=True), 2):
        sides = [[float(score >= floor) for score in column] for column in (first, second)]
        yield Agreement(
            judges=(a, b),
            replies=len(scores),
            score_kappa=kappa(first, second),
            floor_kappa=kappa(*sides),
            same_side=fmean(x == y for x, y in zip(*sides, strict=True)),
            mean_difference=fmean(second) - fmean(first),
        )


def kappa(first: Sequence[float], second: Sequence[float]) -> float | None:
    """One less the squared disagreement over what chance would give. On two values, this is plain kappa.

    None where both gave one and the same value throughout, since chance then explains everything.
    """
    if len({*first, *second}) == 1:
        return None
    by_chance = pvariance(first) + pvariance(second) + (fmean(first) - fmean(second)) ** 2
    return 1 - fmean((x - y) ** 2 for x, y in zip(first, second, strict=True)) / by_chance
