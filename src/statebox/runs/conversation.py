"""Reading tool calls out of a conversation."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from statebox.models.chat import Message, ToolCall


def answered_calls(messages: Iterable[Message]) -> Iterator[tuple[ToolCall, Message]]:
    """Each tool result with its call. Some logs give every call the same id, or none: order then decides."""
    waiting: list[ToolCall] = []
    for message in messages:
        if message.role != "tool":
            waiting = list(message.calls) or waiting
            continue
        place = next((i for i, call in enumerate(waiting) if call.id == message.call_id), 0)
        yield waiting.pop(place) if waiting else ToolCall(message.call_id or "", "unknown", "{}"), message


def arguments_of(call: ToolCall) -> Any:
    """As an object or, where the model wrote none, as its text."""
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := msgspec.json.decode(call.arguments), dict):
            return arguments
    return call.arguments
