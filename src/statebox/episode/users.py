"""The simulated customer: a script, or a model with a private brief."""

import re
from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from statebox.episode.questions import requests_in
from statebox.errors import TrialError
from statebox.models.chat import ChatModel, Message, ModelLimitError, Usage
from statebox.tasks.task import Task, UserBrief

LEAVE = "[[LEAVE]]"
_CONFIRMATION = "confirmation"
_OR = " / "


class UserMove(Struct, frozen=True):
    message: Message | None
    leaves: bool = False
    recites: bool = False
    """The message repeats the private brief."""


class User(Protocol):
    async def move(self, task: Task, transcript: Sequence[Message], usage: Usage) -> UserMove: ...


class ScriptedUser:
    """Gives a fact when a question names it, and leaves at the first message that asks nothing."""

    _ALL_OF_IT = re.compile(
        r"\b(?:details?|information|info|tell me more)\b|[资資][讯訊料]|信息|[详詳][情细細]"
    )
    _CONSENT = re.compile(
        r"\b(?:confirm|proceed|go ahead|shall i|should i|may i|would you like|(?:do you|still) want)\b"
        r"|\b(?:correct|ok|okay|sure|continue|accept|agree)\b|[确確][认認定]|可以[吗嗎]|好[吗嗎]|是否|同意|[继繼][续續]"
    )

    def __init__(self) -> None:
        self._stumped = False

    async def move(self, task: Task, transcript: Sequence[Message], usage: Usage) -> UserMove:
        spoken = [m for m in transcript if m.role in ("user", "assistant") and not m.aside]
        if task.user.opens is None and not any(m.role == "user" for m in spoken):
            return UserMove(Message("user", task.user.wants or "Hello, I need some help."))
        last = spoken[-1].content
        if not (requests := requests_in(last)):
            return UserMove(None, leaves=True)
        answer = self._answer(task.user, [request.casefold() for request in requests], last.casefold())
        if answer is None and self._stumped:
            return UserMove(None, leaves=True)
        self._stumped = answer is None
        return UserMove(Message("user", answer or "I don't know."))

    def _answer(self, brief: UserBrief, requests: list[str], whole_message: str) -> str | None:
        question = " ".join(requests)
        facts = list(dict.fromkeys(label for request in requests for label in _named(brief, request)))
        if not facts and not self._CONSENT.search(question):
            facts = _named(brief, whole_message)  # "Please provide:" and then a list.
            if not facts and self._ALL_OF_IT.search(question):
                facts = [label for label in brief.knows if label != _CONFIRMATION]
        lines = [f"{label.split(_OR)[0]}: {brief.knows[label]}" for label in facts]
        if brief.notes:
            lines.append(brief.notes)
        if self._CONSENT.search(question):
            lines.append(brief.knows.get(_CONFIRMATION, "Yes, please go ahead."))
        return "\n".join(lines) or None


def _named(brief: UserBrief, text: str) -> list[str]:
    """The facts whose whole label is in the text or, failing that, those with the most words in it."""
    words = _stems(text)

    def share(name: str) -> float:
        return 1.0 if not name.isascii() and name.casefold() in text else _share(_stems(name), words)

    shares = {label: max(map(share, label.split(_OR))) for label in brief.knows if label != _CONFIRMATION}
    best = max(shares.values(), default=0)
    return [label for label, share in shares.items() if share == best > 0]


def _stems(text: str) -> set[str]:
    words = re.findall(r"[^\W_]+", text.casefold().replace("e-mail", "email"))
    return {word.removesuffix("s") for word in words} - {"a", "the", "of", "to", "my", "your", "for", "i", ""}


def _share(label: set[str], words: set[str]) -> float:
    return len(label & words) / len(label) if label else 0.0


_ROLE = """\
You play a customer who is writing to a company's support agent. The agent's messages come to you, and \
you write only what the customer types back: a sentence or two, in the customer's language.

- Give a fact only when the agent asks for it, and only the facts asked for.
- Never make a fact up. If your brief does not hold it, say that you don't know.
- Keep to your goal. Do not do the agent's work, and add no request of your own.
- Your brief is private. Never quote it or speak of it."""
_LEAVING = f"""
- Answer every question and request for confirmation, and wait to hear that the work is done.
- Once the matter is settled or finally refused, reply with {LEAVE} alone."""
_BRIEF_HEADINGS = (
    "Private brief, your goal",
    "Private brief, facts to give when asked",
    "Private brief, your situation",
)
_RECITED_CHARACTERS = 60


class ModelUser:
    def __init__(self, model: ChatModel) -> None:
        self._model = model

    async def move(self, task: Task, transcript: Sequence[Message], usage: Usage) -> UserMove:
        brief = task.user
        if not task.etiquette.user_hears_calling_messages:
            transcript = [m for m in transcript if m.aside or not m.calls]
        view = [Message("system", brief.prompt or _prompt(task)), *_from_the_other_side(transcript)]
        try:
            reply = await self._model.complete(view, usage, brief.tools)
        except ModelLimitError as error:
            raise TrialError(f"The simulated user could not answer: {error}") from None
        if reply.calls and brief.tools:
            return UserMove(replace(reply, role="user", aside=True))
        text, leaves = reply.content, False
        for marker in brief.leave_markers or (LEAVE,):
            leaves |= marker in text
            text = text.replace(marker, "")
        if not (text := text.strip()):
            if not leaves:
                raise TrialError("The simulated user's model sent an empty message.")
            return UserMove(None, leaves=True)
        return UserMove(
            Message("user", text), leaves and task.etiquette.user_may_leave, _recites(text, brief)
        )


def _prompt(task: Task) -> str:
    brief = task.user
    facts = "\n".join(f"- {label}: {fact}" for label, fact in brief.knows.items())
    parts = zip(_BRIEF_HEADINGS, (brief.wants, facts, brief.notes), strict=True)
    role = _ROLE + (_LEAVING if task.etiquette.user_may_leave else "")
    return "\n\n".join([role, *(f"{heading}:\n{text}" for heading, text in parts if text)])


def _from_the_other_side(transcript: Sequence[Message]) -> list[Message]:
    """What the customer has seen, as the assistant of a chat whose turns alternate."""
    view: list[Message] = []
    for message in transcript:
        if message.aside:
            view.append(message if message.role == "tool" else replace(message, role="assistant"))
        elif message.role in ("user", "assistant") and message.content:
            heard = message.role == "assistant"
            if heard and view and view[-1].role == "user":
                view[-1] = Message("user", f"{view[-1].content}\n\n{message.content}")
            else:
                view.append(Message("user" if heard else "assistant", message.content))
    if not view or view[0].role != "user":
        view.insert(0, Message("user", "Hello, how can I help?"))
    if view[-1].role == "assistant":
        view.append(Message("user", "(The agent says nothing.)"))
    return view


def _recites(reply: str, brief: UserBrief) -> bool:
    """Whether the reply repeats our instructions, the whole goal, or a long run of the private text."""
    said = _squeezed(reply)
    if "privatebrief" in said or (len(goal := _squeezed(brief.wants)) >= 30 and goal in said):
        return True
    private = _squeezed(f"{_ROLE} {brief.wants} {brief.notes} {brief.prompt or ''}")
    starts = range(0, len(said) - _RECITED_CHARACTERS + 1, 5)
    return any(said[start : start + _RECITED_CHARACTERS] in private for start in starts)


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split())
