"""A worker process: it plays the trials named on its standard input and answers on its standard output."""

import asyncio
import io
import os
import signal
import time
from collections.abc import Iterator
from contextlib import redirect_stderr, suppress
from itertools import islice
from threading import Thread
from typing import Any, BinaryIO

from statebox.errors import InputError, StateboxError
from statebox.processes import pipes_moved_aside
from statebox.runs.cast import connected
from statebox.runs.concurrent import closed_after
from statebox.runs.lanes import Briefing, Finished, LocalLane, News, frame, unframed
from statebox.runs.performer import Performer
from statebox.runs.plan import describe_tasks
from statebox.runs.sentinel import ended_if_frozen
from statebox.suites.load import load_suite

_SECONDS_TO_TIDY_UP = 3
_PIPE_BYTES = 2**16


def main() -> None:
    signal.signal(signal.SIGINT, lambda *_: None)
    source, sink = pipes_moved_aside()
    orders, answers = _messages(source), os.fdopen(sink, "wb", _PIPE_BYTES)
    with suppress(asyncio.CancelledError, OSError):
        try:
            for briefing, *_ in islice(orders, 1):  # Nothing follows it until this process is ready.
                with ended_if_frozen(briefing.plan.limits.tool_seconds):
                    asyncio.run(_serve(briefing, orders, answers))
        except StateboxError as error:
            answers.write(frame((InputError if isinstance(error, InputError) else StateboxError)(str(error))))
            answers.flush()
    os._exit(0)


def _messages(pipe: int) -> Iterator[list[Any]]:
    """Those that arrive together come together."""
    received = bytearray()
    with suppress(OSError):
        while chunk := os.read(pipe, _PIPE_BYTES):
            received += chunk
            if messages := list(unframed(received)):
                yield messages


async def _serve(briefing: Briefing, orders: Iterator[list[Any]], answers: BinaryIO) -> None:
    loop, serving = asyncio.get_running_loop(), asyncio.current_task()
    assert serving

    def start(trials: list[tuple[str, int]]) -> None:
        for trial in trials:
            lane.start(*trial)

    def listen() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            for trials in orders:
                loop.call_soon_threadsafe(start, trials)
            loop.call_soon_threadsafe(serving.cancel)
        time.sleep(_SECONDS_TO_TIDY_UP)
        os._exit(1)

    Thread(target=listen, daemon=True).start()
    with redirect_stderr(io.StringIO()):  # The parent has shown the suite's warnings.
        suite = load_suite(briefing.suite_path, briefing.plan.select)
    news: asyncio.Queue[News] = asyncio.Queue()
    async with closed_after(suite):
        if set(describe_tasks(suite)) != set(briefing.tasks):
            raise InputError(f"{briefing.suite_path} loads with other tasks, rows or tools than the run's.")
        await suite.prepare()
        async with connected(briefing.plan.cast.models(), briefing.processes) as clients:
            lane = LocalLane(Performer(suite, briefing.plan, clients), news)
            try:
                news.put_nowait(None)
                while True:
                    item = await news.get()
                    if isinstance(item, Exception):
                        raise item
                    answers.write(frame(item.trial if isinstance(item, Finished) else None))
                    if news.empty():
                        answers.flush()
            finally:
                await lane.close()
