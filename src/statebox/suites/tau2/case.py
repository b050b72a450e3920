"""One of tau2's tasks, as our episode runs it and as its reward needs it."""

from typing import Any

import msgspec
from msgspec import Struct

from statebox.errors import InputError
from statebox.models.chat import Message, ToolCall
from statebox.suites.outside.cache import digest
from statebox.suites.tau2.catalog import Domain, Entry
from statebox.tasks.outcome import ReplyChecks
from statebox.tasks.task import Call, Etiquette, Say, Step, Task, UserBrief


class Action(Struct, frozen=True):
    name: str
    arguments: dict[str, Any]
    requestor: str
    id: str = ""


class Reward(Struct, frozen=True):
    """tau2's evaluation criteria. Only the parts that `reward_basis` names count."""

    actions: list[Action] | None = None
    env_assertions: list[Any] | None = None
    communicate_info: list[str] | None = None
    nl_assertions: list[str] | None = None
    reward_basis: frozenset[str] = frozenset()

    @property
    def compares_databases(self) -> bool:
        """With neither actions nor assertions listed, tau2 takes any database as right."""
        return "DB" in self.reward_basis and (self.actions, self.env_assertions) != (None, None)

    @property
    def phrases(self) -> list[str]:
        return (self.communicate_info or []) if "COMMUNICATE" in self.reward_basis else []

    @property
    def statements(self) -> list[str]:
        return (self.nl_assertions or []) if "NL_ASSERTION" in self.reward_basis else []


class _Saved(Struct, frozen=True):
    role: str
    content: str | None = None
    tool_calls: list[Action] | None = None
    id: str | None = None
    requestor: str | None = None
    error: bool = False


class _Start(Struct, frozen=True):
    message_history: list[_Saved] | None = None


class Case(Struct, frozen=True):
    task: Task
    domain: Domain
    reward: Reward
    reply: ReplyChecks
    history: tuple[Message, ...]
    ticket: tuple[str, str, str]
    """The task as a worker takes it."""


def case_of(id: str, domain: Domain, entry: Entry) -> Case:
    reward = msgspec.json.decode(entry.criteria, type=Reward)
    history, opens = _opening(id, domain, entry)
    task = Task(
        id=id,
        domain=domain.name,
        tags=tuple(split for split, ids in domain.splits.items() if entry.id in ids),
        system=(domain.system,),
        tools=domain.tools,
        user=_brief(domain, entry, opens),
        etiquette=Etiquette(
            max_steps=domain.max_steps // 2,  # tau2 counts the answer to each message as a step too.
            max_turns=None,
            unknown_tool="Error: Tool '{name}' not found.",
            hears_parting_words=False,
            user_hears_calling_messages=False,
        ),
        reference=_reference(reward),
        needs_judge=bool(reward.statements),
        setup_hash=digest(domain.world_hash, entry.scenario, entry.start, str(entry.user_tools)),
        grading_hash=digest(entry.criteria),
    )
    questions = {f"Was this expectation met? {statement}": True for statement in reward.statements}
    reply = ReplyChecks(tuple(reward.phrases), questions)
    return Case(task, domain, reward, reply, history, (domain.name, entry.start, entry.criteria))


def _brief(domain: Domain, entry: Entry, opens: str | None) -> UserBrief:
    tools = domain.user_tools
    if entry.user_tools is not None:
        tools = tuple(tool for tool in tools if tool.name in entry.user_tools)
    return UserBrief(
        opens,
        wants=entry.wants,
        notes=entry.knows,
        prompt=entry.scenario.join(domain.user_prompt_with_tools if tools else domain.user_prompt),
        leave_markers=domain.leave_markers,
        tools=tools,
    )


def _reference(reward: Reward) -> tuple[Step, ...] | None:
    if reward.actions is None:
        return None
    calls = [Call(action.name, action.arguments, action.requestor == "user") for action in reward.actions]
    facts = [*reward.phrases, *reward.statements]
    return (*calls, Say("\n".join(facts))) if facts else tuple(calls)


def _opening(id: str, domain: Domain, entry: Entry) -> tuple[tuple[Message, ...], str | None]:
    """The messages before the user's first, and that one too where the task has it written."""
    saved = msgspec.json.decode(entry.start, type=_Start).message_history
    if not saved:
        return (Message("assistant", domain.greeting),), None
    *earlier, last = messages = [_message(message) for message in saved]
    if last.calls or last.role == "tool":
        raise InputError(
            f"The saved history of {id} ends in the middle of a tool call, which is not supported. "
            "End it with words from the agent or the user, or choose other tasks with --task."
        )
    return (tuple(earlier), last.content) if last.role == "user" else (tuple(messages), None)


def _message(saved: _Saved) -> Message:
    text = saved.content or ""
    if saved.role == "tool":
        return Message("tool", text, call_id=saved.id, is_error=saved.error, aside=saved.requestor == "user")
    calls = tuple(
        ToolCall(call.id, call.name, msgspec.json.encode(call.arguments).decode())
        for call in saved.tool_calls or ()
    )
    if saved.role == "user":
        return Message("user", text, calls, aside=bool(calls))
    return Message("assistant", text, calls)
