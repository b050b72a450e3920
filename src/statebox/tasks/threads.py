"""Running users' code on threads that can be given up on.

The standard executors wait for their threads at exit, so one tool that never returns would hang the process.
"""

import asyncio
import ctypes
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# Most work ends within this time, and waiting for it costs less than a trip through the event loop.
_BRIEF_SECONDS = 0.002
_idle: list["_Worker"] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class Abandoned(BaseException):
    """Raised inside work that nobody waits for any more."""


class _Job(Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        self.work = work
        self.future: Future[T] = Future()
        self.future.set_running_or_notify_cancel()
        self.lock = threading.Lock()
        self.pending = threading.Lock()
        """Held until the future is done. Waiting on it is far cheaper than waiting on the future."""
        self.pending.acquire()
        self.ended = False
        """Finished or abandoned, whichever came first."""
        try:
            self.worker = _idle.pop()
        except IndexError:
            self.worker = _Worker(name="statebox-tool", daemon=True)
            self.worker.start()
        self.worker.inbox.put(self)

    def abandon(self) -> None:
        """Python code stops at once. A sleep or other system call stops when it returns."""
        with self.lock:
            if not self.ended:
                self.ended = True
                thread = ctypes.c_ulong(self.worker.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Abandoned))


class _Worker(threading.Thread):
    def __init__(self, name: str, daemon: bool) -> None:
        super().__init__(name=name, daemon=daemon)
        self.inbox: SimpleQueue[_Job[Any]] = SimpleQueue()

    def run(self) -> None:
        with suppress(Abandoned):
            while self._do(self.inbox.get()):
                pass

    def _do(self, job: _Job[Any]) -> bool:
        result, failure = None, None
        try:
            result = job.work()
        except BaseException as error:
            failure = error
        with job.lock:
            if job.ended:
                return False
            job.ended = True
        _idle.append(self)
        if failure is None:
            job.future.set_result(result)
        else:
            job.future.set_exception(failure)
        job.pending.release()
        return True


async def run_aside(work: Callable[[], T], on_cancel: Callable[[], None] = lambda: None) -> T:
    """Await `work`. Cancelling returns at once, whatever the work does."""
    job = _Job(work)
    try:
        if not job.pending.acquire(timeout=_BRIEF_SECONDS):
            return await asyncio.wrap_future(job.future)
    except (asyncio.CancelledError, KeyboardInterrupt):
        on_cancel()
        job.abandon()
        raise
    return job.future.result()


def run_within(seconds: float, work: Callable[[], T]) -> T:
    """Do `work`, or give it up and raise TimeoutError."""
    job = _Job(work)
    try:
        return job.future.result(seconds)
    finally:
        job.abandon()
