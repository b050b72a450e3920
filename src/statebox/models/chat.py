"""Messages, and what every model client does with them."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct
from msgspec.structs import astuple

from statebox.tasks.task import ToolSpec


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    arguments: str
    """As the model wrote them: JSON, or an attempt at it."""
    opaque: dict[str, Any] | None = None
    """Signatures and the like, which go back to the provider unchanged."""


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    """The visible text, never reasoning."""
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    """In a tool's result, the call that it answers."""
    is_error: bool = False
    aside: bool = False
    """The user's own tool calls and their results, which the agent never sees."""
    opaque: dict[str, Any] | None = None
    """Reasoning and the like, which goes back to its provider unchanged and to nobody else."""
    answer_schema: dict[str, Any] | None = None
    """On a request's last message: the JSON schema that the answer is held to, if the server can do that."""


class Usage(Struct, omit_defaults=True):
    """What one role used in one trial."""

    requests: int = 0
    input_tokens: int = 0
    """Cached tokens included."""
    cached_tokens: int = 0
    output_tokens: int = 0
    """Reasoning tokens included."""
    reasoning_tokens: int = 0
    seconds: float = 0.0
    cost: float | None = 0.0
    """US dollars. None when a price or a token count is unknown."""


def total_usage(parts: Iterable[Usage]) -> Usage:
    """Its cost is unknown if any part's is."""
    columns = zip(*map(astuple, parts), strict=True)
    return Usage(*(None if None in column else sum(column) for column in columns))  # type: ignore[arg-type]


class ModelLimitError(Exception):
    """The model ran out of room. For an agent that is its own failure; for a user or judge, an error."""

    def __init__(self, limit: Literal["token_limit", "context_limit"], message: str) -> None:
        super().__init__(message)
        self.limit = limit


class ChatModel(Protocol):
    async def complete(
        self,
        messages: Sequence[Message],
        usage: Usage,
        tools: tuple[ToolSpec, ...] = (),
        parallel_calls: bool | None = None,
    ) -> Message:
        """The model's next message. Every billed request is added to `usage`, also when this raises.

        Raises ModelLimitError; TrialError when retries are spent; and InputError when the key, model,
        URL or a parameter is wrong, so that no trial could succeed.
        """

    async def close(self) -> None: ...
