"""Tool names and call ids that every provider accepts."""

import re
from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import count

from msgspec.structs import replace

from statebox.models.chat import Message, ToolCall
from statebox.tasks.task import ToolSpec

_LEGAL = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


@lru_cache(maxsize=4096)
def legal_name(name: str) -> str:
    """The name itself where it is legal. Else a digest keeps it apart from names that look alike."""
    if _LEGAL.fullmatch(name):
        return name
    stem = re.sub(r"^[0-9-]|[^A-Za-z0-9_-]", "_", name)[:55]
    return f"{stem}_{sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def routed(
    calls: Sequence[ToolCall], tools: tuple[ToolSpec, ...], history: Sequence[Message]
) -> tuple[ToolCall, ...]:
    """The calls under their tools' own names, each with an id that no other call has."""
    taken = {call.id for message in history for call in message.calls}
    result = []
    for call in calls:
        if not call.id or call.id in taken:
            # Nine letters and digits, which is all that Mistral accepts.
            spare = (f"call{number:05}" for number in count(len(taken) + 1))
            call = replace(call, id=next(id for id in spare if id not in taken))
        if call.name[-9:-8] == "_":
            own = next((tool.name for tool in tools if legal_name(tool.name) == call.name), call.name)
            call = replace(call, name=own)
        taken.add(call.id)
        result.append(call)
    return tuple(result)
