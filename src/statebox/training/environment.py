"""`reset`, `step` and a verdict, for any trainer."""

import asyncio
from collections.abc import Mapping
from typing import Any, Self

from msgspec.structs import replace

from statebox.arguments import StrPath
from statebox.episode.episode import Episode, Limits
from statebox.episode.play import play
from statebox.episode.trial import Trial
from statebox.errors import InputError, did_you_mean
from statebox.grading.verdict import Result
from statebox.models.chat import Message, ModelLimitError
from statebox.models.names import routed
from statebox.models.wire import tools_json
from statebox.runs.cast import ModelChoice
from statebox.training.chat import chat_messages, message_from
from statebox.training.pool import training_suite
from statebox.training.rollout import reward_of
from statebox.training.stage import Backstage, Stage, supporting_cast


class Environment:
    """The tasks of a pool or a suite. Any number of attempts may be live at once, from any threads."""

    def __init__(
        self,
        pool: StrPath,
        *,
        suite: StrPath | None = None,
        user_model: ModelChoice = None,
        judge_model: ModelChoice = None,
        models: StrPath | None = None,
        limits: Limits | None = None,
        state_only: bool = False,
    ) -> None:
        cast = supporting_cast(user_model, judge_model, models, state_only)
        self._backstage = Backstage(Stage(training_suite(pool, suite), cast, limits, state_only))
        self.tasks = list(self._backstage.stage.suite.tasks)

    def reset(self, task: str) -> "Attempt":
        """Start a trial on a fresh copy of the task's database."""
        if task not in self._backstage.stage.suite.tasks:
            raise InputError(f"There is no task {task!r}. {did_you_mean(task, self.tasks)}")
        return Attempt(self._backstage, self._backstage.stage.episode(task))

    def close(self) -> None:
        self._backstage.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()


class Attempt:
    def __init__(self, backstage: Backstage, episode: Episode) -> None:
        self._backstage, self._episode = backstage, episode
        self._agent = _RemoteAgent()
        self.tools = tools_json(episode.task.tools)
        self.trial: Trial | None = backstage.wait_for(self._agent.start(episode))
        """Set once the attempt is done."""

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The conversation so far, as chat templates take it."""
        return chat_messages(self._episode.messages)

    @property
    def done(self) -> bool:
        return self.trial is not None

    @property
    def verdict(self) -> Result | None:
        return self.trial.verdict if self.trial else None

    @property
    def reward(self) -> float | None:
        """1 or 0. None before the end, and for an error, which belongs in no loss and no baseline."""
        return reward_of(self.trial) if self.trial else None

    def step(self, message: str | Mapping[str, Any]) -> list[dict[str, Any]]:
        """Take the agent's text, or its message with `tool_calls`, and return the messages that answer it."""
        said = message_from({"content": message} if isinstance(message, str) else message)
        if said is None:
            raise InputError("A message's `tool_calls` must be a list.")
        seen = len(self.messages) + 1
        self._send(replace(said, calls=routed(said.calls, self._episode.task.tools, self._episode.messages)))
        return self.messages[seen:]

    def truncate(self) -> None:
        """End an attempt whose model ran out of tokens. It fails as `unfinished`."""
        self._send(None)

    def _send(self, message: Message | None) -> None:
        if self.done:
            raise RuntimeError("This attempt is done. Start another with reset().")
        self.trial = self._backstage.wait_for(self._agent.answer(message))


class _RemoteAgent:
    """Hands each turn of `play` to a caller outside it."""

    _playing: asyncio.Task[Trial]

    def __init__(self) -> None:
        self._answers: asyncio.Queue[Message | None] = asyncio.Queue()
        self._has_to_wait = asyncio.Event()

    async def act(self, episode: Episode) -> Message:
        self._has_to_wait.set()
        if (message := await self._answers.get()) is None:
            raise ModelLimitError("token_limit", "The trainer cut the attempt short.")
        return message

    async def start(self, episode: Episode) -> Trial | None:
        self._playing = asyncio.create_task(play(episode, self))
        self._playing.add_done_callback(lambda _: self._has_to_wait.set())
        return await self._next_turn()

    async def answer(self, message: Message | None) -> Trial | None:
        if not self._playing.done():  # It may have run out of time meanwhile.
            self._has_to_wait.clear()
            self._answers.put_nowait(message)
        return await self._next_turn()

    async def _next_turn(self) -> Trial | None:
        await self._has_to_wait.wait()
        return self._playing.result() if self._playing.done() else None
