"""The saved conversation that a task starts from, kept in the `.meta.yaml` file beside its test."""

import json
from typing import Any, Literal

from msgspec import Struct, field

from statebox.errors import InputError, did_you_mean
from statebox.models.chat import Message, ToolCall
from statebox.suites.thinkingbox.dataset import Entry
from statebox.suites.thinkingbox.files import HistoryRange, read, shaped


class _Saved(Struct):
    """Any of ThinkingBox's four kinds of message. Their fields tell them apart."""

    message_id: str | None = None
    role: Literal["system", "user", "assistant"] | None = None
    content: str | None = None
    name: str | None = None
    arguments: dict[str, Any] | None = None
    id: str | None = None
    tool_calls: "list[_Saved] | None" = None
    metadata: dict[str, Any] = {}


class _MetaFile(Struct):
    history: dict[str, Any] | None = field(default=None, name="$history")


class History(Struct):
    messages: list[Message] = []
    calls: list[ToolCall] = []
    """Those that went through, and so are part of the starting state."""
    direct: set[int] = set()
    """The places of messages that a tool said in the agent's name."""


def saved_history(entry: Entry) -> History:
    history = History()
    unanswered: list[str] = []
    for number, saved in enumerate(_chosen(entry) if entry.settings.history else ()):
        if saved.tool_calls is not None or saved.arguments is not None:
            made = saved.tool_calls or [saved]
            calls = [
                ToolCall(
                    call.id or f"saved_{number}_{place}", call.name or "", json.dumps(call.arguments or {})
                )
                for place, call in enumerate(made)
            ]
            history.messages.append(Message("assistant", calls=tuple(calls)))
            history.calls += [
                c for c, source in zip(calls, made, strict=True) if not source.metadata.get("error")
            ]
            unanswered = [call.id for call in calls]
        elif saved.content is None or (saved.role is None and not unanswered):
            raise InputError(
                f"{entry.place}: message {number + 1} of the history is no text, call or call's result."
            )
        elif saved.role is None:
            call_id = unanswered.pop(unanswered.index(saved.id) if saved.id in unanswered else 0)
            history.messages.append(Message("tool", saved.content, call_id=call_id))
        elif saved.metadata.get("tag") != "think":
            if saved.metadata.get("tag") == "direct":
                history.direct.add(len(history.messages))
            history.messages.append(Message(saved.role, saved.content))
    return history


def _chosen(entry: Entry) -> list[_Saved]:
    wanted = entry.settings.history
    if not isinstance(wanted, HistoryRange):
        parts = str(wanted).rsplit(":", 2)
        if len(parts) != 3:
            raise InputError(f"{entry.place}: write the history as key:start:end, not {wanted!r}.")
        wanted = HistoryRange(parts[0], int(parts[1]) if parts[1].isdecimal() else parts[1], parts[2])
    path = entry.file.with_suffix("").with_suffix(".meta.yaml")
    groups = read(path, _MetaFile).history or {}
    if wanted.key not in groups:
        raise InputError(
            f"{entry.place}: {path} has no history {wanted.key!r}. {did_you_mean(wanted.key, groups)}"
        )
    messages = shaped(groups[wanted.key], list[_Saved], f"{path}, {wanted.key}")
    ids = [message.message_id for message in messages]

    def place_of(id: str) -> int:
        if id not in ids:
            hint = did_you_mean(id, filter(None, ids))
            raise InputError(f"{entry.place}: the history {wanted.key!r} has no message_id {id!r}. {hint}")
        return ids.index(id)

    start = wanted.start if isinstance(wanted.start, int) else place_of(wanted.start)
    end = place_of(wanted.end) if wanted.end else len(messages)
    if not 0 <= start <= end:
        raise InputError(f"{entry.place}: the history {wanted.key!r} would end before it starts.")
    return messages[start:end]
