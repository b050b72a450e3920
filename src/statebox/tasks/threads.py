"""Running users' code on threads that can be given up on.

The standard executors wait for their threads at exit, so one tool that never returns would hang the process.
Waking a thread also costs more than most tools do, so one thread takes the jobs of many trials at once.
"""

import asyncio
import ctypes
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from time import monotonic
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# The loop waits this long for a job. A slower one keeps its thread, and the others go on without it.
_BRIEF_SECONDS = 0.002
_MOST_TURNS = 7
_last_batch = 0
_idle: list[SimpleQueue["_Shift"]] = []
_queued: dict[asyncio.AbstractEventLoop, list["_Job[Any]"]] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class Abandoned(BaseException):
    """Raised inside work that nobody waits for any more."""


class _Job(Generic[T]):
    _result: T

    def __init__(self, work: Callable[[], T], waiter: asyncio.Future[None] | None = None) -> None:
        self._work, self._waiter = work, waiter
        self._failure: BaseException | None = None
        self._lock = threading.Lock()
        self._thread: int | None = None
        self.ended = False
        """Finished or abandoned, whichever came first."""

    def do(self) -> None:
        with self._lock:
            if self.ended:
                return
            self._thread = threading.get_ident()
        try:
            self._result = self._work()
        except BaseException as error:
            self._failure = error
        with self._lock:
            if self.ended:
                raise Abandoned  # The work may have caught the first.
            self.ended = True

    def abandon(self) -> None:
        """Python code stops at once. A sleep or other system call stops when it returns."""
        with self._lock:
            if self._thread and not self.ended:
                thread = ctypes.c_ulong(self._thread)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Abandoned))
            self.ended = True

    def wake(self) -> None:
        if self.ended and self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def wake_from_thread(self) -> None:
        if self._waiter:
            with suppress(RuntimeError):  # The loop has closed.
                self._waiter.get_loop().call_soon_threadsafe(self.wake)

    def result(self) -> T:
        if self._failure:
            raise self._failure
        return self._result


class _Shift:
    """One thread's work through a queue of jobs, until none is left or one takes too long."""

    def __init__(self, jobs: deque[_Job[Any]]) -> None:
        self._jobs = jobs
        self._lock = threading.Lock()
        self._over = threading.Lock()
        self._over.acquire()
        self._job_began: float | None = None
        self._is_watched = True
        try:
            inbox = _idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=_serve, args=[inbox], name="statebox-tool", daemon=True).start()
        inbox.put(self)

    def watch(self, seconds: float) -> bool:
        """Wait until the jobs are done, or say False once one of them has run for `seconds`."""
        left = seconds
        while not self._over.acquire(timeout=left):
            with self._lock:
                left = seconds if self._job_began is None else self._job_began + seconds - monotonic()
                if left <= 0:
                    self._is_watched = False
                    return False
        return True

    def work(self, inbox: SimpleQueue["_Shift"]) -> None:
        job = None
        while True:
            with self._lock:
                if not (self._is_watched and self._jobs):
                    self._job_began = None
                    break
                job, self._job_began = self._jobs.popleft(), monotonic()
            job.do()
        _idle.append(inbox)
        if job and not self._is_watched:
            job.wake_from_thread()
        self._over.release()


def _serve(inbox: SimpleQueue[_Shift]) -> None:
    with suppress(Abandoned):
        while True:
            inbox.get().work(inbox)


def _do_queued(loop: asyncio.AbstractEventLoop, turns: int = 1) -> None:
    global _last_batch
    if turns < min(_last_batch, _MOST_TURNS):  # While many trials are busy, more jobs are about to come.
        loop.call_soon(_do_queued, loop, turns + 1)
        return
    jobs = _queued.pop(loop)
    left, _last_batch = deque(jobs), len(jobs)
    while left:
        _Shift(left).watch(_BRIEF_SECONDS)
    for job in jobs:
        job.wake()


async def run_aside(work: Callable[[], T], on_cancel: Callable[[], None] = lambda: None) -> T:
    """Await `work`. Cancelling returns at once, whatever the work does."""
    loop = asyncio.get_running_loop()
    if loop not in _queued:
        _queued[loop] = []
        loop.call_soon(_do_queued, loop)
    _queued[loop].append(job := _Job(work, waiter := loop.create_future()))
    try:
        await waiter
    except asyncio.CancelledError:
        on_cancel()
        job.abandon()
        raise
    return job.result()


def run_within(seconds: float, work: Callable[[], T]) -> T:
    """Do `work`, or give it up and raise TimeoutError."""
    job = _Job(work)
    try:
        if not _Shift(deque([job])).watch(seconds):
            raise TimeoutError
        return job.result()
    finally:
        job.abandon()
