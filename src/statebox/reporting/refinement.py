"""What holding an agent's replies to a floor gained, and what it cost."""

from collections.abc import Iterator
from statistics import fmean

from msgspec import Struct

from statebox.models.chat import total_usage
from statebox.reporting.layout import Line
from statebox.reporting.results import Results
from statebox.reporting.words import count, dollars


class Refined(Struct, frozen=True, kw_only=True):
    """Scores are the loop's own. The run's verdicts are the independent check."""

    condition: str
    floor: float
    replies: int
    drafts_below_floor: int
    below_floor: int
    false_claims_in_drafts: int
    false_claims: int
    draft_score: float
    score: float
    iterations: float
    requests: int
    tokens: int | None
    cost: float | None
    """Of scoring and rewriting alone."""


def refined_of(results: Results) -> Refined | None:
    """None for a run without --refine, or without a reply."""
    settings = results.info.settings.get("refine")
    replies = [reply for trial in results.trials for reply in trial.refinements]
    if not (settings and replies):
        return None
    drafts = [reply.attempts[0] for reply in replies]
    usage = total_usage(
        used for t in results.trials for role, used in t.usage.items() if role in ("evaluator", "rewriter")
    )
    return Refined(
        condition=settings["condition"],
        floor=settings["floor"],
        replies=len(replies),
        drafts_below_floor=sum(draft.false_claim or draft.score < settings["floor"] for draft in drafts),
        below_floor=sum(reply.below_floor for reply in replies),
        false_claims_in_drafts=sum(draft.false_claim for draft in drafts),
        false_claims=sum(reply.false_claim for reply in replies),
        draft_score=fmean(draft.score for draft in drafts),
        score=fmean(reply.score for reply in replies),
        iterations=fmean(reply.iterations for reply in replies),
        requests=usage.requests,
        tokens=usage.input_tokens + usage.output_tokens or None,
        cost=usage.cost,
    )


def refined_lines(refined: Refined | None) -> Iterator[Line]:
    if refined is None:
        return
    yield Line(
        f"Condition {refined.condition}, floor {refined.floor:g}. Replies below it: "
        f"{refined.drafts_below_floor:,} of {refined.replies:,} as drafted, {refined.below_floor:,} as sent.",
        "warn" if refined.below_floor else "plain",
    )
    yield Line(
        f"By the loop's own scores, the mean went from {refined.draft_score:.1f} to {refined.score:.1f}, and "
        f"false claims from {refined.false_claims_in_drafts:,} to {refined.false_claims:,}."
    )
    spent = [count(refined.requests, "request")]
    spent += [count(refined.tokens, "token")] if refined.tokens else []
    spent += ["cost unknown" if refined.cost is None else dollars(refined.cost)]
    yield Line(f"It took {refined.iterations:.2f} attempts a reply, and added {', '.join(spent)}.")
