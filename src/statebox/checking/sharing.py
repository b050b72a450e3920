"""Checking many tasks, in this process or in one started for them."""

import asyncio
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from subprocess import DEVNULL, PIPE

import msgspec
from msgspec import Struct

from statebox.checking.problems import Checked
from statebox.checking.task_check import TaskCheck
from statebox.episode.episode import Limits
from statebox.episode.suite import Suite
from statebox.processes import command_for, pipes_moved_aside
from statebox.runs.concurrent import closed_after
from statebox.runs.sentinel import ended_if_frozen
from statebox.suites.load import load_suite

_TASKS_AT_ONCE = 16
_LONGEST_ANSWER = 2**30

Keep = Callable[[Checked], object]


class Share(Struct, frozen=True):
    suite: str
    tasks: list[str]
    readers: list[str]


async def check_here(suite: Suite, waiting: deque[str], readers: Collection[str], keep: Keep) -> None:
    async def work() -> None:
        while waiting:
            keep(await TaskCheck(suite, suite.tasks[waiting.popleft()], readers).run())

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(_TASKS_AT_ONCE):
                group.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def check_elsewhere(share: Share, keep: Keep) -> None:
    """A process that fails leaves the rest of its share undone."""
    with suppress(OSError, msgspec.DecodeError):
        process = await asyncio.create_subprocess_exec(
            *command_for(__name__), stdin=PIPE, stdout=PIPE, stderr=DEVNULL, limit=_LONGEST_ANSWER
        )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(msgspec.json.encode(share))
            process.stdin.close()
            async for line in process.stdout:
                keep(msgspec.json.decode(line, type=Checked))
        except BaseException:
            with suppress(ProcessLookupError):
                process.terminate()
            raise
        finally:
            await process.wait()


def main() -> None:
    """If its parent has gone, it fails to answer, and so ends."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    share = msgspec.json.decode(sys.stdin.buffer.read(), type=Share)
    answers = os.fdopen(pipes_moved_aside()[1], "wb")
    suite = load_suite(share.suite, share.tasks)

    def answer(checked: Checked) -> None:
        answers.write(msgspec.json.encode(checked) + b"\n")
        answers.flush()

    async def work() -> None:
        async with closed_after(suite):
            await suite.prepare()
            await check_here(suite, deque(share.tasks), share.readers, answer)

    with ended_if_frozen(Limits().tool_seconds):
        asyncio.run(work())
