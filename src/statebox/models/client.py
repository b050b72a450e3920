"""What every model client does around a request: pace it, retry it, bill it and explain its failure."""

import asyncio
import random
import re
from collections.abc import Sequence
from functools import cached_property
from time import monotonic

from msgspec.structs import replace

from statebox.errors import InputError, TrialError
from statebox.models.address import Address, secrets_of
from statebox.models.chat import Message, ModelLimitError, Usage
from statebox.models.endpoint import Endpoint, Reply, Tokens
from statebox.models.failures import Cause, RequestFailed
from statebox.models.names import routed
from statebox.models.prices import Pricer, pricer_for
from statebox.models.settings import Model
from statebox.models.throttle import Pace, Window
from statebox.redaction import public_url, redact
from statebox.tasks.task import ToolSpec
from statebox.terminal import printable

_TRIES_FOR_A_BLANK = 3
_LONGEST_DELAY = 60.0
_CHARACTERS_PER_TOKEN = 4
_CONTEXT_SIZE = re.compile(r"maximum context length (?:is|of) (\d{1,12})")
_jitter = random.Random()


class Client:
    def __init__(self, model: Model, address: Address, endpoint: Endpoint) -> None:
        self._model = model
        self._endpoint = endpoint
        self._secrets = secrets_of(model, address)
        place = f" at {public_url(address.base_url, self._secrets)}" if address.base_url else ""
        self._label = model.name + place
        self._window = Window()
        self._requests = Pace(model.requests_per_minute) if model.requests_per_minute else None
        self._tokens = Pace(model.tokens_per_minute) if model.tokens_per_minute else None
        self._answers = 0
        self._has_taken_tools = False
        self._hopeless: str | None = None

    async def complete(
        self,
        messages: Sequence[Message],
        usage: Usage,
        tools: tuple[ToolSpec, ...] = (),
        parallel_calls: bool | None = None,
    ) -> Message:
        """As ChatModel says. A model that keeps saying nothing gets an empty message: that is its answer."""
        for _ in range(_TRIES_FOR_A_BLANK):
            reply = await self._persist(messages, usage, tools, parallel_calls)
            if reply.message.calls:
                return replace(reply.message, calls=routed(reply.message.calls, tools, messages))
            if reply.message.content.strip():
                return reply.message
        if reply.cut_short:
            raise ModelLimitError(
                "token_limit", f"{self._model.name} ran out of tokens before it said anything."
            )
        return Message("assistant")

    async def close(self) -> None:
        await self._endpoint.close()

    async def _persist(
        self, messages: Sequence[Message], usage: Usage, tools: tuple[ToolSpec, ...], parallel: bool | None
    ) -> Reply:
        failures, deadline, answers_seen = 0, None, self._answers
        while True:
            estimate = await self._keep_pace(messages, tools)
            round = await self._window.enter(first=failures > 0)
            if round is None:
                raise TrialError(self._told("it keeps turning requests away as too many or too busy"))
            started = monotonic()
            try:
                if self._hopeless:
                    raise InputError(self._hopeless)
                reply = await self._endpoint.send(messages, tools, parallel)
            except RequestFailed as failure:
                if failure.cause is Cause.GARBLED:
                    self._bill(usage, None)
                    return Reply(Message("assistant"), None)
                # While others get answers, being told to wait is no sign of an outage.
                is_queueing = failure.cause is Cause.BUSY and self._answers > answers_seen
                failures, answers_seen = 1 if is_queueing else failures + 1, self._answers
                deadline = deadline or monotonic() + self._model.retry_seconds
                delay = self._delay(failure, failures)
                in_time = monotonic() + delay <= deadline
                if failure.cause is Cause.BUSY:
                    pause = (failure.wait or 0) if in_time else 0
                    self._window.pushed_back(round, pause, self._model.retries)
                if final := self._final_error(failure, failures, in_time, bool(tools)):
                    raise final from None
            else:
                self._answers += 1
                self._has_taken_tools |= bool(tools)
                self._window.succeeded()
                self._bill(usage, reply.tokens)
                if self._tokens and reply.tokens:
                    self._tokens.correct(reply.tokens.input + reply.tokens.output - estimate)
                return reply
            finally:
                usage.seconds += monotonic() - started
                self._window.leave()
            await asyncio.sleep(delay)

    async def _keep_pace(self, messages: Sequence[Message], tools: tuple[ToolSpec, ...]) -> float:
        """Wait for the user's rate limits, and return the tokens that were set aside."""
        if self._requests:
            await self._requests.take(1)
        if not self._tokens:
            return 0
        characters = sum(len(m.content) + sum(len(call.arguments) for call in m.calls) for m in messages)
        characters += sum(len(tool.description) + len(str(tool.parameters)) for tool in tools)
        await self._tokens.take(estimate := characters / _CHARACTERS_PER_TOKEN)
        return estimate

    def _delay(self, failure: RequestFailed, failures: int) -> float:
        if failure.wait is not None:
            return failure.wait
        # Twice as long for a rate limit, so that the default retries outlast a limit per minute.
        doublings = min(failures, 30) - (failure.cause is not Cause.BUSY)
        return min(_LONGEST_DELAY, self._model.retry_delay * 2.0**doublings) * _jitter.uniform(1, 1.25)

    def _final_error(
        self, failure: RequestFailed, failures: int, in_time: bool, with_tools: bool
    ) -> Exception | None:
        """The error to end with, or None to try again."""
        cause, is_spent = failure.cause, failures > self._model.retries or not in_time
        if cause is Cause.CONTEXT:
            if not _leaves_no_room(self._model, str(failure)):
                return ModelLimitError("context_limit", self._told(str(failure)))
            cause, failure.advice = Cause.SETTINGS, "Lower max_tokens: it leaves no room for a prompt."
        is_unproven = cause in (Cause.REJECTED, Cause.UNREACHABLE) and not self._answers
        # A server with tool calls switched off still answers the simulated user, who may speak first.
        refuses_tools = cause is Cause.REJECTED and with_tools and not self._has_taken_tools
        if cause is Cause.SETTINGS or is_unproven or refuses_tools:
            self._hopeless = self._told(str(failure), failure.advice)
            return InputError(self._hopeless)
        if cause in (Cause.REJECTED, Cause.FILTERED):
            return TrialError(self._told(str(failure)))
        if is_spent and not in_time and failure.wait:
            return TrialError(self._told(str(failure), f"It asks for a wait of {failure.wait:.0f} seconds."))
        return TrialError(self._told(str(failure), f"Gave up at attempt {failures}.")) if is_spent else None

    def _told(self, what: str, advice: str = "") -> str:
        words = " ".join(redact(what, self._secrets).split())
        words = words if len(words) <= 600 else f"{words[:600]} [...]"
        return printable(f"{self._label}: {words.rstrip('.')}. {advice}".rstrip())

    @cached_property
    def _pricer(self) -> Pricer | None:
        return pricer_for(self._model)

    def _bill(self, usage: Usage, tokens: Tokens | None) -> None:
        usage.requests += 1
        if tokens is None:
            usage.cost = None
            return
        usage.input_tokens += tokens.input
        usage.cached_tokens += tokens.cached
        usage.output_tokens += tokens.output
        usage.reasoning_tokens += tokens.reasoning
        if usage.cost is not None:
            usage.cost = usage.cost + self._pricer(tokens) if self._pricer else None


def _leaves_no_room(model: Model, complaint: str) -> bool:
    """vLLM and SGLang set the whole of `max_tokens` aside, so that too many would fail every trial."""
    size = _CONTEXT_SIZE.search(complaint)
    most = model.params.get("max_completion_tokens") or model.params.get("max_tokens")
    return size is not None and isinstance(most, int) and most >= int(size[1])
