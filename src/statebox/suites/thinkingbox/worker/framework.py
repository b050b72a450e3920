"""What test files import from `thinkingbox.common`, in our own version."""

import json
from collections.abc import Callable
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from statebox.suites.thinkingbox.worker.modules import provide
from statebox.suites.thinkingbox.worker.rubrics import RubricConfig, RubricJudge

Question = tuple[str, tuple[tuple[str, str], ...]]
"""A question, and the named texts that it is about."""


class Message(SimpleNamespace):
    def __init__(self, **fields: Any) -> None:
        super().__init__(**{"T": type(self).__name__, "metadata": {}, **fields})


class Text(Message):
    @property
    def tag(self) -> str:
        return str(self.metadata.get("tag", "text"))

    @property
    def is_visible(self) -> bool:
        return self.tag != "think"


class ToolCall(Message):
    pass


class ParallelToolCall(Message):
    pass


class ToolResponse(Message):
    pass


def _call(id: str, name: str, arguments: str) -> ToolCall:
    try:
        parsed = json.loads(arguments or "{}")
    except ValueError:
        parsed = None
    if isinstance(parsed, dict):
        return ToolCall(id=id, name=name, arguments=parsed)
    return ToolCall(id=id, name=name, arguments={}, metadata={"error": "The arguments are no JSON object."})


class TestContext:
    """The `x` of a test. A turn is (role, text, calls); the role `direct` is a tool's words to the user."""

    def __init__(self, turns: list[Any], first_live_turn: int, **fields: Any) -> None:
        self._turns, self._first_live_turn = turns, first_live_turn
        self.response = next((text for role, text, _ in reversed(turns) if role == "assistant" and text), "")
        self.tool_direct_responses = [text for role, text, _ in turns if role == "direct"]
        self.metadata: dict[str, Any] = {}
        vars(self).update(fields)

    @cached_property
    def _history(self) -> tuple[list[Message], list[SimpleNamespace]]:
        messages: list[Message] = []
        exchanges: list[SimpleNamespace] = []
        awaited: list[ToolResponse] = []
        for place, (role, text, calls) in enumerate(self._turns):
            if role == "tool" and awaited:
                messages.append(awaited.pop(0))
                messages[-1].content = text
            elif role == "direct":
                messages.append(Text(role="assistant", content=text, metadata={"tag": "direct"}))
            elif text:
                messages.append(Text(role=role, content=text))
            if calls:
                messages.append(ParallelToolCall(tool_calls=(made := [_call(*call) for call in calls])))
                # A call that ends the trial is never run, and keeps this empty response.
                awaited = [ToolResponse(id=call.id, name=call.name, content="") for call in made]
                if place >= self._first_live_turn:
                    pairs = zip(made, awaited, strict=True)
                    exchanges += [SimpleNamespace(tool_call=c, tool_response=r) for c, r in pairs]
        return messages, exchanges

    @property
    def messages(self) -> list[Message]:
        return self._history[0]

    @property
    def tool_calls(self) -> list[SimpleNamespace]:
        return self._history[1]

    def query(self) -> str:
        return str(next(text for role, text, _ in self._turns if role == "user"))

    def transcript(self, limit: int = 0) -> str:
        spoken = [m for m in self.messages if isinstance(m, Text) and m.role != "system"]
        replies = [place for place, message in enumerate(spoken) if message.role == "assistant"]
        start = replies[-limit] if 0 < limit <= len(replies) else 0
        return "\n\n".join(f"{message.role.title()}: {message.content}" for message in spoken[start:])


class Judge:
    """The `judge` of a test. `answer` gets each question, and the answer that usually passes."""

    def __init__(self, answer: Callable[[Question, bool], bool]) -> None:
        self._answer = answer

    def ask(self, question: str, likely: bool = True, **texts: Any) -> bool:
        return self._answer((str(question), tuple((name, str(text)) for name, text in texts.items())), likely)

    def text_yesno(self, text: str, question: str) -> bool:
        return self.ask(question, message=text)

    text_yesno_legacy = text_yesno

    def text_yesno_with_motivation(self, text: str, question: str) -> dict[str, Any]:
        return {"answer": self.text_yesno(text, question), "motivation": ""}

    def compare_yesno(self, first: str, second: str, question: str) -> bool:
        return self.ask(question, first=first, second=second)

    def yesno(self, question: str) -> bool:
        return self.ask(question)

    def evaluate_bool(self, system: str, user: str) -> bool:
        return self.ask(system, request=user)

    def no_repeat(self, first: str, second_list: list[str]) -> bool:
        question = "Does `first` repeat what `second` has already said?"
        return not any(self.ask(question, False, first=first, second=second) for second in second_list)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"statebox does not support judge.{name}: its judge answers only yes or no")


class SessionClientFixture:
    """Lets a test call any tool of its trial's servers. There is no proxy, so its address is not used."""

    def __init__(self, x: Any, **_: Any) -> None:
        self.call_tool: Callable[..., str] = x.call_server_tool

    def set_session(self, session_id: str) -> None:
        """It is bound to its trial already."""

    def call_json_tool(self, server_name: str, tool_name: str, arguments: dict[str, Any]) -> Any:
        return json.loads(self.call_tool(server_name, tool_name, arguments))


def replace_framework() -> None:
    provide("thinkingbox")
    provide(
        "thinkingbox.common", TestContext=TestContext, Judge=Judge, SessionClientFixture=SessionClientFixture
    )
    kinds = (Message, Text, ToolCall, ParallelToolCall, ToolResponse, TestContext)
    provide("thinkingbox.common.chat_types", **{kind.__name__: kind for kind in kinds})
    provide("thinkingbox.common.judge", Judge=Judge)
    provide("thinkingbox.common.mcp_proxy_client", SessionClientFixture=SessionClientFixture)
    provide("thinkingbox.common.config_types", RubricConfig=RubricConfig)
    provide("thinkingbox.common.rubrics_judge", RubricJudge=RubricJudge)
