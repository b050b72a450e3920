"""What a failed request means. Providers agree on little, so the status and the words both count."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto
from math import isfinite
from typing import Any

import msgspec


class Cause(Enum):
    SETTINGS = auto()
    """The key, the account or a parameter: no request can succeed."""
    UNREACHABLE = auto()
    """Nothing there that speaks the protocol: a wrong URL or name, or an outage if it has worked."""
    REJECTED = auto()
    """Wrong settings, or something about this one request if others have worked."""
    FILTERED = auto()
    CONTEXT = auto()
    GARBLED = auto()
    """The server could not parse what the model wrote."""
    BUSY = auto()
    OUTAGE = auto()


class RequestFailed(Exception):
    def __init__(self, cause: Cause, what: str, *, advice: str = "", wait: float | None = None) -> None:
        super().__init__(what)
        self.cause = cause
        self.advice = advice
        self.wait = wait


_CONTEXT = re.compile(
    r"context[_ ](length|window)[_ ]exceeded|maximum context length|model's context length"  # OpenAI, SGLang
    r"|exceeds? (the )?(model's )?(available |maximum )?context[_ ](size|window|limit|length)"  # llama.cpp
    r"|exceed_context_size|longer than the context length"  # Ollama
    r"|maximum model length|exceeds the maximum allowed length|max_tokens must be at least 1, got -"  # vLLM
    r"|(prompt|input) is too long|exceeds the maximum number of tokens"  # Anthropic, Bedrock, Gemini
    r"|too long to fit into the model|maximum prompt length|reduce the length of the messages",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|credits|balance)|credit balance is too low|billing_hard_limit"
    r'|budget[_ ](limit )?exceeded|"key limit exceeded',  # OpenRouter, LiteLLM
    re.IGNORECASE,
)
# llama.cpp's requests share one cache. When it is full, all of them fail so, however short each one is.
_CROWDED = "Context size has been exceeded"
_FILTERED = re.compile(
    r"content[_ ](filter|policy|management policy)|invalid_prompt|flagged|requires moderation", re.IGNORECASE
)
_GARBLED = re.compile(
    r"tool_use_failed|(failed to parse|error parsing) tool call|invalid sequence as part of ToolUse"
    r"|failed to parse input at pos|produced output that does not match the expected"  # llama.cpp
    r'|XML syntax error on line|"failed to parse (XML|JSON): ',  # Ollama
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"invalid_api_key|api key not valid|(incorrect|invalid) api key", re.IGNORECASE)
_BAD_PARAMETER = re.compile(
    r"unsupported[_ ](parameter|value)|unknown[_ ]parameter|unrecognized request argument", re.IGNORECASE
)
_NO_MODEL = re.compile(r"model_not_found|model\b.{0,200}(not found|does not exist)|(invalid|unknown) model")
_RATE = re.compile(r"rate[_ ]limit|overloaded|too many requests", re.IGNORECASE)
_RETRY_DELAY = re.compile(r'"retryDelay": ?"(\d{1,9}(?:\.\d+)?)s"')  # Gemini sends no Retry-After.
_LONGEST_READ = 8000


def failure_of(status: int, body: str, headers: Mapping[str, str]) -> RequestFailed:
    """Read an answer that holds no completion. An error inside a 200 is judged by its own code."""
    error = _error_in(body[: 8 * _LONGEST_READ])
    words = str(error.get("message") or "") or _plain(body[:_LONGEST_READ])
    code = str(error.get("code") or error.get("status"))
    inner = int(code) if status == 200 and re.fullmatch(r"[45]\d\d", code) else status
    wait = retry_after(headers)
    if wait is None and (delay := _RETRY_DELAY.search(body[:_LONGEST_READ])):
        wait = float(delay[1])
    # OpenRouter's 402 passes if it names a wait: requests under way hold the credit that is left.
    meaning = 429 if inner == 402 and wait is not None else inner
    cause, advice = _diagnose(meaning, body[:_LONGEST_READ], bool(error))
    shown = f"HTTP {status}" if inner == status else f"HTTP {status} with error {inner}"
    return RequestFailed(cause, f"{shown}: {words}", advice=advice, wait=wait)


def unreachable(reason: str) -> RequestFailed:
    advice = "Check the base URL, and that the server is running."
    return RequestFailed(Cause.UNREACHABLE, f"cannot connect: {reason}", advice=advice)


def timed_out(seconds: float) -> RequestFailed:
    """A server that queues more than it can answer in time needs fewer requests at once."""
    return RequestFailed(Cause.BUSY, f"no answer in {seconds:g} seconds")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait, if it says so in a way that can be read."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if isfinite(seconds) and seconds >= 0:
            return seconds
    if (until := _instant(headers.get("retry-after", ""))) is None:
        return None
    # The server's own clock, where it gives one, since ours may be off.
    return max(0.0, until - (_instant(headers.get("date", "")) or time.time()))


def _diagnose(status: int, body: str, is_error_object: bool) -> tuple[Cause, str]:
    if _GARBLED.search(body):  # First, since such an error quotes the model, whose words may be any.
        return Cause.GARBLED, ""
    if status == 402 or _NO_CREDIT.search(body):
        return Cause.SETTINGS, "The account is out of credit or quota."
    if "Request too large for" in body and "per min" in body:
        return Cause.REJECTED, "Waiting cannot help: lower max_tokens, or have the account's limit raised."
    if status in (429, 503, 529) or _CROWDED in body:
        return Cause.BUSY, ""
    if status == 401 or _BAD_KEY.search(body):
        return Cause.SETTINGS, "Check the key."
    if _CONTEXT.search(body):
        return Cause.CONTEXT, ""
    if status < 500 and _FILTERED.search(body):
        return Cause.FILTERED, ""
    if _BAD_PARAMETER.search(body):
        return Cause.SETTINGS, "Change or leave out that parameter."
    if status == 404 or _NO_MODEL.search(body):
        return Cause.UNREACHABLE, "Check the model's name, and the base URL, which often ends in /v1."
    if status == 200 and is_error_object:
        if "invalid_request" in body:
            return Cause.REJECTED, "Check the model's name and parameters."
        return Cause.BUSY if _RATE.search(body) else Cause.OUTAGE, ""
    if status == 200 and '"choices"' in body:
        return Cause.OUTAGE, ""
    if status < 400 or status in (405, 407, 501):
        return Cause.UNREACHABLE, "That is no chat completion. Check the base URL, which often ends in /v1."
    if status >= 500 or status in (408, 409, 425, 499):
        return Cause.OUTAGE, ""
    if status == 403:
        return Cause.REJECTED, "Check that the key may use this model."
    return Cause.REJECTED, "Check the model's name and parameters."


def _error_in(body: str) -> dict[str, Any]:
    try:
        found = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return {}
    match found:
        case (
            {"error": dict(error)} | [{"error": dict(error)}, *_] | {"choices": [{"error": dict(error)}, *_]}
        ):
            # OpenRouter keeps the words of the provider behind it apart.
            raw = error["metadata"].get("raw") if isinstance(error.get("metadata"), dict) else None
            return error | {"message": f"{error.get('message')}: {raw}"} if raw else error
        case {"message": str()}:
            return dict(found)
        case {"error": message} | {"detail": message} if message:
            return {"message": message}
    return {}


def _plain(body: str) -> str:
    if not body.lstrip().startswith("<"):
        return body.strip() or "an empty answer"
    title = re.search(r"<title>([^<]*)", body, re.IGNORECASE)
    return f"an HTML page ({title[1].strip()})" if title else "an HTML page"


def _instant(text: str) -> float | None:
    try:
        parts = parsedate_tz(text)
        return float(mktime_tz(parts)) if parts else None
    except (ValueError, OverflowError):
        return None
