"""One worker process, as our side sees it: requests go down a pipe, and are answered in order."""

import asyncio
import marshal
import os
from collections import deque
from collections.abc import Mapping
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, cast

from statebox.errors import InputError, TrialError
from statebox.processes import kill_with_children
from statebox.suites.outside import serving
from statebox.suites.outside.cache import cache_folder

# A key may sit in a variable of any name, so a worker gets only those that are known to be harmless.
_HARMLESS = frozenset(
    (
        *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"),
        *("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
        *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERNAME"),
        *("USERPROFILE", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "PROGRAMFILES"),
    )
)
ANSWER_SECONDS = 300.0
"""For any request but a tool call, counted from when its turn comes."""
_TICK = 0.25


class DisplacedError(Exception):
    """A request was held up, or lost its worker, through another's fault. It can be made again elsewhere."""


class _Pending(NamedTuple):
    reply: asyncio.Future[Any]
    stall_seconds: float
    is_tool: bool


def worker_variables(extra: Mapping[str, str]) -> dict[str, str]:
    passed = {name.strip() for name in os.environ.get("STATEBOX_PASS_ENV", "").split(",")}
    return {
        **{name: value for name, value in os.environ.items() if name in _HARMLESS or name in passed},
        "PYTHONHASHSEED": "0",  # Sets come in one order, so that a trial can be played again.
        "PYTHONUTF8": "1",
        "PYTHONPYCACHEPREFIX": str(cache_folder() / "bytecode"),  # The checkout is never written to.
        **extra,
    }


class Worker(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.trials = 0
        self.retired = False
        """It is dead, or busy with a slow tool, and takes no new trial."""
        self._loop = asyncio.get_running_loop()
        self._pending: deque[_Pending] = deque()
        self._busy_since = 0.0
        self._received = bytearray()
        self._last_words = b""
        self._ended = self._loop.create_future()
        self.alive = True

    async def start(
        self, python: Path, host: str, arguments: tuple[Any, ...], extra: Mapping[str, str]
    ) -> None:
        command = (str(python), "-P", "-s", serving.__file__)
        try:
            await self._loop.subprocess_exec(
                lambda: self, *command, env=worker_variables(extra), start_new_session=True
            )
        except OSError as error:
            raise InputError(f"Cannot start {python}: {error}") from error
        try:
            await self.request((host, arguments))
        except BaseException:
            await self.close()
            raise

    def send(self, request: Any, stall_seconds: float = inf, is_tool: bool = False) -> asyncio.Future[Any]:
        if not self.alive:
            raise DisplacedError
        self._input.write(serving.frame(request))
        if not self._pending:
            self._busy_since = monotonic()
        self._pending.append(_Pending(self._loop.create_future(), stall_seconds, is_tool))
        return self._pending[-1].reply

    async def request(self, request: Any, stall_seconds: float = inf, is_tool: bool = False) -> Any:
        """The answer. Should it take `stall_seconds`, the requests behind it are sent elsewhere."""
        reply = self.send(request, stall_seconds, is_tool)
        try:
            outcome, value = await reply
        except asyncio.CancelledError:
            # A request that has only just begun is left to finish, or to the watch.
            if self._pending and self._pending[0].reply is reply and monotonic() - self._busy_since > _TICK:
                self.kill()
            raise
        if outcome == "done":
            return value
        raise {"input": InputError, "trial": TrialError, "displaced": DisplacedError}[outcome](value)

    def kill(self) -> None:
        """End the process and all that it started."""
        if not self.alive:
            return
        self.alive, self.retired = False, True
        kill_with_children(self._transport.get_pid(), self._transport.get_returncode())
        self._displace(0)
        self._pending.clear()

    async def close(self) -> None:
        self.kill()
        await asyncio.shield(self._ended)

    def _displace(self, first: int) -> None:
        for pending in list(self._pending)[first:]:
            if not pending.reply.done():
                pending.reply.set_result(("displaced", ""))

    def _watch(self) -> None:
        if not self.alive:
            return
        self._loop.call_later(_TICK, self._watch)
        if self._pending:
            reply, stall_seconds, is_tool = self._pending[0]
            busy = monotonic() - self._busy_since
            if busy > ANSWER_SECONDS and not is_tool:
                self._fail(f"gave no answer in {ANSWER_SECONDS:g} s: a server or a test hangs")
            elif busy > stall_seconds:
                self.retired = True
                self._displace(1)
                if reply.done():  # Nobody waits for it.
                    self.kill()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._input = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        self._watch()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._last_words = (self._last_words + data)[-1000:]
            return
        received = self._received
        received += data
        while self._pending and len(received) >= (
            end := serving.HEADER + int.from_bytes(received[: serving.HEADER])
        ):
            reply = self._pending.popleft().reply
            if not reply.done():
                reply.set_result(marshal.loads(received[serving.HEADER : end]))
            del received[:end]
            self._busy_since = monotonic()

    def process_exited(self) -> None:
        # The pipes may still hold answers, which tell whose request it died in.
        self._loop.call_later(_TICK if self.alive else 0, self._bury)

    def _fail(self, how: str) -> None:
        """End the worker, and blame the request that it was working on."""
        if self._pending and not (reply := self._pending[0].reply).done():
            words = self._last_words.decode(errors="replace").strip()
            reply.set_result(("trial", f"The suite's worker {how}.\n{words}".strip()))
        self.kill()

    def _bury(self) -> None:
        self._fail(f"ended with code {self._transport.get_returncode()}")
        self._transport.close()
        self._loop.call_soon(self._ended.set_result, None)
