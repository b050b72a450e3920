"""A server on a thread of its own, for callers that are synchronous."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, suppress
from typing import Generic, Self, TypeVar

T = TypeVar("T")


class Background(Generic[T]):
    """Enters `serving` on another thread and stays in it until closed. Close it, or use it in a `with`."""

    def __init__(self, serving: AbstractAsyncContextManager[T]) -> None:
        self._started: Future[T] = Future()
        self._stopping: Future[None] = Future()
        work = self._stay_in(serving)
        self._thread = threading.Thread(target=asyncio.run, args=(work,), name="statebox-serve", daemon=True)
        self._thread.start()
        try:
            self._entered = self._started.result()
        except BaseException:
            self._stopping.set_result(None)
            raise

    def wait(self) -> None:
        """Block until another thread closes the server, or until Ctrl-C."""
        while self._thread.is_alive() and not self._stopping.done():
            with suppress(TimeoutError):  # A join that Ctrl-C cuts short would mark the thread as ended.
                self._stopping.result(0.5)

    def close(self) -> None:
        if not self._stopping.done():
            self._stopping.set_result(None)
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _stay_in(self, serving: AbstractAsyncContextManager[T]) -> None:
        try:
            async with serving as entered:
                self._started.set_result(entered)
                await asyncio.wrap_future(self._stopping)
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)
