"""Agents: a model, or a script that needs none."""

import random
from collections import deque
from collections.abc import Iterable
from typing import Protocol

import msgspec

from statebox.episode.episode import Episode
from statebox.episode.questions import requests_in
from statebox.episode.slips import slipped
from statebox.errors import InputError, did_you_mean
from statebox.models.chat import ChatModel, Message, ToolCall
from statebox.tasks.new_values import with_new_values
from statebox.tasks.task import Call, Say, Step, Task

SCRIPTED_AGENTS = ("reference", "idle", "sloppy")
SLOPPY_SLIP_RATE = 0.25


class Agent(Protocol):
    async def act(self, episode: Episode) -> Message | None:
        """The next message, or None when it has nothing more to do."""


class ModelAgent:
    def __init__(self, model: ChatModel) -> None:
        self._model = model

    async def act(self, episode: Episode) -> Message:
        task = episode.task
        usage = episode.usage["agent"]
        return await self._model.complete(episode.messages, usage, task.tools, task.etiquette.parallel_calls)


class ScriptedAgent:
    """Plays its steps whatever comes back."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._steps = deque(steps)
        self._calls = 0

    async def act(self, episode: Episode) -> Message | None:
        # A statement goes out with the next step, since a user leaves when a turn asks nothing.
        words: list[str] = []
        while self._steps and isinstance(step := self._steps[0], Say):
            self._steps.popleft()
            words.append(step.text)
            if requests_in(step.text) and episode.task.etiquette.user_replies:
                return Message("assistant", "\n".join(words))
        text = "\n".join(words)
        if not self._steps:
            return Message("assistant", text) if words else None
        call = self._steps[0]
        assert isinstance(call, Call)
        if call.by_user and words:
            return Message("assistant", text)
        self._steps.popleft()
        self._calls += 1
        # Text is passed on as it is, since that is how providers and their logs hold arguments.
        arguments = call.arguments
        if not isinstance(arguments, str):
            arguments = _encode(with_new_values(arguments, episode.trace().journal)).decode()
        calls = (ToolCall(f"call_{self._calls}", call.name, arguments),)
        return Message("user" if call.by_user else "assistant", text, calls, aside=call.by_user)


_encode = msgspec.json.Encoder(decimal_format="number").encode


def scripted_agent(name: str, task: Task, seed: int = 0, repeat: int = 1) -> ScriptedAgent:
    if name not in SCRIPTED_AGENTS:
        raise InputError(f"There is no built-in agent {name!r}. {did_you_mean(name, SCRIPTED_AGENTS)}")
    if name == "idle":
        return ScriptedAgent([Say("Done.")])
    if task.reference is None:
        raise InputError(
            f"The {name} agent plays a task's reference, and {task.id} has none. Add one, or use --task."
        )
    steps = list(task.reference)
    if not any(isinstance(step, Say) for step in steps[-1:]):
        steps.append(Say("Done."))
    chance = random.Random(f"{seed}/{task.id}/{repeat}")
    if name == "sloppy" and chance.random() < SLOPPY_SLIP_RATE:
        steps = slipped(steps, task.tools, chance)
    return ScriptedAgent(steps)
