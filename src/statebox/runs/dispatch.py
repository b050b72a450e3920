"""Keeps as many trials live as a run allows, over this process and its workers."""

import asyncio
from contextlib import suppress

from statebox.errors import StateboxError
from statebox.runs.growth import Growth
from statebox.runs.lanes import Briefing, Finished, Lane, LocalLane, Lost, News, Plays, WorkerLane
from statebox.runs.ledger import Ledger
from statebox.runs.progress import Progress

_TICK_SECONDS = 0.25


class Dispatcher:
    def __init__(
        self,
        ledger: Ledger,
        performer: Plays | None,
        briefing: Briefing | None,
        concurrency: int,
        growth: Growth | None,
    ) -> None:
        self._ledger = ledger
        self._briefing = briefing
        self._concurrency = concurrency
        self._growth = growth
        self._news: asyncio.Queue[News] = asyncio.Queue()
        self._lanes: list[Lane] = [LocalLane(performer, self._news)] if performer else []

    async def play_all(self, progress: Progress) -> None:
        ticking = asyncio.create_task(self._tick())
        try:
            if self._ledger.schedule.waiting and self._lanes and self._briefing:
                await self._grow_to(self._briefing.processes, progress)
            while self._fill():
                await self._hear(await self._news.get(), progress)
                while not self._news.empty():
                    await self._hear(self._news.get_nowait(), progress)
                progress.refresh()
                if self._growth and all(lane.ready for lane in self._lanes):
                    wanted = self._growth.wanted(len(self._lanes), self._ledger.schedule.waiting)
                    await self._grow_to(wanted, progress)
        finally:
            ticking.cancel()
            await self._close()

    async def _close(self) -> None:
        await asyncio.gather(*(lane.close() for lane in self._lanes))
        self._store_the_rest()

    def _fill(self) -> bool:
        """Start what may start, where fewest trials are live, and say whether the run goes on."""
        schedule = self._ledger.schedule
        if not (ready := [lane for lane in self._lanes if lane.ready]):
            return schedule.waiting > 0 and self._ledger.may_spend
        while schedule.live < self._concurrency:
            lane = min(ready, key=lambda lane: len(lane.live))
            if not (trial := self._ledger.start(id(lane))):
                break
            lane.live.add(trial)
            lane.start(*trial)
        return schedule.live > 0

    async def _hear(self, news: News, progress: Progress) -> None:
        if isinstance(news, Finished):
            self._store(news)
        elif isinstance(news, Lost):
            await self._lose(news.lane, progress)
        elif news is not None:
            raise news

    def _store(self, news: Finished) -> None:
        trial = self._ledger.finish(news.trial)
        news.lane.live.remove((trial.task, trial.repeat))

    def _store_the_rest(self) -> None:
        """Trials that ended while the run was being stopped are paid for, too."""
        with suppress(StateboxError):
            while not self._news.empty():
                if isinstance(news := self._news.get_nowait(), Finished):
                    self._store(news)

    async def _lose(self, lane: Lane, progress: Progress) -> None:
        self._growth = None
        self._lanes.remove(lane)
        for trial in sorted(lane.live):
            self._ledger.put_back(*trial)
        progress.note(
            f"A worker process ended. The run goes on, and starts its {len(lane.live)} trials again."
        )
        await lane.close()

    async def _grow_to(self, processes: int, progress: Progress) -> None:
        while self._briefing and len(self._lanes) < processes:
            worker = WorkerLane(self._briefing, self._news)
            try:
                await worker.spawn()
            except OSError as error:
                self._growth = None
                progress.note(f"Could not start a worker process ({error}). The run goes on without it.")
                return
            self._lanes.append(worker)

    async def _tick(self) -> None:
        while True:
            self._news.put_nowait(None)
            await asyncio.sleep(_TICK_SECONDS)
