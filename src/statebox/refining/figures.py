"""The figures of a set of replies. A complaint is the unit: its stages and repeats are not independent."""

from collections.abc import Callable, Sequence
from statistics import fmean

from msgspec import Struct

from statebox.episode.refinement import Refinement
from statebox.models.chat import total_usage
from statebox.reporting.estimates import Interval, difference_with_interval, mean_with_interval


class Estimate(Struct, frozen=True):
    value: float
    interval: Interval | None
    """95%. None where one complaint is all there is to go by."""


class Figures(Struct, frozen=True, kw_only=True):
    """docs/refine.md defines each figure."""

    replies: int = 0
    accepted: int = 0
    success_rate: Estimate | None = None
    own_success_rate: Estimate | None = None
    mean_score: float | None = None
    iterations: Estimate | None = None
    requests: int = 0
    tokens: int | None = None
    cost: float | None = None
    tokens_per_accepted: Estimate | None = None
    cost_per_accepted: Estimate | None = None


def deciding_score(reply: Refinement) -> float:
    """The common judge's, where there is one."""
    return reply.judged[0] if reply.judged else reply.score


def figures_of(by_complaint: Sequence[Sequence[Refinement]], floor: float, most_iterations: int) -> Figures:
    if not by_complaint:
        return Figures()
    replies = [reply for group in by_complaint for reply in group]

    def means(measure: Callable[[Refinement], float]) -> list[float]:
        return [fmean(map(measure, group)) for group in by_complaint]

    usage = total_usage(reply.usage for reply in replies)
    counted = all(reply.usage.input_tokens for reply in replies)
    success = _between(means(lambda reply: deciding_score(reply) >= floor), 0, 1)
    tokens = means(lambda reply: reply.usage.input_tokens + reply.usage.output_tokens)
    costs = means(lambda reply: reply.usage.cost or 0.0)
    return Figures(
        replies=len(replies),
        accepted=sum(deciding_score(reply) >= floor for reply in replies),
        success_rate=success,
        own_success_rate=_between(means(lambda reply: not reply.below_floor), 0, 1),
        mean_score=fmean(means(deciding_score)),
        iterations=_between(means(lambda reply: reply.iterations), 1, most_iterations),
        requests=usage.requests,
        tokens=usage.input_tokens + usage.output_tokens if counted else None,
        cost=usage.cost,
        tokens_per_accepted=_per_accepted(tokens, success) if counted else None,
        cost_per_accepted=None if usage.cost is None else _per_accepted(costs, success),
    )


def _between(values: Sequence[float], least: float, most: float) -> Estimate:
    """The mean of values that have bounds."""
    if most == least:
        return Estimate(least, (least, least))
    shares = [(value - least) / (most - least) for value in values]
    _, (low, high) = mean_with_interval(shares, [1] * len(shares))
    return Estimate(fmean(values), (least + low * (most - least), least + high * (most - least)))


def _per_accepted(per_reply: Sequence[float], success: Estimate) -> Estimate | None:
    """The interval sets the ends of a t interval for the spending against those of the success rate."""
    if not success.value:
        return None
    value, scale = fmean(per_reply) / success.value, max(per_reply)
    if not scale:
        return Estimate(0.0, (0.0, 0.0))
    if len(per_reply) == 1 or not (success.interval and success.interval[0]):
        return Estimate(value, None)
    _, (low, high) = difference_with_interval([spent / scale for spent in per_reply], 0.0)
    worst, best = success.interval
    return Estimate(value, (max(low * scale, min(per_reply)) / best, high * scale / worst))
