"""A task as an episode needs it, whichever suite it comes from. How it is graded stays with the suite."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema for the arguments."""
    writes: bool | None = None
    """Whether it is meant to change the state, where the suite says. No model is told."""


class Call(Struct, frozen=True):
    name: str
    arguments: Any = {}
    by_user: bool = False


class Say(Struct, frozen=True):
    text: str


Step = Call | Say


class UserBrief(Struct, frozen=True):
    """Who the customer is. All but `opens` is private."""

    opens: str | None
    """The first message. With None, the user's model writes it."""
    wants: str = ""
    knows: Mapping[str, str] = {}
    notes: str = ""
    """Wishes and facts as one text, where a suite does not keep them apart."""
    prompt: str | None = None
    """A suite's own system prompt for the user's model, in place of ours."""
    leave_markers: tuple[str, ...] = ()
    """What that prompt tells the user to write when it leaves."""
    tools: tuple[ToolSpec, ...] = ()


class Etiquette(Struct, frozen=True):
    """A suite's rules of conversation."""

    max_steps: int | None = 100
    """Messages from the agent, with or without tool calls."""
    max_turns: int | None = 20
    """Messages from the user after the first."""
    done_marker: str | None = None
    """At the end of an agent's message with no tool calls, this ends the trial."""
    ending_tools: frozenset[str] = frozenset()
    """A call of one of these ends the trial, and no call of that message runs."""
    user_replies: bool = True
    user_may_leave: bool = True
    hears_parting_words: bool = True
    """Whether the agent gets one more turn after a message with which the user leaves."""
    user_hears_calling_messages: bool = True
    """Whether the user sees the text of a message that also has tool calls."""
    parallel_calls: bool | None = None
    """What to tell the provider about several calls in one message. None tells it nothing."""
    unknown_tool: str = "Error: unknown tool '{name}'."


class Task(Struct, frozen=True, kw_only=True):
    id: str
    domain: str = ""
    tags: tuple[str, ...] = ()
    system: tuple[str, ...]
    tools: tuple[ToolSpec, ...]
    """Tasks with the same tools share one tuple, so that clients encode it once."""
    user: UserBrief
    etiquette: Etiquette = Etiquette()
    reference: tuple[Step, ...] | None = None
    needs_judge: bool = False
    setup_hash: str
    """Covers all that can shape a conversation: starting rows, tools, prompts, clock and the user."""
    grading_hash: str
    """Covers expectations and rules."""
    likeness: str | None = None
    """As `setup_hash`, less ignored tables and columns: a database seeded anew may differ in those."""
