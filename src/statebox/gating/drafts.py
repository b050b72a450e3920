"""A draft, as it is stored and as callers see it."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from statebox.state.change import Change
from statebox.tasks.effects import Effect

Status = Literal[
    "open", "allowed", "held", "refused", "committed", "stale", "rejected", "discarded", "expired"
]
WAITING: tuple[Status, ...] = ("open", "allowed", "held")
Origin = tuple[int, str, str, int]
"""Where a key was generated: the call, the table, the column, and which of the call's new rows there."""


class Carried(Struct, frozen=True):
    """An argument that equals a key which an earlier call generated."""

    path: tuple[str | int, ...]
    origins: tuple[Origin, ...]
    is_certain: bool
    """Otherwise it may be a coincidence, such as an amount of 7 after ticket 7."""


class Step(Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: dict[str, Any]
    result: str
    """What the agent was told."""
    carried: tuple[Carried, ...] = ()
    played: dict[str, Any] | None = None
    """The arguments of the latest run, where generated keys had moved."""
    request: str | None = None
    """The call's idempotency key."""


class Delivery(Struct, frozen=True):
    effect: Effect
    state: Literal["waiting", "started", "done", "failed"] = "waiting"
    error: str | None = None


class Draft(Struct, frozen=True, kw_only=True):
    """`str()` tells the agent truthfully where it stands."""

    id: str
    status: Status
    by: str
    created: datetime
    expires: datetime
    reasons: tuple[str, ...] = ()
    calls: tuple[Step, ...] = ()
    changes: list[Change] = []
    """What the calls would do, or did once the draft is committed."""
    effects: tuple[Delivery, ...] = ()
    conversation: str | None = None
    key: str | None = None
    played_at: float = 0.0
    told_keys: tuple[tuple[Origin, Any], ...] = ()
    """Each value under which the agent has seen a generated key, in the order in which they count."""
    tools_hash: str
    schema_hash: str

    def __str__(self) -> str:
        reasons = "".join(f"\n- {reason}" for reason in self.reasons)
        owed = "".join(
            f"\n- The effect {one.effect.name} {_UNDELIVERED[one.state]}."
            for one in self.effects
            if self.status == "committed" and one.state != "done"
        )
        return f"Draft {self.id} {_STANDING[self.status]}{reasons}{owed}"


class Event(Struct, frozen=True):
    """A line of the log."""

    number: int
    at: datetime
    draft: str
    event: str
    by: str
    note: str
    changes: list[dict[str, Any]]


class Reply(Struct, frozen=True):
    """What to tell the agent of one call."""

    result: str
    """The tool's own answer, or the error."""
    is_error: bool = False
    draft: str | None = None
    notice: str = ""
    """That its changes have not happened yet."""

    @property
    def text(self) -> str:
        return f"{self.result}\n{self.notice}" if self.notice else self.result


_STANDING = {
    "open": "is open. Its changes have not happened yet, and will not until it is submitted.",
    "allowed": "is allowed. Its changes have not happened yet, and will when it is committed.",
    "held": "is held for a person's approval. Its changes have NOT happened yet, and may never.",
    "refused": "was refused. Nothing was changed.",
    "committed": "is committed. Its changes have happened.",
    "stale": "is stale: the database has changed since it was made. Nothing was changed; start again.",
    "rejected": "was rejected. Nothing was changed.",
    "discarded": "was discarded. Nothing was changed.",
    "expired": "has expired. Nothing was changed; start again.",
}
_UNDELIVERED = {
    "waiting": "has not run yet",
    "started": "was started, and may not have finished",
    "failed": "failed",
}
