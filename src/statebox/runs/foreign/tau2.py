"""tau2-bench's results: one JSON object, with its simulations inside it or in a folder beside it."""

import json
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from statebox.episode.trial import Role, Trial
from statebox.grading.trace import Stop
from statebox.models.chat import Message, ToolCall, Usage
from statebox.runs.foreign.common import Amount, Count, Source, call_records, repeat_from, verdict_of
from statebox.runs.info import Player, TaskInfo

_STOPS: dict[str, Stop] = {
    "user_stop": "user_left",
    "agent_stop": "agent_done",
    "max_steps": "step_limit",
    "context_window_exceeded": "context_limit",
    "timeout": "time_limit",
}
_SYSTEM_ERRORS = ("infrastructure_error", "unexpected_error")
# `llm_args` may hold a key, so only parameters that are known to be harmless are kept.
_PARAMETERS = ("temperature", "top_p", "seed", "max_tokens", "max_completion_tokens", "reasoning_effort")


class _Call(Struct):
    name: str
    arguments: Any = {}
    id: str = ""


class _Tokens(Struct):
    prompt_tokens: Count = 0
    completion_tokens: Count = 0


class _Message(Struct):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    tool_calls: list[_Call] | None = None
    id: str | None = None
    requestor: str = "assistant"
    error: bool = False
    usage: _Tokens | None = None
    tool_messages: "list[_Message] | None" = None


class _Reward(Struct):
    reward: float
    reward_breakdown: dict[str, float] | None = None


class _Simulation(Struct):
    task_id: str | int
    termination_reason: str = ""
    trial: int | None = None
    duration: Amount | None = None
    agent_cost: Amount | None = None
    user_cost: Amount | None = None
    reward_info: _Reward | None = None
    messages: list[_Message] | None = None
    info: dict[str, Any] | None = None


class _Participant(Struct):
    implementation: str = "unknown"
    llm: str | None = None
    llm_args: dict[str, Any] | None = None


class _Environment(Struct):
    domain_name: str = ""


class _Info(Struct):
    git_commit: str | None = None
    num_trials: int = 0
    agent_info: _Participant | None = None
    user_info: _Participant | None = None
    environment_info: _Environment | None = None


class _Task(Struct):
    id: str | int


class _Results(Struct):
    info: _Info
    tasks: list[_Task] = []
    simulations: list[_Simulation] = []


def recognises(record: dict[str, Any]) -> bool:
    return "info" in record and ("simulations" in record or "tasks" in record)


def read(record: dict[str, Any], source: Source) -> Iterator[Trial]:
    results = msgspec.convert(record, _Results)
    info = results.info
    domain = info.environment_info.domain_name if info.environment_info else ""
    source.suite, source.commit = f"tau2 {domain}".strip(), info.git_commit
    source.promised_repeats = info.num_trials
    source.tasks |= {str(task.id): TaskInfo(str(task.id), domain) for task in results.tasks}
    participants: dict[Role, _Participant | None] = {"agent": info.agent_info, "user": info.user_info}
    source.players |= {role: _player(who) for role, who in participants.items() if who}
    return map(_trial, results.simulations)


def _player(who: _Participant) -> Player:
    params = {name: value for name, value in (who.llm_args or {}).items() if name in _PARAMETERS}
    return Player(who.llm or who.implementation, params=params)


def _trial(simulation: _Simulation) -> Trial:
    theirs = [part for message in simulation.messages or () for part in message.tool_messages or [message]]
    messages = [_message(message) for message in theirs]
    ending, reward = simulation.termination_reason, simulation.reward_info
    trial = Trial(
        task=str(simulation.task_id),
        repeat=repeat_from(simulation.trial),
        verdict="error",
        stop=_STOPS.get(ending),
        calls=call_records(messages),
        usage={
            "agent": _usage(theirs, "assistant", simulation.agent_cost),
            "user": _usage(theirs, "user", simulation.user_cost),
        },
        seconds=simulation.duration,
        messages=messages,
    )
    if reward is None or ending in _SYSTEM_ERRORS:
        cause = (simulation.info or {}).get("error") or "the simulation was not graded"
        return msgspec.structs.replace(trial, stop="error", error=f"{ending}: {cause}")
    parts = "".join(f", {part} {value:g}" for part, value in (reward.reward_breakdown or {}).items())
    reason = f"reward {reward.reward:g}{parts}; ended by {ending}"
    return msgspec.structs.replace(trial, verdict=verdict_of(reward.reward), official_reason=reason)


def _message(message: _Message) -> Message:
    calls = tuple(
        ToolCall(call.id, call.name, json.dumps(call.arguments, ensure_ascii=False))
        for call in message.tool_calls or ()
    )
    aside = message.requestor == "user" or (message.role == "user" and bool(calls))
    return Message(message.role, message.content or "", calls, message.id, message.error, aside)


def _usage(messages: list[_Message], speaker: str, cost: float | None) -> Usage:
    billed = [message.usage for message in messages if message.role == speaker and message.usage]
    return Usage(
        requests=len(billed),
        input_tokens=sum(tokens.prompt_tokens for tokens in billed),
        output_tokens=sum(tokens.completion_tokens for tokens in billed),
        # tau2 writes 0 for a model whose price it does not know.
        cost=cost or None,
    )
