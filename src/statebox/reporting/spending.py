"""What a run cost in money, tokens and time."""

from collections.abc import Sequence
from math import ceil
from statistics import median

from msgspec import Struct

from statebox.episode.trial import Role, Trial
from statebox.models.chat import total_usage
from statebox.reporting.results import ROLES, Results
from statebox.reporting.scores import Scores
from statebox.runs.rows import total_cost


class RoleUsage(Struct, frozen=True):
    """Input includes cached tokens, and output includes reasoning. None where nothing was recorded."""

    cost: float | None = None
    requests: int | None = None
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None


class Latency(Struct, frozen=True):
    """Seconds from the start of a trial to its verdict."""

    median: float
    p95: float


class Spending(Struct, frozen=True, kw_only=True):
    """US dollars, for all roles together."""

    cost: float | None
    cost_per_trial: float | None = None
    cost_per_success: float | None = None
    cost_per_dependable: float | None = None
    usage: dict[Role, RoleUsage]
    latency: Latency | None = None


def spending_of(results: Results, trials: Sequence[Trial], scores: Scores) -> Spending:
    """What `trials` cost, and what that bought where `scores` can tell."""
    recorded = {role for trial in trials for role in trial.usage}
    roles = [role for role in ROLES if role in recorded or role in results.info.players or role == "agent"]
    usage = {role: _role_usage(results, role, trials) for role in roles}
    cost = total_cost(used.cost for used in usage.values())
    latency = None if results.info.stop_early else _latency(trials)
    if cost is None or scores.pass_rate is None:
        return Spending(cost=cost, usage=usage, latency=latency)
    per_trial = cost / len(trials)
    return Spending(
        cost=cost,
        cost_per_trial=per_trial,
        cost_per_success=per_trial / scores.pass_rate if scores.pass_rate else None,
        cost_per_dependable=cost / scores.dependable if scores.dependable else None,
        usage=usage,
        latency=latency,
    )


def _role_usage(results: Results, role: Role, trials: Sequence[Trial]) -> RoleUsage:
    used = [trial.usage[role] for trial in trials if role in trial.usage]
    player = results.info.players.get(role)
    scripted = player is not None and player.scripted
    total = total_usage(used)
    cost = total.cost
    if not scripted and (results.imported or role == "agent"):
        # An import, or an agent with a client of its own, may have spent what nobody told us of.
        if not (total.requests or total.input_tokens or total.output_tokens or cost):
            return RoleUsage()
        if results.imported and role == "agent" and len(used) < len(trials):
            cost = None
    if not (total.input_tokens or total.output_tokens) and cost != 0:
        return RoleUsage(cost, total.requests or None)
    tokens = total.input_tokens, total.cached_tokens, total.output_tokens, total.reasoning_tokens
    return RoleUsage(cost, total.requests, *tokens)


def _latency(trials: Sequence[Trial]) -> Latency | None:
    seconds = sorted(t.seconds for t in trials if t.seconds is not None and t.verdict != "error")
    return Latency(median(seconds), seconds[ceil(0.95 * len(seconds)) - 1]) if seconds else None
