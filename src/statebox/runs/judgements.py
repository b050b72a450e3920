"""A judge's replies, kept with the trial so that grading it again asks nothing twice."""

import hashlib
from collections.abc import Sequence

from msgspec.structs import replace

from statebox.episode.play import grade_again
from statebox.episode.suite import Suite
from statebox.episode.trial import Trial
from statebox.errors import InputError
from statebox.models.chat import ChatModel, Message, Usage
from statebox.runs.rows import Judgements, PackedTrial, encode, has_error, pack
from statebox.tasks.task import ToolSpec


class RememberingJudge:
    """One trial's judge. A request that `earlier` holds, to the letter, is answered from there."""

    def __init__(self, model: ChatModel | None, earlier: Judgements) -> None:
        self._model = model
        self.earlier = earlier
        self.replies = dict(earlier)

    async def complete(
        self,
        messages: Sequence[Message],
        usage: Usage,
        tools: tuple[ToolSpec, ...] = (),
        parallel_calls: bool | None = None,
    ) -> Message:
        # A schema shapes the form of an answer, and is no part of the question.
        question = [replace(message, answer_schema=None) for message in messages]
        digest = hashlib.sha256(encode(question)).digest()[:16]
        if digest in self.earlier:
            return Message("assistant", self.earlier[digest])
        if self._model is None:
            raise InputError(
                "The run had a judge, and a verdict now needs an answer that it never gave. Give "
                "--judge-model NAME to ask again, or --state-only to leave replies out."
            )
        reply = await self._model.complete(messages, usage, tools, parallel_calls)
        self.replies[digest] = reply.content
        return reply

    async def close(self) -> None:
        """The client is shared, and outlives the trial."""


async def graded_again(
    suite: Suite, trial: Trial, judge: RememberingJudge | None, state_only: bool
) -> PackedTrial:
    graded = await grade_again(suite, suite.tasks[trial.task], trial, judge, state_only)
    return pack_judged(graded, judge)


def pack_judged(trial: Trial, judge: RememberingJudge | None) -> PackedTrial:
    """A reply that led to an error is forgotten, so that the judge is asked again."""
    if judge is None:
        return pack(trial)
    return pack(trial, judge.earlier if has_error(trial) else judge.replies)
