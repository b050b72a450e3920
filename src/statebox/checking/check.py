"""Proving that a suite's tasks are tight, with no model."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence

from statebox.arguments import StrPath, listed
from statebox.checking.baseline import calls_of
from statebox.checking.problems import Checked, CheckResult
from statebox.checking.sharing import Share, check_elsewhere, check_here
from statebox.episode.blocking import wait_for
from statebox.episode.play import play_steps
from statebox.episode.suite import Suite
from statebox.runs.concurrent import closed_after
from statebox.runs.growth import usable_cores
from statebox.runs.progress import bar
from statebox.suites.load import load_suite

_SECONDS_TO_SAMPLE = 2.0
# With less work than this for each process, starting one and loading its tasks would not pay.
_SECONDS_PER_SHARE = 5.0


def check(suite: StrPath, tasks: Sequence[str] = (), progress: bool = False) -> CheckResult:
    """Attack each task and vary its reference. Name those that a wrong trial passes or a right one fails."""
    loaded = load_suite(suite, listed(tasks))
    return wait_for(check_suite(loaded, progress, usable_cores()))


async def check_suite(suite: Suite, progress: bool = False, processes: int = 1) -> CheckResult:
    """Other `processes` load the suite from its path."""
    done: dict[str, Checked] = {}
    waiting = deque(suite.tasks)
    async with closed_after(suite):
        await suite.prepare()
        readers = await _readers(suite)
        with bar("Checking", len(waiting), progress) as advance:

            def keep(checked: Checked) -> None:
                done[checked.task] = checked
                advance()

            working = [asyncio.create_task(check_here(suite, waiting, readers, keep))]
            try:
                for tasks in await _shares(waiting, done, processes, working[0]):
                    share = Share(str(suite.path), tasks, readers)
                    working.append(asyncio.create_task(check_elsewhere(share, keep)))
                await asyncio.gather(*working)
            finally:
                for work in working:
                    work.cancel()
                await asyncio.wait(working)
            # What another process left undone is done here, where any lasting fault shows its message.
            await check_here(suite, deque(id for id in suite.tasks if id not in done), readers, keep)
    return CheckResult.of([done[id] for id in suite.tasks])


async def _readers(suite: Suite) -> list[str]:
    """Tools that no reference writes with. An outside benchmark's references may fail in calling those."""
    writers: set[str] = set()
    ran_clean: set[str] = set()
    for task in suite.tasks.values() if suite.provenance.kind != "statebox" else ():
        for call in (await play_steps(suite, task, calls_of(task), state_only=True)).calls:
            if call.changes or call.status in ("ok", "empty"):
                (writers if call.changes else ran_clean).add(call.name)
    return sorted(ran_clean - writers)


async def _shares(
    waiting: deque[str], done: dict[str, Checked], most: int, working: asyncio.Task[None]
) -> list[list[str]]:
    """Once the pace is known, take as many shares out of `waiting` as are worth a process each."""
    began, total = time.monotonic(), len(waiting)
    while most > 1 and waiting and not working.done():
        await asyncio.wait([working], timeout=_SECONDS_TO_SAMPLE)
        seconds_left = (
            (time.monotonic() - began) * len(waiting) / max(len(done), (total - len(waiting)) / 2, 1)
        )
        if (count := min(most, len(waiting), int(seconds_left / _SECONDS_PER_SHARE))) > 1:
            own, *others = (list(waiting)[start::count] for start in range(count))
            waiting.clear()
            waiting.extend(own)
            return others
    return []
