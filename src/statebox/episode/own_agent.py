"""Plays a trial with an agent that runs its own loop: a function from a Turn to the reply."""

import asyncio
import inspect
import secrets
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from copy import deepcopy
from functools import cache
from math import isfinite
from typing import Any

from msgspec.structs import replace

from statebox.episode.crashes import blame, described
from statebox.episode.episode import Episode
from statebox.episode.relay import Move, Relay
from statebox.episode.trial import Trial
from statebox.episode.turn import LINES, AgentFunction, Answer, TrialOver, Turn
from statebox.errors import InputError
from statebox.extras import require_extra
from statebox.models.chat import Message, Usage
from statebox.models.endpoint import Tokens
from statebox.models.names import legal_name
from statebox.models.prices import Pricer, pricer_for
from statebox.models.settings import Model
from statebox.models.wire import messages_json, well_formed
from statebox.tasks.task import ToolSpec

_SECONDS_TO_UNWIND = 2.0


class OwnAgent(Relay):
    def __init__(self, episode: Episode, function: AgentFunction) -> None:
        super().__init__(episode)
        self._function = function
        self._key = secrets.token_hex()
        self._memory: dict[str, Any] = {}
        self._loop, self._thread = asyncio.get_running_loop(), threading.current_thread()
        self._turn: asyncio.Task[None] | None = None
        self._is_answering = False
        self._crash: str | None = None
        self._lock = threading.Lock()
        self._usage = Usage()
        self._is_unreported = False
        self._url: str | None = None
        self._endpoint = ExitStack()
        self._in_thread: Future[Any] | None = None

    async def play(self) -> Trial:
        LINES[self._key] = self
        try:
            trial = await super().play()
        finally:
            await self._stop_turn()
        findings = tuple(
            replace(f, message=f"{f.message}: {self._crash}") if self._crash and f.kind == "unfinished" else f
            for f in trial.findings
        )
        usage = replace(self._usage, cost=None if self._is_unreported else self._usage.cost)
        return replace(trial, findings=findings, usage={"agent": usage, **trial.usage})

    async def act(self, episode: Episode) -> Message | None:
        if not self._is_answering:
            self._is_answering = True
            if self._is_unreported:
                self._usage.cost = None
            self._is_unreported = True
            self._turn = asyncio.create_task(self._take_turn(self._handed()))
        message = await super().act(episode)
        self._is_answering = bool(message and message.calls)
        return message

    def _handed(self) -> Turn:
        messages = self.episode.messages
        return Turn(
            "\n\n".join(message.content for message in messages if message.role == "system"),
            messages_json([message for message in messages if message.role != "system"], ()),
            [
                ToolSpec(legal_name(t.name), t.description, deepcopy(t.parameters))
                for t in self.episode.task.tools
            ],
            self._memory,
            self._key,
        )

    async def _take_turn(self, turn: Turn) -> None:
        move: Move
        try:
            if inspect.iscoroutinefunction(self._function):
                reply = self._function(turn)
            else:
                self._in_thread = _in_a_thread(self._function, turn)
                reply = await asyncio.wrap_future(self._in_thread)
            reply = await reply if inspect.isawaitable(reply) else reply
            if not isinstance(reply, str | None):
                raise InputError(f"The agent must return its reply as text, not a {type(reply).__name__}.")
            move = Message("assistant", well_formed(reply or ""))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # An agent that exits, or cancels itself, has crashed too.
            if self.is_over:
                return
            move, self._crash = blame(error), described(error)
        await self.send(move)

    async def _stop_turn(self) -> None:
        """An agent that was cut off gets a moment to clean up, and to report what it used."""
        try:
            unwinding: list[asyncio.Future[Any]] = []
            if self._turn and not self._turn.done():
                self._turn.cancel()
                unwinding.append(self._turn)
            if self._in_thread and not self._in_thread.done():
                unwinding.append(asyncio.wrap_future(self._in_thread))
                unwinding[-1].add_done_callback(lambda ended: ended.cancelled() or ended.exception())
            if unwinding:
                await asyncio.wait(unwinding, timeout=_SECONDS_TO_UNWIND)
        finally:
            del LINES[self._key]
            self._endpoint.close()

    def call(self, name: str, arguments: Mapping[str, Any] | str, blocking: bool) -> Future[Answer]:
        if blocking and threading.current_thread() is self._thread:
            raise InputError("In an async agent, write `await turn.acall(...)` in place of `turn.call(...)`.")
        if self.is_over:
            raise TrialOver
        message = Message("assistant", calls=(self.tool_call(name, arguments),))
        return asyncio.run_coroutine_threadsafe(self._answer_to(message), self._loop)

    async def _answer_to(self, message: Message) -> Answer:
        results = await self.send(message)
        if self.is_over:
            raise TrialOver
        answer = Answer(results[0].content)
        answer.is_error = results[0].is_error
        return answer

    def count(self, tokens: tuple[int, int, int], model: str | None, cost: float | None) -> None:
        if not (
            all(isinstance(n, int) and n >= 0 for n in tokens)
            and tokens[2] <= tokens[0]
            and (cost is None or (isinstance(cost, int | float) and isfinite(cost) and cost >= 0))
        ):
            raise InputError(
                f"The agent reported tokens {tokens} (input, output, cached) and cost {cost!r}. "
                "Each must be a number of 0 or more, and input includes cached."
            )
        if cost is None and model and any(tokens) and (pricer := _pricer(model)):
            cost = pricer(Tokens(*tokens))
        with self._lock:
            usage, self._is_unreported = self._usage, False
            usage.requests += 1
            usage.input_tokens += tokens[0]
            usage.output_tokens += tokens[1]
            usage.cached_tokens += tokens[2]
            usage.cost = None if usage.cost is None or cost is None else usage.cost + cost

    def mcp_url(self) -> str:
        with self._lock:
            if self._url is None:
                require_extra("mcp", "An agent that reaches its tools over MCP")
                from statebox.episode.loopback import offered_on_loopback

                self._url = self._endpoint.enter_context(offered_on_loopback(self._handed()))
            return self._url


@cache
def _pricer(model: str) -> Pricer | None:
    return pricer_for(Model(model))


def _in_a_thread(function: AgentFunction, turn: Turn) -> Future[Any]:
    """A new thread, so that no thread-local state passes between trials; a daemon, in case it hangs."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(turn))
        except StopIteration as error:  # An asyncio future would refuse it, and never finish.
            future.set_exception(RuntimeError(repr(error)).with_traceback(error.__traceback__))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, name="statebox-agent", daemon=True).start()
    return future
