"""The type of an exception chooses who hears of it: the agent, the trial's record or the operator."""

from collections.abc import Iterable
from difflib import get_close_matches

from statebox.redaction import redact


class ToolError(Exception):
    """Raised by a tool to refuse a call. The call is rolled back and the agent reads the message."""


class StateboxError(Exception):
    """A problem that its message explains in full, so that no traceback is needed."""

    def __str__(self) -> str:
        """It may quote a user's exception or a mistyped argument, and either may hold a key."""
        return redact(super().__str__())


class InputError(StateboxError):
    """A file or setting is wrong and the operator must mend it. It stops the command, with exit code 2."""


class TrialError(StateboxError):
    """Our fault or a provider's. The trial's verdict is `error`, and the run goes on."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to end a message about an unknown name with."""
    names = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    listed = sorted(names.values())
    return f"Known: {', '.join(listed[:12]) or 'none'}{', ...' if len(listed) > 12 else '.'}"
