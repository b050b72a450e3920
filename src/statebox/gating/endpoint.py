"""The MCP endpoint that an agent uses in place of its tools. Nothing here can approve a draft."""

import asyncio
import secrets
from collections.abc import Sequence

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from statebox.errors import InputError
from statebox.gating.drafts import Draft
from statebox.gating.gate import Gate
from statebox.hosting.endpoints import ToolAnswer, ToolRequest
from statebox.tasks.task import ToolSpec

PATH = "/mcp"
CONVERSATION, SESSION, KEY = "statebox-conversation", "mcp-session-id", "idempotency-key"
_NO_ARGUMENTS = {"type": "object", "properties": {}}
_OWN_TOOLS = (
    ToolSpec(
        "submit_draft",
        "Your changes are only a draft until you call this. Call it once all of the changes are made, "
        "and before you tell anyone that they have happened. It says whether they were committed, held for a "
        "person's approval, or refused.",
        _NO_ARGUMENTS,
    ),
    ToolSpec("discard_draft", "Drop the changes that you have not submitted.", _NO_ARGUMENTS),
    ToolSpec(
        "check_draft",
        "Say whether a draft's changes have happened. By default, your latest draft's.",
        {"type": "object", "properties": {"draft_id": {"type": "string"}}},
    ),
)
_NO_DRAFT = "You have drafted no change."
_NO_CONVERSATION = (
    f"The gate cannot tell which conversation this is. Connect to {PATH}/NAME, or send NAME in the header "
    "Statebox-Conversation, with a new NAME for each conversation."
)


class AgentTools:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        if taken := {spec.name for spec in gate.tools} & {spec.name for spec in _OWN_TOOLS}:
            raise InputError(f"The gate has a tool of its own called {min(taken)}. Rename the suite's.")
        self.specs: Sequence[ToolSpec] = (*gate.tools, *_OWN_TOOLS)

    async def call(self, request: ToolRequest) -> ToolAnswer:
        try:
            return await asyncio.to_thread(self._answer, request)
        except InputError as error:
            return ToolAnswer(f"Error: {error}", True)

    def _answer(self, request: ToolRequest) -> ToolAnswer:
        gate, headers = self._gate, request.headers
        conversation = request.meta.get(CONVERSATION) or headers.get(CONVERSATION) or headers.get(SESSION)
        if not conversation:
            raise InputError(_NO_CONVERSATION)
        key = request.meta.get(KEY) or headers.get(KEY)
        match request.name:
            case "submit_draft":
                before = gate.latest(conversation)
                draft = gate.submit(conversation, key=key)
                if draft and draft.status == "allowed":
                    draft = gate.commit(draft.id)
                return _told(draft, is_news=before is not None and before.status == "open")
            case "discard_draft":
                return ToolAnswer(str(gate.discard(conversation) or _NO_DRAFT))
            case "check_draft":
                id = request.arguments.get("draft_id")
                return ToolAnswer(str((gate.get(id) if id else gate.latest(conversation)) or _NO_DRAFT))
        reply = gate.call(conversation, request.name, request.arguments, key=key)
        return ToolAnswer(
            reply.text + (" Submit it with submit_draft." if reply.notice else ""), reply.is_error
        )


def _told(draft: Draft | None, is_news: bool) -> ToolAnswer:
    if draft is None:
        return ToolAnswer(_NO_DRAFT)
    text = str(draft) if is_news else f"No draft is open, so nothing new was submitted. {draft}"
    return ToolAnswer(text, draft.status not in ("committed", "held"))


class Conversations:
    """Tells conversations apart by the name after /mcp/, or else by a session id that clients send back."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(f"{PATH}/") and (name := scope["path"][len(PATH) :].strip("/")):
            scope = {
                **scope,
                "path": PATH,
                "headers": [(CONVERSATION.encode(), name.encode()), *scope["headers"]],
            }

        async def with_session(message: Message) -> None:
            if message["type"] == "http.response.start" and SESSION not in Headers(scope=scope):
                MutableHeaders(scope=message)[SESSION] = secrets.token_urlsafe(24)
            await send(message)

        await self._app(scope, receive, with_session)
