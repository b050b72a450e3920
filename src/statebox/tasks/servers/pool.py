"""The servers of one world, each with a database of its own, and the trials that queue for them."""

import asyncio
import os
import threading
import weakref
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from msgspec import Struct

from statebox.state.backend import Snapshot, StateLostError
from statebox.state.outlet import Outlet
from statebox.tasks.servers.process import ServerProcess
from statebox.tasks.servers.settings import ServerSettings
from statebox.tasks.threads import run_aside

T = TypeVar("T")


class Seat(Struct):
    outlet: Outlet
    server: ServerProcess | None = None


class Visit:
    """One trial's use of a seat. Any thread may read it."""

    def __init__(self, start: Snapshot) -> None:
        self.start = start
        self.admitted: Future[None] = Future()
        """Set when its server is starting, or will not."""
        self.seated: Future[Seat] = Future()
        """Set when its server answers."""
        self.is_spoilt = False
        """A call was cut off, so neither the server nor the database can serve again."""
        self.over = asyncio.Event()
        for future in (self.admitted, self.seated):
            future.set_running_or_notify_cancel()


class ServerPool:
    """Its work runs on a loop of its own, since loading a suite is synchronous and trials are not."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self._lock = threading.Lock()
        self._running: _Running | None = None

    def begin(self, start: Snapshot) -> tuple[Visit, Future[None]]:
        """A visit, and a future that is set once it has been cleared up after."""
        visit = Visit(start)
        running = self._started()
        return visit, asyncio.run_coroutine_threadsafe(running.host(visit), running.loop)

    def end(self, visit: Visit) -> None:
        if running := self._running:
            running.loop.call_soon_threadsafe(visit.over.set)

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._started().loop).result()

    def close(self) -> None:
        with self._lock:
            if self._running:
                self._running = None
                self._shut_down()

    def _started(self) -> "_Running":
        with self._lock:
            if self._running is None:
                self._running = _Running(self.settings)
                # This also runs at exit, for a suite that nobody closed.
                self._shut_down = weakref.finalize(self, self._running.shut_down)
            return self._running


class _Running:
    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self._idle: list[Seat] = []
        self._seats = 0
        self._visits: dict[Visit, asyncio.Task[Any] | None] = {}
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        # More at once would only make each start slower, until it timed out.
        self._starting = asyncio.Semaphore(os.cpu_count() or 1)
        self._closing = asyncio.Event()
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._drive, name="statebox-servers", daemon=True)
        self._thread.start()

    def shut_down(self) -> None:
        self.loop.call_soon_threadsafe(self._closing.set)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _drive(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._clear_up_at_close())

    async def _clear_up_at_close(self) -> None:
        await self._closing.wait()
        while self._visits:
            for visit in self._visits:
                visit.over.set()
            await asyncio.wait(filter(None, list(self._visits.values())))
        for seat in self._idle:
            await self._destroy(seat, at_close=True)

    async def host(self, visit: Visit) -> None:
        self._visits[visit] = asyncio.current_task()
        seat, failure = None, StateLostError("The trial ended before its tool server started.")
        try:
            seat = await self._take_seat(visit)
            if seat and await self._start_server(seat, visit):
                visit.seated.set_result(seat)
                await visit.over.wait()
        except StateLostError as error:
            failure = error
        finally:
            if not visit.admitted.done():
                visit.admitted.set_result(None)
            if not visit.seated.done():
                visit.seated.set_exception(failure)
            if seat:
                await self._release(seat, visit)
            del self._visits[visit]

    async def _take_seat(self, visit: Visit) -> Seat | None:
        """One whose database is in the trial's starting state."""
        while found := await self._free_seat(visit):
            seat, is_new = found
            if seat.server and not seat.server.is_alive:
                await self._end_server(seat)
            try:
                await run_aside(lambda: seat.outlet.show(visit.start, seat.server is not None))  # noqa: B023
                return seat
            except StateLostError:
                await self._destroy(seat)
                if is_new:
                    raise
        return None

    async def _free_seat(self, visit: Visit) -> tuple[Seat, bool] | None:
        async with self._queue:
            while not visit.over.is_set():
                self._freed.clear()
                if self._idle:
                    return self._idle.pop(), False
                if self._seats < self._settings.processes and (
                    outlet := await run_aside(lambda: visit.start.expose(needed=self._seats == 0))
                ):
                    self._seats += 1
                    return Seat(outlet), True
                await _first(self._freed.wait(), visit.over.wait())
        return None

    async def _start_server(self, seat: Seat, visit: Visit) -> bool:
        if seat.server:
            visit.admitted.set_result(None)
            return True
        async with self._starting:
            if visit.over.is_set():
                return False
            # Only now, so that what a server reads as it starts is the task's own state.
            server = seat.server = ServerProcess(self._settings, seat.outlet.address)
            visit.admitted.set_result(None)
            seconds = self._settings.start_seconds
            await _first(asyncio.wait([server.client], timeout=seconds), visit.over.wait())
        if server.client.done() and server.client.result():
            return True
        fault = "did not start" if server.client.done() else f"did not answer within {seconds} seconds"
        words = "" if visit.over.is_set() else seat.outlet.hide(await server.last_words())
        await self._end_server(seat)
        raise StateLostError(f"The tool server {fault}.{words}")

    async def _release(self, seat: Seat, visit: Visit) -> None:
        if visit.is_spoilt:
            await self._destroy(seat)
            return
        if not self._settings.stateless:
            await self._end_server(seat)
        self._idle.append(seat)
        self._freed.set()

    async def _end_server(self, seat: Seat) -> None:
        if seat.server:
            await seat.server.end()
            seat.server = None

    async def _destroy(self, seat: Seat, at_close: bool = False) -> None:
        await self._end_server(seat)
        if at_close:  # The interpreter may be exiting, and then starts no thread.
            seat.outlet.close()
        else:
            await run_aside(seat.outlet.close)
        self._seats -= 1
        self._freed.set()


async def _first(*works: Coroutine[Any, Any, Any]) -> None:
    tasks = [asyncio.create_task(work) for work in works]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
