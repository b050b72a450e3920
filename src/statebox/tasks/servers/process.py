"""One running MCP server.

The SDK's own stdio transport hides the process, and spares the children of a server that exits by itself.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import Client
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from statebox.processes import kill_with_children
from statebox.redaction import redact
from statebox.tasks.servers.settings import ServerSettings

MAX_MESSAGE_BYTES = 64 * 2**20
_KEPT_OUTPUT_BYTES = 4000
_EXIT_POLL_SECONDS = 0.2


class ServerProcess:
    """Lives on one event loop."""

    def __init__(self, settings: ServerSettings, address: str) -> None:
        self._settings = settings
        self._variables = settings.variables(address)
        self._secrets = settings.secrets(address)
        self._output = b""
        self._process: asyncio.subprocess.Process | None = None
        self._ending = asyncio.Event()
        self.client: asyncio.Future[Client | None] = asyncio.get_running_loop().create_future()
        """Set once the server has answered the handshake, or to None if it never does."""
        self._life = asyncio.create_task(self._live())

    @property
    def is_alive(self) -> bool:
        return not self._ending.is_set() and self._process is not None and self._process.returncode is None

    async def end(self) -> None:
        """Kill it and all that it started."""
        self._ending.set()
        await asyncio.shield(self._life)

    async def last_words(self) -> str:
        """Ends it, and tells how it ended and what it last wrote outside the protocol."""
        if self._process:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _EXIT_POLL_SECONDS)
        code = self._process.returncode if self._process else None
        await self.end()
        output = redact(self._output.decode(errors="replace").strip(), self._secrets)
        lines = "".join(f"\n  {line}" for line in output.splitlines()[-20:] if line.strip())
        return ("" if code is None else f" It exited with code {code}.") + (lines and f" It wrote:{lines}")

    async def _live(self) -> None:
        try:
            # A group of its own lets orphans be found, and keeps the terminal's Ctrl-C from it.
            self._process = process = await asyncio.create_subprocess_exec(
                *self._settings.command,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                cwd=self._settings.folder,
                env=get_default_environment() | self._variables,
                start_new_session=True,
                limit=MAX_MESSAGE_BYTES,
            )
        except (OSError, ValueError) as error:
            self._output = str(error).encode()
            self.client.set_result(None)
            return
        tasks = [asyncio.create_task(work) for work in (self._converse(process), self._overhear(process))]
        # A child that holds the pipes keeps them from telling that the server has gone.
        while process.returncode is None and not self._ending.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ending.wait(), _EXIT_POLL_SECONDS)
        self._ending.set()
        kill_with_children(process.pid, process.returncode)
        await asyncio.wait([*tasks, asyncio.create_task(process.wait())], timeout=2)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _converse(self, process: asyncio.subprocess.Process) -> None:
        try:
            # Every server knows the handshake, while some older ones die of the newer probe.
            transport = self._transport(process)
            async with Client(transport, mode="legacy", cache=None, validate_tool_results=False) as client:
                self.client.set_result(client)
                await self._ending.wait()
        finally:
            if not self.client.done():
                self.client.set_result(None)

    @asynccontextmanager
    async def _transport(self, process: asyncio.subprocess.Process) -> AsyncIterator[Any]:
        heard, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, to_say = anyio.create_memory_object_stream[SessionMessage]()

        async def listen() -> None:
            assert process.stdout
            with heard, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for line in self._lines(process.stdout):
                    try:
                        # Pydantic's own parser refuses the half emoji that JavaScript's `slice` leaves.
                        said = json.loads(line.decode(errors="replace"))
                        message = jsonrpc_message_adapter.validate_python(said, by_name=False)
                    except (ValueError, RecursionError):
                        self._keep(line)  # A stray print.
                    else:
                        await heard.send(SessionMessage(message))

        async def speak() -> None:
            assert process.stdin
            with to_say:
                async for said in to_say:
                    line = said.message.model_dump_json(by_alias=True, exclude_unset=True)
                    if not process.stdin.is_closing():
                        process.stdin.write(f"{line}\n".encode())

        with incoming, outgoing:
            async with anyio.create_task_group() as group:
                group.start_soon(listen)
                group.start_soon(speak)
                yield incoming, outgoing
                group.cancel_scope.cancel()

    async def _lines(self, output: asyncio.StreamReader) -> AsyncIterator[bytes]:
        try:
            async for line in output:
                yield line
        except ValueError:
            self._keep(f"[a message of over {MAX_MESSAGE_BYTES >> 20} MB, which is too long]\n".encode())

    async def _overhear(self, process: asyncio.subprocess.Process) -> None:
        assert process.stderr
        while chunk := await process.stderr.read(2**16):
            self._keep(chunk)

    def _keep(self, output: bytes) -> None:
        self._output += output
        if len(self._output) > _KEPT_OUTPUT_BYTES:
            # Whole lines only, since half a password would not be recognised.
            self._output = self._output[-_KEPT_OUTPUT_BYTES:].partition(b"\n")[2]
