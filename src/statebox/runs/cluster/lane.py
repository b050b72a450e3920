"""A lane on one Dask worker. All traffic goes through the scheduler, so only that has to be reachable."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from statebox.errors import InputError
from statebox.runs.cluster import outpost
from statebox.runs.cluster.parcel import Parcel
from statebox.runs.lanes import Finished, Lost, News, frame, unframed


class DaskLane:
    def __init__(
        self, client: Any, address: str, parcel: Parcel, news: asyncio.Queue[News], uploads: asyncio.Semaphore
    ) -> None:
        self.live: set[tuple[str, int]] = set()
        self.ready = False
        self.address = address
        self.fault: str | None = None
        """Why the worker cannot play this run, where it said so."""
        self._client = client
        self._news = news
        self._key = secrets.token_hex()
        self._orders: asyncio.Queue[bytes] = asyncio.Queue()
        self._talking = asyncio.create_task(self._talk(parcel, uploads))
        # Lost comes after all else that this lane says, so no trial is both put back and stored.
        self._talking.add_done_callback(lambda _: news.put_nowait(Lost(self)))

    def start(self, task: str, repeat: int) -> None:
        self._orders.put_nowait(frame((task, repeat)))

    def give_up(self) -> None:
        self._talking.cancel()

    async def close(self) -> None:
        self._talking.cancel()
        await asyncio.wait([self._talking])
        with suppress(Exception):  # If this does not arrive, the outpost's lease runs out.
            async with asyncio.timeout(3):
                if self.address in await self._client.nthreads():
                    await self._ask(outpost.statebox_send, self._key, None)

    async def _talk(self, parcel: Parcel, uploads: asyncio.Semaphore) -> None:
        with suppress(Exception):  # However the worker went, it is lost.
            await self._require_same_version()
            async with uploads:
                await self._ask(outpost.statebox_open, self._key, parcel)
            async with asyncio.TaskGroup() as group:
                sending = group.create_task(self._send())
                await self._receive()
                sending.cancel()

    async def _require_same_version(self) -> None:
        """Asked with a function of the standard library, which any worker can unpickle."""
        try:
            theirs = "statebox " + await self._ask(version, "statebox")
        except PackageNotFoundError:
            theirs = "no statebox"
        if theirs != (ours := f"statebox {version('statebox')}"):
            self.fault = f"it has {theirs}. Install {ours} where it runs."
            raise ImportError(self.fault)

    async def _send(self) -> None:
        while True:
            orders = [await self._orders.get()]
            while not self._orders.empty():
                orders.append(self._orders.get_nowait())
            await self._ask(outpost.statebox_send, self._key, b"".join(orders))

    async def _receive(self) -> None:
        received, chunks = bytearray(), []
        while b"" not in chunks:
            async with asyncio.timeout(outpost.LEASE_SECONDS):
                chunks = await self._ask(outpost.statebox_receive, self._key)
            received += b"".join(chunks)
            for message in unframed(received):
                if not isinstance(message, Exception):
                    self.ready = True
                    self._news.put_nowait(None if message is None else Finished(self, message))
                elif self.ready and isinstance(message, InputError):
                    self._news.put_nowait(message)  # Such as a wrong key, which every worker would meet.
                else:
                    self.fault = str(message)

    async def _ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return (await self._client.run(function, *arguments, workers=[self.address]))[self.address]
