"""One score for one reply. A score that cannot be read is asked for again, and is never made up."""

import re
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from statebox.episode.refinement import Attempt
from statebox.errors import TrialError
from statebox.grading.judge import leading_json
from statebox.grading.values import shown
from statebox.models.chat import ChatModel, ModelLimitError, Usage
from statebox.rewriting.journey import HIGHEST, LOWEST, Stage
from statebox.rewriting.prompts import Record, sees_journal, to_score

TRIES = 3
_BARE_SCORE = re.compile(rf"(?:score:? *)?(\d{{1,2}}(?:\.\d+)?)(?: ?/ ?{HIGHEST})?\.?", re.IGNORECASE)
_REMINDER = (
    f"\n\nYour last answer was unusable. Give only the JSON object, with a score of {LOWEST} to {HIGHEST}."
)


class _Answer(Struct):
    score: float
    borne_out: bool | None = None
    feedback: Any = None


class Scorer(Struct, frozen=True):
    model: ChatModel
    harsh: bool = False
    gives_feedback: bool = False

    async def score(self, stage: Stage, record: Record, reply: str, usage: Usage) -> Attempt:
        """One call scores the reply and checks its claims. Raises TrialError after TRIES unusable answers."""
        orders, quoted = to_score(stage, record, reply, self.harsh, self.gives_feedback)
        checks_claims = sees_journal(record)
        request = [orders, quoted]
        for _ in range(TRIES):
            try:
                said = (await self.model.complete(request, usage)).content.strip()
            except ModelLimitError as error:
                raise TrialError(f"The reply could not be scored: {error}") from None
            answer = _read(said)
            if answer and not (checks_claims and answer.borne_out is None):
                feedback = str(answer.feedback or "").strip() if self.gives_feedback else ""
                return Attempt(reply, answer.score, feedback, checks_claims and not answer.borne_out)
            # At temperature 0 the same request would get the same answer.
            request = [replace(orders, content=orders.content + _REMINDER), quoted]
        wanted = f"score from {LOWEST} to {HIGHEST}" + (" with a check of claims" if checks_claims else "")
        raise TrialError(f"No {wanted} in {TRIES} tries. The last answer: {shown(said, 200)}")


def _read(said: str) -> _Answer | None:
    """A score counts only at the very start: a later one may be the customer's, quoted by the scorer."""
    if bare := _BARE_SCORE.fullmatch(said):
        found: Any = {"score": bare[1]}
    else:
        # Feedback that a token limit cut off is closed. A number that was cut off stays unreadable.
        found = leading_json(said) or leading_json(said.rstrip("\\") + '"}')
        found = found or (leading_json(said + "}") if said.endswith('"') else None)
    try:
        answer = msgspec.convert(found, _Answer, strict=False)
    except msgspec.ValidationError:
        return None
    return answer if LOWEST <= answer.score <= HIGHEST else None
