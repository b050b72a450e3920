"""Two ways to an MCP server, each as a function from a request to its result."""

import json
import os
import subprocess
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from itertools import count
from tempfile import TemporaryFile
from typing import Any

from statebox.errors import TrialError
from statebox.suites.thinkingbox.worker.results import json_object


class RefusedError(Exception):
    """The server answered with a JSON-RPC error."""


class ProcessConnection:
    """MCP over a child's standard streams: one JSON-RPC message a line.

    It is written out here because the server's environment need not hold the SDK, and importing the SDK
    would nearly double the cost of a trial.
    """

    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        self._name, self._ids = name, count(1)
        self._log = TemporaryFile()  # noqa: SIM115 (it lasts as long as the server)
        variables = {"FASTMCP_LOG_LEVEL": "WARNING", "FASTMCP_CHECK_FOR_UPDATES": "off", **os.environ}
        try:
            self._process = subprocess.Popen(
                settings["command"],
                cwd=settings["cwd"],
                env={**variables, **settings["env"]},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
        except OSError as error:
            raise TrialError(f"Cannot start the server {name}: {error}") from None
        client = {"name": "statebox", "version": "1"}
        self.request(
            "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        )
        self._send(method="notifications/initialized")

    def _send(self, **message: Any) -> None:
        assert self._process.stdin
        with suppress(OSError):  # A server that has ended is reported when its answer does not come.
            self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._process.stdin.flush()

    def request(self, method: str, params: dict[str, Any]) -> Any:
        self._send(id=(number := next(self._ids)), method=method, params=params)
        for line in self._process.stdout or ():
            message = json_object(line.decode(errors="replace")) or {}
            if message.get("jsonrpc") != "2.0" or "id" not in message:
                continue  # A notification, or a tool's stray print.
            if message.get("method") == "ping":
                self._send(id=message["id"], result={})
            elif "method" in message:
                self._send(id=message["id"], error={"code": -32601, "message": "Method not found"})
            elif message["id"] == number:
                if "error" in message:
                    raise RefusedError(message["error"].get("message", ""))
                return message["result"]
        self._log.seek(0)
        last_words = self._log.read()[-1000:].decode(errors="replace").strip()
        raise TrialError(f"The server {self._name} ended.\n{last_words}".strip())

    def close(self) -> None:
        assert self._process.stdin
        with suppress(OSError, subprocess.TimeoutExpired):
            self._process.stdin.close()
            self._process.wait(2)
        self._process.kill()


class RemoteConnection:
    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        self._name, self._stack = name, ExitStack()
        self._sdk = sdk = import_module("mcp")
        transport = (
            import_module("mcp.client.sse").sse_client
            if settings["transport"] == "sse"
            else import_module("mcp.client.streamable_http").streamablehttp_client
        )
        self._portal = portal = self._stack.enter_context(
            import_module("anyio.from_thread").start_blocking_portal()
        )
        streams = transport(settings["endpoint"], headers=settings["headers"], timeout=settings["timeout"])
        try:
            read, write, *_ = self._stack.enter_context(portal.wrap_async_context_manager(streams))
            session = portal.wrap_async_context_manager(sdk.ClientSession(read, write))
            self._session = self._stack.enter_context(session)
            portal.call(self._session.initialize)
        except Exception as error:
            self.close()
            raise TrialError(f"Cannot reach the server {name} ({type(error).__name__}).") from None

    def request(self, method: str, params: dict[str, Any]) -> Any:
        send = self._session.list_tools if method == "tools/list" else self._session.call_tool
        try:
            result = self._portal.call(partial(send, **params))
        except self._sdk.McpError as error:
            raise RefusedError(str(error)) from None
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    def close(self) -> None:
        with suppress(Exception):
            self._stack.close()
