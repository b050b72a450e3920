"""Ollama drops the oldest messages when its context is full, and its answer does not say so.

Its `prompt_tokens` count what it kept, cached or not. So a request is sent again with a few words added to
the user's first message: if the count stays the same, the model never saw that message.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from statebox.models import wire
from statebox.models.failures import Cause, RequestFailed

FINGERPRINT = "fp_ollama"
_ADDED = "One two three four. "
_AMPLE_TOKENS = 30_000
"""A conversation that outgrows this much has met the model's limit, as on any server, and no bad default."""


class ContextWatch:
    """Tries only a request that is larger than all that are known to fit, so that a long run tries few."""

    def __init__(self, tokens_of: Callable[[bytes], Awaitable[int | None]]) -> None:
        self._tokens_of = tokens_of
        self._most_bytes = self._most_tokens = 0

    async def require_whole(self, request: bytes, tokens: int) -> None:
        if len(request) <= self._most_bytes and tokens <= self._most_tokens:
            return
        body: dict[str, Any] = wire.decode(request) | {"max_tokens": 1}
        said = [message for message in body["messages"] if message["role"] == "user"]
        if not said:
            return
        said[0]["content"] = _ADDED + said[0]["content"]
        again = await self._tokens_of(wire.encode(body))
        if again == tokens:
            raise RequestFailed(
                Cause.CONTEXT if tokens >= _AMPLE_TOKENS else Cause.SETTINGS,
                f"Ollama's context is full, and it kept only {tokens:,} tokens of the conversation",
                advice="Start it with OLLAMA_CONTEXT_LENGTH=32768 or more, then repeat the command.",
            )
        if again and again > tokens:
            self._most_bytes = max(self._most_bytes, len(request))
            self._most_tokens = max(self._most_tokens, tokens)
