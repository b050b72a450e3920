"""The record of one reply's way through the rewriting loop."""

from msgspec import Struct

from statebox.models.chat import Usage


class Attempt(Struct, frozen=True):
    text: str
    score: float
    feedback: str = ""
    false_claim: bool = False
    """It claims an action that the journal does not show."""


class Refinement(Struct, frozen=True, kw_only=True):
    stage: str
    text: str
    """The reply to send: the best attempt."""
    score: float
    below_floor: bool
    """No attempt cleared the floor, so a person should take over."""
    false_claim: bool
    attempts: tuple[Attempt, ...]
    """The draft, then each rewrite."""
    usage: Usage
    """What went into this reply, without the study's judges."""
    judged: tuple[float, ...] = ()
    """In a study, each judge's score for `text`."""

    @property
    def iterations(self) -> int:
        return len(self.attempts)
