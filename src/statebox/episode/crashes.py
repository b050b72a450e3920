"""Whose fault it is when an agent's own loop raises."""

import errno
import os
import re
import traceback
from collections.abc import Iterator
from pathlib import Path

from statebox.errors import InputError, StateboxError, TrialError
from statebox.grading.trace import Stop
from statebox.models.failures import Cause, failure_of
from statebox.redaction import redact

# By name, so that no SDK has to be imported: APIConnectionError, ConnectError, ReadTimeout and so on.
_NETWORK = re.compile(r"Connect(ion|or)?(Error|Closed|Refused)|Timeout|TransportError|ServerDisconnected")
_LIMITS: dict[str, Stop] = {
    "MaxTurnsExceeded": "step_limit",
    "GraphRecursionError": "step_limit",
    "UsageLimitExceeded": "step_limit",
    "LengthFinishReasonError": "token_limit",
}
_EXHAUSTED = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
_LONGEST = 2000


class AgentFailed(Exception):
    """A crash that its message tells in full."""


def blame(error: BaseException) -> Stop | StateboxError:
    """How the trial stops if the fault is the agent's, or else the error to raise."""
    for cause in _causes(error):
        if isinstance(cause, InputError | TrialError):
            return (InputError if isinstance(cause, InputError) else TrialError)(_shown(str(cause)))
        if limit := _LIMITS.get(type(cause).__name__):
            return limit
        if _is_exhaustion(cause):
            return TrialError(f"This machine ran out of disk, memory, files or threads. {described(cause)}")
        if status := _http_status(cause):
            kind = failure_of(status, str(cause), {}).cause
            if kind is Cause.CONTEXT:
                return "context_limit"
            if kind is Cause.SETTINGS:
                return InputError(f"The agent's provider refuses its key or settings. {described(cause)}")
            if kind is not Cause.GARBLED and (kind is not Cause.REJECTED or status == 403):
                return TrialError(f"A service that the agent needs failed. {described(cause)}")
        elif any(_NETWORK.search(kind.__name__) for kind in type(cause).__mro__):
            return TrialError(f"A service that the agent needs did not answer. {described(cause)}")
    return "agent_crashed"


def described(error: BaseException) -> str:
    """The exception and the last line of the agent's own that it passed, with no key in it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, AgentFailed):
        return _shown(str(error))
    libraries = (str(Path(os.__file__).parent), str(Path(__file__).parent.parent))
    places = [
        f" ({Path(frame.filename).name}:{frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if "site-packages" not in frame.filename and not frame.filename.startswith(libraries)
    ]
    return _shown(f"{type(error).__name__}: {error}") + "".join(places[-1:])


def _shown(text: str) -> str:
    return redact(text)[:_LONGEST]


def _causes(error: BaseException) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        if id(cause := waiting.pop(0)) not in seen:
            seen.add(id(cause))
            yield cause
            if isinstance(cause, BaseExceptionGroup):
                waiting += cause.exceptions
            if earlier := cause.__cause__ or cause.__context__:
                waiting.append(earlier)


def _is_exhaustion(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in _EXHAUSTED
    return isinstance(error, MemoryError) or error.args == ("can't start new thread",)


def _http_status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    found = [getattr(error, name, None) for name in ("status_code", "status", "code")]
    found.append(getattr(response, "status_code", None))
    if isinstance(response, dict):  # botocore
        throttled = "Throttling" in str(response.get("Error"))
        found.append(429 if throttled else response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    if isinstance(error, SystemExit):
        return None
    return next((status for status in found if isinstance(status, int) and 400 <= status < 600), None)
