"""Lets someone who cannot be asked for a message, such as a client or an agent's own loop, play the agent."""

import asyncio
from collections.abc import Mapping
from itertools import count
from typing import Any

import msgspec

from statebox.episode.episode import Episode
from statebox.episode.play import play
from statebox.episode.trial import Trial
from statebox.errors import TrialError
from statebox.grading.trace import Stop
from statebox.models.chat import Message, ToolCall
from statebox.models.names import legal_name

Move = Message | Stop | Exception | None
"""A message; a reason to stop; a fault that is not the agent's; or None, to wait until it is time to act."""

_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


class Relay:
    """An agent that passes on the moves that it is sent, one at a time and in their order."""

    def __init__(self, episode: Episode, idle_seconds: float | None = None) -> None:
        self.episode = episode
        self.is_over = False
        self.abandoned: str | None = None
        """Set when the trial ended because no move came in time."""
        self._idle_seconds = idle_seconds
        self._moves: asyncio.Queue[tuple[Move, asyncio.Future[list[Message]]]] = asyncio.Queue()
        self._answer: asyncio.Future[list[Message]] | None = None
        self._seen = 0
        self._numbers = count(1)

    async def play(self) -> Trial:
        try:
            return await play(self.episode, self)
        finally:
            self.is_over = True
            self._settle()
            while not self._moves.empty():
                if not (unplayed := self._moves.get_nowait()[1]).done():
                    unplayed.set_result([])

    async def send(self, move: Move) -> list[Message]:
        """What the agent gets back. Where the move ends the trial, this waits until `is_over`."""
        if self.is_over:
            return []
        answer = asyncio.get_running_loop().create_future()
        self._moves.put_nowait((move, answer))
        messages: list[Message] = await answer
        return messages

    def tool_call(self, name: str, arguments: Mapping[str, Any] | str, id: str | None = None) -> ToolCall:
        """Text is passed on as it is. A tool also answers to the name under which models are shown it."""
        names = [tool.name for tool in self.episode.task.tools]
        if name not in names:
            name = next((known for known in names if legal_name(known) == name), name)
        text = arguments if isinstance(arguments, str) else _encode(arguments).decode()
        return ToolCall(id or f"relayed_{next(self._numbers)}", name, text)

    async def act(self, episode: Episode) -> Message | None:
        move: Move = None
        while move is None:
            self._settle()
            try:
                async with asyncio.timeout(self._idle_seconds):
                    move, self._answer = await self._moves.get()
            except TimeoutError:
                self.abandoned = f"The episode expired after {self._idle_seconds:g} s with no action."
                raise TrialError(self.abandoned) from None
            self._seen = len(episode.messages) + 1
        if isinstance(move, Exception):
            raise move
        if isinstance(move, str):
            episode.end(move)
            return None
        return move

    def _settle(self) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(self.episode.messages[self._seen :])
