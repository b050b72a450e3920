"""Keeps a run's trials live on a Dask cluster, as its workers come and go."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from secrets import token_hex
from typing import Any

from msgspec.structs import replace

from statebox.errors import InputError, StateboxError
from statebox.redaction import public_url, redact, secrets_in
from statebox.runs.cluster.lane import DaskLane
from statebox.runs.cluster.parcel import MOST_BYTES, Parcel
from statebox.runs.cluster.settings import Cluster
from statebox.runs.dispatch import Dispatcher
from statebox.runs.lanes import Lane
from statebox.runs.ledger import Ledger
from statebox.runs.progress import Progress
from statebox.terminal import printable

_CONNECT_SECONDS = 10
_LOOK_SECONDS = 0.5
_MOST_LOSSES = 5
_MOST_FALSE_STARTS = 3


async def play_on_cluster(
    cluster: Cluster, parcel: Parcel, ledger: Ledger, concurrency: int, progress: Progress
) -> None:
    async with _connected(cluster.scheduler) as client:
        await _ClusterDispatcher(ledger, client, parcel, concurrency).play_all(progress)


@asynccontextmanager
async def _connected(scheduler: str) -> AsyncIterator[Any]:
    from distributed import Client

    is_file = scheduler.endswith(".json") or os.path.isfile(scheduler)  # noqa: PTH113 (it takes any word)
    place = {"scheduler_file" if is_file else "address": scheduler}
    client = None
    try:
        try:
            async with asyncio.timeout(1.5 * _CONNECT_SECONDS):
                client = Client(**place, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
                await client
        except Exception as error:  # Dask has no one type: a refused version is an ImportError.
            reason = "nothing answers" if isinstance(error, OSError) else str(error) or type(error).__name__
            if is_file and not (client and client.scheduler):
                reason = "that file is missing or holds no address"
            reason = redact(reason, secrets_in(scheduler))
            raise InputError(
                f"Cannot reach a Dask scheduler at {public_url(scheduler)}: {reason}. Give the address that "
                "`dask scheduler` prints, such as tcp://HOST:8786, or its scheduler file."
            ) from None
        yield client
    finally:
        with suppress(OSError):
            if client:
                await client.close(timeout=5)  # type: ignore[no-untyped-call]


class _ClusterDispatcher(Dispatcher):
    """This process keeps the books and plays nothing."""

    def __init__(self, ledger: Ledger, client: Any, parcel: Parcel, concurrency: int) -> None:
        super().__init__(ledger, None, parcel.briefing, concurrency, None)
        self._client = client
        self._parcel = parcel
        # The client and the scheduler each hold a copy of the parcel for every upload under way.
        self._uploads = asyncio.Semaphore(max(1, MOST_BYTES // (len(parcel.archive) + 1)))
        self._by_address: dict[str, DaskLane] = {}
        self._unfit: dict[str, str] = {}
        self._false_starts: Counter[str] = Counter()
        self._losses: Counter[tuple[str, int]] = Counter()

    async def play_all(self, progress: Progress) -> None:
        self._watching = asyncio.create_task(self._watch(progress))
        await super().play_all(progress)

    async def _close(self) -> None:
        self._watching.cancel()
        await super()._close()

    async def _lose(self, lane: Lane, progress: Progress) -> None:
        assert isinstance(lane, DaskLane)
        if not lane.ready:
            self._false_starts[lane.address] += 1
            if lane.fault or self._false_starts[lane.address] >= _MOST_FALSE_STARTS:
                self._unfit[lane.address] = (
                    lane.fault or "its process ends as it starts. See the worker's log."
                )
                progress.note(printable(f"Leaving out {lane.address}: {self._unfit[lane.address]}"))
            self._lanes.remove(lane)
            await lane.close()
        else:
            await super()._lose(lane, progress)
        del self._by_address[lane.address]
        self._losses.update(lane.live)
        for (task, repeat), losses in self._losses.most_common(1):
            if losses >= _MOST_LOSSES:
                raise StateboxError(
                    f"{losses} workers died while they played {task} #{repeat}, so the run stops. "
                    "See their logs. Finished trials are kept."
                )

    async def _watch(self, progress: Progress) -> None:
        most, was_staffed = 0, True
        try:
            while True:
                addresses = await self._workers()
                if not addresses and was_staffed:
                    progress.note("The cluster has no workers. Waiting for one.")
                if was_staffed := bool(addresses):
                    most = most or self._share_limits(len(addresses))
                self._staff(addresses, most)
                await asyncio.sleep(_LOOK_SECONDS)
        except Exception as error:
            self._news.put_nowait(error)

    async def _workers(self) -> list[str]:
        try:
            async with asyncio.timeout(60):
                # A scheduler with an idle time-out closes unless it sees tasks, and trials are none.
                self._client.submit(int, key=f"statebox-awake-{token_hex(8)}").release()
                return list(await self._client.nthreads())
        except Exception:
            raise StateboxError(
                "Lost the Dask scheduler. Finished trials are kept. Repeat the command to go on."
            ) from None

    def _share_limits(self, workers: int) -> int:
        """How many lanes there may be. Rate limits are split once, so later workers can only step in."""
        briefing = self._parcel.briefing
        if not briefing.plan.cast.is_rate_limited():
            return self._concurrency
        most = min(workers, self._concurrency)
        self._parcel = replace(self._parcel, briefing=replace(briefing, processes=most))
        return most

    def _staff(self, addresses: list[str], most: int) -> None:
        for address in self._by_address.keys() - set(addresses):
            self._by_address[address].give_up()
        if addresses and all(address in self._unfit for address in addresses):
            sent = " Only the suite's folder is sent; see --send-env and --shared-files."
            raise InputError(
                f"No worker can play this run. {addresses[0]}: {self._unfit[addresses[0]]}"
                + (sent if self._parcel.relative else "")
            )
        for address in addresses:
            is_free = address not in self._by_address and address not in self._unfit
            if is_free and len(self._lanes) < most and self._ledger.schedule.waiting:
                self._by_address[address] = DaskLane(
                    self._client, address, self._parcel, self._news, self._uploads
                )
                self._lanes.append(self._by_address[address])
