"""What happened in a trial: all that grading reads."""

from typing import Literal

from msgspec import Struct

from statebox.models.chat import Message
from statebox.state.change import Change

Stop = Literal[
    "agent_done",
    "user_left",
    "step_limit",
    "turn_limit",
    "token_limit",
    "context_limit",
    "agent_crashed",
    "time_limit",
    "error",
]
CallStatus = Literal["ok", "empty", "error", "crash"]


class CallRecord(Struct, frozen=True, omit_defaults=True):
    """One tool call in brief. Call number n is the n-th record, and the n-th message of role `tool`."""

    name: str
    status: CallStatus = "ok"
    """`empty` found nothing, `error` was refused, and `crash` raised what the tool did not mean to."""
    changes: int = 0
    by_user: bool = False
    fault: str | None = None
    """The kind of fault that was injected into it."""


class Trace(Struct, frozen=True):
    messages: list[Message]
    calls: list[CallRecord]
    journal: list[Change]
    stop: Stop

    def said(self) -> list[str]:
        """All that the agent told the user."""
        return [m.content for m in self.messages if m.role == "assistant" and m.content.strip()]
