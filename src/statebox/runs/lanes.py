"""Where trials are played: in this process or in a worker. Both tell their news on one queue."""

import asyncio
import pickle
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from typing import Any, Protocol, cast

from msgspec import Struct

from statebox.processes import Collector, command_for
from statebox.runs.info import TaskInfo
from statebox.runs.plan import Plan
from statebox.runs.rows import PackedTrial

_FRAME_LENGTH = struct.Struct(">Q")
_TURNS_TO_START = 16
WORKER = "statebox.runs.worker"


class Briefing(Struct, frozen=True):
    """A worker's first message. It travels by pipe, because it holds keys."""

    suite_path: str
    tasks: tuple[TaskInfo, ...]
    plan: Plan
    processes: int
    """How many processes share each rate limit."""


class Plays(Protocol):
    async def play(self, task: str, repeat: int, /) -> PackedTrial: ...


class Lane(Protocol):
    live: set[tuple[str, int]]
    ready: bool

    def start(self, task: str, repeat: int) -> None: ...

    async def close(self) -> None: ...


class Finished(Struct, frozen=True):
    lane: Lane
    trial: PackedTrial


class Lost(Struct, frozen=True):
    lane: Lane


News = Finished | Lost | Exception | None
"""An exception ends the run. None only wakes the scheduler."""


def frame(message: Any) -> bytes:
    body = pickle.dumps(message)
    return _FRAME_LENGTH.pack(len(body)) + body


def unframed(received: bytearray) -> Iterator[Any]:
    """Take each whole message off the front."""
    while len(received) >= _FRAME_LENGTH.size:
        end = _FRAME_LENGTH.size + _FRAME_LENGTH.unpack_from(received)[0]
        if len(received) < end:
            return
        message = pickle.loads(received[_FRAME_LENGTH.size : end])
        del received[:end]
        yield message


class LocalLane:
    ready = True

    def __init__(self, performer: Plays, news: asyncio.Queue[News]) -> None:
        self.live: set[tuple[str, int]] = set()
        self._performer = performer
        self._news = news
        self._playing: set[asyncio.Task[None]] = set()
        self._starting: deque[tuple[str, int]] = deque()
        self._collector = Collector()

    def start(self, task: str, repeat: int) -> None:
        if not self._starting:
            asyncio.get_running_loop().call_soon(self._start_some)
        self._starting.append((task, repeat))

    def _start_some(self) -> None:
        """Trials that start together end together, and then a worker would wait idle for its next ones."""
        for _ in range(ceil(len(self._starting) / _TURNS_TO_START)):
            playing = asyncio.create_task(self._play(*self._starting.popleft()))
            self._playing.add(playing)
            playing.add_done_callback(self._playing.discard)
        self._collector.allow_for(len(self._playing))
        if self._starting:
            asyncio.get_running_loop().call_soon(self._start_some)

    async def _play(self, task: str, repeat: int) -> None:
        try:
            self._news.put_nowait(Finished(self, await self._performer.play(task, repeat)))
        except Exception as error:
            self._news.put_nowait(error)

    async def close(self) -> None:
        self._starting.clear()
        self._collector.restore()
        for playing in self._playing:
            playing.cancel()
        await asyncio.gather(*self._playing, return_exceptions=True)


class WorkerLane(asyncio.SubprocessProtocol):
    """A worker process. It ends when its standard input does, so it cannot outlive this one."""

    def __init__(self, briefing: Briefing, news: asyncio.Queue[News]) -> None:
        self.live: set[tuple[str, int]] = set()
        self.ready = False
        self._briefing = briefing
        self._news = news
        self._received = bytearray()
        self._orders = bytearray()
        self._ended = asyncio.Event()

    async def spawn(self) -> None:
        # In a session of its own it misses the terminal's Ctrl-C, and is stopped in good order from here.
        self._process, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            *command_for(WORKER),
            stderr=None,
            start_new_session=True,
        )
        self._input = cast(asyncio.WriteTransport, self._process.get_pipe_transport(0))
        self._input.write(frame(self._briefing))

    def start(self, task: str, repeat: int) -> None:
        if not self._orders:
            asyncio.get_running_loop().call_soon(self._send_orders)
        self._orders += frame((task, repeat))

    def _send_orders(self) -> None:
        """Together, since each write wakes the worker."""
        orders, self._orders = self._orders, bytearray()
        if not self._input.is_closing():
            self._input.write(orders)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._received += data
        for message in unframed(self._received):
            # A worker's trials go to other processes, and this one meets any lasting fault itself.
            if not isinstance(message, Exception):
                self.ready = True  # Its first message, None, says just that.
                self._news.put_nowait(None if message is None else Finished(self, message))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._news.put_nowait(Lost(self))

    def process_exited(self) -> None:
        self._ended.set()

    async def close(self) -> None:
        self._input.close()
        if not self.ready:
            self._process.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), 10)
        self._process.close()
