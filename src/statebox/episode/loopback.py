"""One MCP server for all trials of this process. It has its own thread, so any code can ask for a URL."""

import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache

from statebox.episode.turn import TrialOver, Turn
from statebox.errors import TrialError
from statebox.hosting.address import Address
from statebox.hosting.background import Background
from statebox.hosting.endpoints import ToolAnswer, ToolEndpoints, ToolRequest
from statebox.hosting.listener import listening

_starting = threading.Lock()


class _Server(Background[str]):
    def __init__(self) -> None:
        self.endpoints = ToolEndpoints()
        super().__init__(self._serving())
        self.url = self._entered

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[str]:
        async with self.endpoints.running(), listening(self.endpoints, Address()) as url:
            yield url


@contextmanager
def offered_on_loopback(turn: Turn) -> Iterator[str]:
    async def call(request: ToolRequest) -> ToolAnswer:
        try:
            answer = await turn.acall(request.name, request.arguments)
        except TrialOver:
            raise TrialError("The trial is over.") from None
        return ToolAnswer(str(answer), answer.is_error)

    with _starting:
        server = _server()
    with server.endpoints.offering(turn.tools, call) as path:
        yield server.url + path


@cache
def _server() -> _Server:
    return _Server()
