"""Running a coroutine from ordinary code."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but also where a loop is running already, as in a notebook."""
    if not _loop_is_running():
        return asyncio.run(work)
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def drive() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(drive).result()
        except KeyboardInterrupt:
            if not loop.is_closed():
                loop.call_soon_threadsafe(task.cancel)
            raise


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
