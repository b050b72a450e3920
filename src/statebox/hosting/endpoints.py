"""Sets of tools, each at a path of its own, over MCP's streamable HTTP."""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from msgspec import Struct
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from statebox.errors import StateboxError
from statebox.hosting.listener import MOST_REQUEST_BYTES
from statebox.tasks.task import ToolSpec

SECRET_PATHS = "/t/"
"""Paths that nobody can guess start so. They need no other token."""


class ToolRequest(Struct, frozen=True):
    name: str
    arguments: dict[str, Any]
    """As the client sent them. Neither they nor the name have been checked."""
    headers: Mapping[str, str]
    meta: Mapping[str, Any]


class ToolAnswer(Struct, frozen=True):
    text: str
    is_error: bool = False


CallTool = Callable[[ToolRequest], Awaitable[ToolAnswer]]
"""A StateboxError that it raises reaches the client as a protocol error, with its message."""


class _Offer(Struct, frozen=True):
    tools: Sequence[ToolSpec]
    call: CallTool


class ToolEndpoints:
    """An ASGI application. It keeps no session, so an endpoint costs one entry in a dict."""

    def __init__(self) -> None:
        self._offers: dict[str, _Offer] = {}
        server = Server("statebox", on_list_tools=_list_tools, on_call_tool=_call_tool)
        self._manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=MOST_REQUEST_BYTES
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enter this before `listening`."""
        failure = None
        async with self._manager.run():
            try:
                yield
            except Exception as error:  # The manager's task group would wrap it in a group.
                failure = error
        if failure:
            raise failure

    @contextmanager
    def offering(self, tools: Sequence[ToolSpec], call: CallTool, path: str | None = None) -> Iterator[str]:
        """Serve the tools at `path`, or else at a secret one, and give that path."""
        path = path or f"{SECRET_PATHS}{secrets.token_urlsafe(24)}/mcp"
        self._offers[path] = _Offer(tools, call)
        try:
            yield path
        finally:
            del self._offers[path]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
        elif offer := self._offers.get(scope["path"].removesuffix("/")):
            await self._manager.handle_request({**scope, "offer": offer}, receive, send)
        else:
            await PlainTextResponse("Nothing is here. If a trial was, it has ended.", 404)(
                scope, receive, send
            )


async def _list_tools(context: ServerRequestContext[Any, Any], _: object) -> types.ListToolsResult:
    assert context.request is not None
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=t.name, description=t.description, input_schema={"type": "object", **t.parameters}
            )
            for t in context.request.scope["offer"].tools
        ]
    )


async def _call_tool(
    context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    assert context.request is not None
    request = ToolRequest(params.name, params.arguments or {}, context.request.headers, context.meta or {})
    try:
        answer = await context.request.scope["offer"].call(request)
    except StateboxError as error:
        raise MCPError(types.INTERNAL_ERROR, str(error)) from None
    return types.CallToolResult(content=[types.TextContent(text=answer.text)], is_error=answer.is_error)
