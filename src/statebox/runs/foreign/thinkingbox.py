"""ThinkingBox's results, one object for each trial, read and written."""

import json
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from statebox.episode.trial import Trial
from statebox.grading.trace import Stop
from statebox.models.chat import Message, ToolCall, Usage
from statebox.runs.conversation import answered_calls, arguments_of
from statebox.runs.foreign.common import Amount, Count, Source, call_records, repeat_from, verdict_of
from statebox.runs.info import TaskInfo

_STOPS: dict[str, Stop] = {
    "done": "agent_done",
    "end_turn_tool": "agent_done",
    "no_user_llm": "agent_done",
    "agent_limit": "step_limit",
    "user_limit": "turn_limit",
    "user_done": "user_left",
}
_FINISH_REASONS = {stop: reason for reason, stop in reversed(_STOPS.items())}


class _Text(Struct, tag_field="T", tag="Text"):
    role: Literal["system", "user", "assistant"]
    content: str
    metadata: dict[str, Any] = {}


class _Call(Struct, tag_field="T", tag="ToolCall"):
    name: str
    arguments: Any
    id: str = ""


class _Calls(Struct, tag_field="T", tag="ParallelToolCall"):
    tool_calls: list[_Call]


class _Response(Struct, tag_field="T", tag="ToolResponse"):
    name: str
    content: str
    id: str = ""
    metadata: dict[str, Any] = {}


_Part = _Text | _Call | _Calls | _Response


class _Test(Struct):
    result: bool
    reward: float = 1.0
    is_system_error: bool = False
    line_content: str = ""
    tb: str = ""


class _Tokens(Struct):
    input_tokens: Count = 0
    output_tokens: Count = 0
    input_tokens_details: dict[str, Count] = {}
    output_tokens_details: dict[str, Count] = {}


class _Tags(Struct):
    domain: str | None = None
    labels: tuple[str, ...] = ()


class _Metadata(Struct, omit_defaults=True):
    repetition: int | None = None
    execution_time: Amount | None = None
    error: Any = None
    statebox: dict[str, Any] = {}


class _Result(Struct):
    uid: str
    messages: list[_Part]
    test_result: _Test | None = None
    test_tags: _Tags | None = None
    usage: list[_Tokens] | None = None
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    is_system_error: bool = False
    finish_reason: str = "done"


def recognises(record: dict[str, Any]) -> bool:
    return "uid" in record


def read(record: dict[str, Any], source: Source) -> Iterator[Trial]:
    result = msgspec.convert(record, _Result)
    if tags := result.test_tags:
        source.tasks.setdefault(result.uid, TaskInfo(result.uid, tags.domain or "", tags.labels))
    messages = _messages(result.messages)
    trial = Trial(
        task=result.uid,
        repeat=repeat_from(result.metadata.repetition),
        verdict="error",
        stop=_STOPS.get(result.finish_reason),
        calls=call_records(messages),
        usage={"agent": _usage(result.usage or [])},
        seconds=result.metadata.execution_time,
        messages=messages,
    )
    test = result.test_result
    if result.is_system_error:
        error = result.metadata.error
        cause = error.get("message") if isinstance(error, dict) else error
        yield msgspec.structs.replace(trial, stop="error", error=str(cause or "A system error."))
    elif test is None or test.is_system_error:
        cause = f"The test raised: {test.tb or test.line_content}" if test else "The trial was not tested."
        yield msgspec.structs.replace(trial, error=cause)
    elif test.result:
        reason = f"reward {test.reward:g}"
        yield msgspec.structs.replace(trial, verdict=verdict_of(test.reward), official_reason=reason)
    else:
        yield msgspec.structs.replace(
            trial, verdict="fail", official_reason=test.line_content.strip() or None
        )


def _messages(parts: list[_Part]) -> list[Message]:
    messages = []
    for part in parts:
        if isinstance(part, _Response):
            failed = part.content.startswith("Error") or bool(part.metadata.get("is_error"))
            messages.append(Message("tool", part.content, call_id=part.id, is_error=failed))
        elif not isinstance(part, _Text):
            made = part.tool_calls if isinstance(part, _Calls) else [part]
            calls = tuple(ToolCall(c.id, c.name, _as_json(c.arguments)) for c in made)
            messages.append(Message("assistant", calls=calls))
        elif part.metadata.get("tag") != "think" and not part.metadata.get("is_dummy"):
            messages.append(Message(part.role, part.content))
    return messages


def _as_json(arguments: Any) -> str:
    return json.dumps(arguments, ensure_ascii=False, default=str)  # YAML also has dates.


def _usage(requests: list[_Tokens]) -> Usage:
    return Usage(
        requests=len(requests),
        input_tokens=sum(r.input_tokens for r in requests),
        cached_tokens=sum(r.input_tokens_details.get("cached_tokens", 0) for r in requests),
        output_tokens=sum(r.output_tokens for r in requests),
        reasoning_tokens=sum(r.output_tokens_details.get("reasoning_tokens", 0) for r in requests),
        cost=None,
    )


def written(trial: Trial) -> bytes:
    """One line. Its result is the benchmark's own verdict where the trial has one."""
    verdict = trial.official or trial.verdict
    why = trial.official_reason or "; ".join(finding.message for finding in trial.findings)
    passed, used = verdict == "pass", trial.usage.get("agent")
    result = _Result(
        uid=trial.task,
        messages=list(_parts([message for message in trial.messages if not message.aside])),
        test_result=_Test(passed, float(passed), verdict == "error", "" if passed else why),
        usage=[_tokens(used)] if used else [],
        metadata=_Metadata(
            repetition=trial.repeat - 1,
            execution_time=trial.seconds,
            error={"message": trial.error or why} if verdict == "error" else None,
            statebox={"verdict": trial.verdict, "official": trial.official, "findings": trial.findings},
        ),
        is_system_error=verdict == "error",
        finish_reason=_FINISH_REASONS.get(trial.stop or "agent_done", "agent_error"),
    )
    return msgspec.json.encode(result)


def _parts(messages: list[Message]) -> Iterator[_Part]:
    answered = answered_calls(messages)
    for message in messages:
        if message.role == "tool":
            call, _ = next(answered)
            yield _Response(
                call.name, message.content, call.id, {"is_error": True} if message.is_error else {}
            )
        elif message.content or not message.calls:
            yield _Text(message.role, message.content)
        if message.calls:
            given = [(call, arguments_of(call)) for call in message.calls]
            yield _Calls([_Call(c.name, a if isinstance(a, dict) else {}, c.id) for c, a in given])


def _tokens(usage: Usage) -> _Tokens:
    cached, reasoning = {"cached_tokens": usage.cached_tokens}, {"reasoning_tokens": usage.reasoning_tokens}
    return _Tokens(usage.input_tokens, usage.output_tokens, cached, reasoning)
