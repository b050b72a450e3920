"""One MCP server for all trials of this process. It has its own thread, so any code can ask for a URL."""

import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache

from statebox.episode.turn import TrialOver, Turn
from statebox.errors import TrialError
from statebox.hosting.address import Address
from statebox.hosting.endpoints import ToolAnswer, ToolEndpoints, ToolRequest
from statebox.hosting.listener import listening

_starting = threading.Lock()


@contextmanager
def offered_on_loopback(turn: Turn) -> Iterator[str]:
    async def call(request: ToolRequest) -> ToolAnswer:
        try:
            answer = await turn.acall(request.name, request.arguments)
        except TrialOver:
            raise TrialError("The trial is over.") from None
        return ToolAnswer(str(answer), answer.is_error)

    with _starting:
        endpoints, url = _server()
    with endpoints.offering(turn.tools, call) as path:
        yield url + path


@cache
def _server() -> tuple[ToolEndpoints, str]:
    started: Future[tuple[ToolEndpoints, str]] = Future()

    async def serve() -> None:
        try:
            endpoints = ToolEndpoints()
            async with endpoints.running(), listening(endpoints, Address()) as url:
                started.set_result((endpoints, url))
                await asyncio.Event().wait()
        except Exception as error:
            started.set_exception(error)

    threading.Thread(target=asyncio.run, args=(serve(),), name="statebox-mcp", daemon=True).start()
    return started.result()
