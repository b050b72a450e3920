"""A worker process: it plays the trials named on its standard input and answers on its standard output."""

import asyncio
import io
import os
import pickle
import signal
import time
from collections.abc import Iterator
from contextlib import redirect_stderr, suppress
from threading import Thread
from typing import Any, BinaryIO

from statebox.errors import InputError, StateboxError
from statebox.runs.cast import connected
from statebox.runs.concurrent import closed_after
from statebox.runs.lanes import FRAME_LENGTH, Briefing, Finished, LocalLane, News, frame
from statebox.runs.performer import Performer
from statebox.runs.plan import describe_tasks
from statebox.suites.load import load_suite

_SECONDS_TO_TIDY_UP = 3


def main() -> None:
    signal.signal(signal.SIGINT, lambda *_: None)
    # The pipes move aside, so that a tool which prints or reads cannot garble them.
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with suppress(asyncio.CancelledError, OSError):
        try:
            asyncio.run(_serve(_messages(orders), answers))
        except StateboxError as error:
            answers.write(frame((InputError if isinstance(error, InputError) else StateboxError)(str(error))))
            answers.flush()
    os._exit(0)


def _messages(pipe: BinaryIO) -> Iterator[Any]:
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        while len(head := pipe.read(FRAME_LENGTH.size)) == FRAME_LENGTH.size:
            yield pickle.loads(pipe.read(FRAME_LENGTH.unpack(head)[0]))


async def _serve(orders: Iterator[Any], answers: BinaryIO) -> None:
    briefing: Briefing | None = next(orders, None)
    serving = asyncio.current_task()
    if briefing is None or serving is None:
        return
    loop = asyncio.get_running_loop()

    def listen() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            for task, repeat in orders:
                loop.call_soon_threadsafe(lane.start, task, repeat)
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
                    answers.flush()
            finally:
                await lane.close()
