"""What your own agent is handed each time that the customer has spoken."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Protocol

from statebox.tasks.task import ToolSpec

Arguments = Mapping[str, Any] | str | None


class TrialOver(BaseException):
    """The trial has ended. It is no Exception, so that no framework feeds it to a model and goes on."""


class Answer(str):
    """A tool's result, as the text to show the model."""

    is_error = False


class Line(Protocol):
    def call(self, name: str, arguments: Mapping[str, Any] | str, blocking: bool) -> Future[Answer]: ...

    def count(self, tokens: tuple[int, int, int], model: str | None, cost: float | None) -> None: ...

    def mcp_url(self) -> str: ...


LINES: dict[str, Line] = {}
"""A Turn holds only a key to its trial, so that nothing private hangs from it for a tracer to collect."""


@dataclass
class Turn:
    system: str
    """The policy."""
    messages: list[dict[str, Any]]
    """The conversation so far as OpenAI chat messages, with earlier tool calls and without the policy."""
    tools: list[ToolSpec]
    memory: dict[str, Any]
    """Yours. It starts empty in each trial and lasts from turn to turn."""
    _key: str = field(repr=False)

    def call(self, name: str, arguments: Arguments = None) -> Answer:
        """Run a tool. Arguments are a dict or JSON text. A refusal is an answer too, never an exception."""
        return self._line().call(name, arguments or {}, blocking=True).result()

    async def acall(self, name: str, arguments: Arguments = None) -> Answer:
        """`call` for async code, on any event loop."""
        return await asyncio.wrap_future(self._line().call(name, arguments or {}, blocking=False))

    def report_usage(
        self,
        input_tokens: int = 0,
        output_tokens: int = 0,
        cached_tokens: int = 0,
        *,
        model: str | None = None,
        cost: float | None = None,
    ) -> None:
        """Count one model request. It costs `cost` US dollars, else `model`'s list price, else unknown."""
        self._line().count((input_tokens, output_tokens, cached_tokens), model, cost)

    @property
    def mcp_url(self) -> str:
        """This trial's tools over MCP, on loopback, until the trial ends."""
        return self._line().mcp_url()

    def _line(self) -> Line:
        if (line := LINES.get(self._key)) is None:
            raise TrialOver
        return line


AgentFunction = Callable[[Turn], Any]
"""Plain or async. It returns its reply to the customer."""
