"""Working on many trials at once."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from statebox.episode.suite import Suite

MOST_LIVE = 10_000
T = TypeVar("T")


@asynccontextmanager
async def closed_after(suite: Suite) -> AsyncIterator[None]:
    try:
        yield
    finally:
        await suite.close()


async def in_order(
    jobs: Iterable[Coroutine[Any, Any, T]], at_once: int, deliver: Callable[[T], object]
) -> None:
    """Run jobs side by side, drawing them as there is room, and deliver their results in their order."""
    live: deque[asyncio.Task[T]] = deque()
    try:
        for job in jobs:
            live.append(asyncio.create_task(job))
            if len(live) >= at_once:
                deliver(await live.popleft())
        while live:
            deliver(await live.popleft())
    finally:
        for task in live:
            task.cancel()
        await asyncio.gather(*live, return_exceptions=True)
