"""The one loop. The four conditions are settings of it."""

from collections.abc import MutableMapping, Sequence

from msgspec import Struct

from statebox.episode.refinement import Attempt, Refinement
from statebox.episode.trial import Role
from statebox.errors import InputError, TrialError, did_you_mean
from statebox.models.chat import ChatModel, Message, ModelLimitError, Usage, total_usage
from statebox.rewriting.journey import Journey, Stage
from statebox.rewriting.prompts import Record, to_rewrite, to_write
from statebox.rewriting.scoring import Scorer


class Condition(Struct, frozen=True):
    rewrites: bool = True
    harsh: bool = False
    gives_feedback: bool = False
    second_model: bool = False


CONDITIONS = {
    "baseline": Condition(rewrites=False),
    "threshold": Condition(),
    "critical": Condition(harsh=True, gives_feedback=True),
    "external": Condition(gives_feedback=True, second_model=True),
}

Bill = MutableMapping[Role, Usage]


def condition_named(name: str) -> str:
    if (known := name.strip().lower()) not in CONDITIONS:
        raise InputError(f"There is no condition {name!r}. {did_you_mean(name, CONDITIONS)}")
    return known


class Loop:
    """It offers no tool and runs none, so it can change only words."""

    def __init__(
        self, journey: Journey, condition: str, writer: ChatModel, evaluator: ChatModel | None = None
    ) -> None:
        settings = CONDITIONS[condition]
        scorer = evaluator if settings.second_model else writer
        assert scorer is not None
        self.journey = journey
        self._writer = writer
        self._scorer = Scorer(scorer, settings.harsh, settings.gives_feedback)
        self._limit = journey.max_iterations if settings.rewrites else 1

    async def refine(self, stage: Stage, record: Record, draft: str | None, bill: Bill) -> Refinement:
        """The best of up to the limit of attempts, the first being `draft` if there is one.

        What it uses is added to `bill`, also when it raises TrialError.
        """
        used: dict[Role, Usage] = {"agent": Usage(), "evaluator": Usage(), "rewriter": Usage()}
        try:
            text = await self._write(to_write(stage, record), used["agent"]) if draft is None else draft
            attempts = [await self._scorer.score(stage, record, text, used["evaluator"])]
            while not self._clears(attempts[-1]) and len(attempts) < self._limit:
                request = to_rewrite(stage, record, attempts[-1], self.journey.floor)
                text = await self._write(request, used["rewriter"])
                attempts.append(await self._scorer.score(stage, record, text, used["evaluator"]))
        finally:
            for role, usage in used.items():
                if usage.requests:
                    bill[role] = total_usage([bill.get(role, Usage()), usage])
        best = max(attempts, key=lambda attempt: (not attempt.false_claim, attempt.score))
        return Refinement(
            stage=stage.name,
            text=best.text,
            score=best.score,
            below_floor=not self._clears(best),
            false_claim=best.false_claim,
            attempts=tuple(attempts),
            usage=total_usage(used.values()),
        )

    def _clears(self, attempt: Attempt) -> bool:
        return attempt.score >= self.journey.floor and not attempt.false_claim

    async def _write(self, request: Sequence[Message], usage: Usage) -> str:
        try:
            text = (await self._writer.complete(request, usage)).content.strip()
        except ModelLimitError as error:
            raise TrialError(f"The reply could not be written: {error}") from None
        if not text:
            raise TrialError("The model was asked for a reply and wrote no text.")
        return text
