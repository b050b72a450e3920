"""Work that all trials of a task share, though they start together."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from statebox.tasks.task import Task

T = TypeVar("T")


class OncePerTask(Generic[T]):
    """A failure is not kept: the next trial tries again."""

    def __init__(self, work: Callable[[Task], Awaitable[T]]) -> None:
        self._work = work
        self._done: dict[str, T] = {}
        # A lock goes with its last user, since the next may be in another event loop.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def __call__(self, task: Task) -> T:
        if task.id not in self._done:
            async with self._locks.setdefault(task.id, asyncio.Lock()):
                if task.id not in self._done:
                    self._done[task.id] = await self._work(task)
        return self._done[task.id]
