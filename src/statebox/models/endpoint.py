"""One request to a model, whichever protocol carries it."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from statebox.models.chat import Message
from statebox.tasks.task import ToolSpec


class Tokens(Struct, frozen=True):
    input: int
    """With those read from and written to the cache."""
    output: int
    """With reasoning."""
    cached: int = 0
    cache_written: int = 0
    reasoning: int = 0


class Reply(Struct, frozen=True):
    message: Message
    tokens: Tokens | None
    cut_short: bool = False


class Endpoint(Protocol):
    async def send(
        self, messages: Sequence[Message], tools: tuple[ToolSpec, ...], parallel_calls: bool | None
    ) -> Reply:
        """Make one attempt. Raises RequestFailed."""

    async def close(self) -> None: ...
