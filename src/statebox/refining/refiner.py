"""The loop around one reply at a time, for an agent in production."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any, Self

from statebox.arguments import StrPath
from statebox.episode.blocking import wait_for
from statebox.episode.refinement import Refinement
from statebox.episode.trial import Role
from statebox.errors import InputError
from statebox.grading.conclude import evidence_of
from statebox.grading.trace import Trace
from statebox.models.chat import Message
from statebox.models.settings import Model
from statebox.models.wire import text_of
from statebox.rewriting.journey import load_journey
from statebox.rewriting.loop import Loop, condition_named
from statebox.runs.cast import ModelChoice, choose_refiners, connected, gather_settings
from statebox.state.change import Change

Conversation = str | Sequence[Mapping[str, Any]]
"""The customer's message, or the messages so far in OpenAI's chat format."""


class Refiner:
    """Holds an agent's replies to a floor. It has no tools and no database, so it can change only words.

    Call `refine`; or, to share connections and rate limits between replies, `arefine` within `async with`.
    """

    def __init__(
        self,
        model: ModelChoice,
        *,
        condition: str = "threshold",
        base_url: str | None = None,
        evaluator_model: ModelChoice = None,
        journey: StrPath | None = None,
        floor: float | None = None,
        max_iterations: int | None = None,
    ) -> None:
        self._condition = condition_named(condition)
        self._journey = load_journey(journey, floor, max_iterations)
        settings = gather_settings({"agent": model, "evaluator": evaluator_model}, None, base_url)
        writer, evaluator = choose_refiners([self._condition], settings)
        if evaluator_model and not evaluator:
            raise InputError("evaluator_model is used only by the `external` condition.")
        self._models: dict[Role, Model] = {"agent": writer}
        if evaluator:
            self._models["evaluator"] = evaluator
        self._connections = AsyncExitStack()
        self._loop: Loop | None = None

    def refine(
        self, draft: str, conversation: Conversation, journal: Sequence[Change] | None = None
    ) -> Refinement:
        """The reply to send in place of `draft`. With `below_floor` set, a person should take over.

        `journal` is all that the agent has changed in this conversation: a reply that claims more is
        rewritten or marked. None leaves claims unchecked. Raises TrialError if no score can be had.
        """
        return wait_for(self._refine(None, draft, conversation, journal))

    async def arefine(
        self, draft: str, conversation: Conversation, journal: Sequence[Change] | None = None
    ) -> Refinement:
        """`refine` for async code."""
        return await self._refine(self._loop, draft, conversation, journal)

    async def __aenter__(self) -> Self:
        self._loop = await self._connect(self._connections)
        return self

    async def __aexit__(self, *exc: object) -> None:
        self._loop = None
        await self._connections.aclose()

    async def _refine(
        self, loop: Loop | None, draft: str, conversation: Conversation, journal: Sequence[Change] | None
    ) -> Refinement:
        if not (isinstance(draft, str) and draft.strip()):
            raise InputError("The draft must be text that is not empty.")
        if not all(isinstance(change, Change) for change in journal or ()):
            raise InputError("The journal must be a list of statebox.Change.")
        record = evidence_of(Trace(_messages(conversation), [], list(journal or ()), "agent_done"))
        del record["tool_calls"]
        if journal is None:
            del record["database_changes"]
        async with AsyncExitStack() as connections:
            loop = loop or await self._connect(connections)
            return await loop.refine(self._journey.reply, record, draft, {})

    async def _connect(self, connections: AsyncExitStack) -> Loop:
        clients = await connections.enter_async_context(connected(self._models))
        return Loop(self._journey, self._condition, clients["agent"], clients.get("evaluator"))


def _messages(conversation: Conversation) -> list[Message]:
    if isinstance(conversation, str):
        return [Message("user", conversation)]
    if not all(isinstance(message, Mapping) and "role" in message for message in conversation):
        raise InputError('Each message must be a dict such as {"role": "user", "content": "..."}.')
    spoken = (message for message in conversation if message["role"] in ("user", "assistant"))
    return [Message(message["role"], text_of(message.get("content"))) for message in spoken]
