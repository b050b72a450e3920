"""The part that runs inside a Dask worker. It starts our usual worker process, and passes its bytes on.

Trials mostly wait for models, so one process plays many at once, whatever threads the Dask worker has.
"""

import asyncio
import logging
import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

from statebox.errors import InputError
from statebox.processes import command_for
from statebox.runs.cluster.parcel import Parcel
from statebox.runs.lanes import WORKER, frame

LEASE_SECONDS = 120.0
"""An outpost that hears nothing of its run for this long ends, and stops spending."""
_POLL_SECONDS = 2.0
_outposts: dict[str, "_Outpost"] = {}


class _Outpost:
    def __init__(self, key: str, parcel: Parcel, home: str) -> None:
        self.orders: SimpleQueue[bytes | None] = SimpleQueue()
        self.answers: asyncio.Queue[bytes] = asyncio.Queue()
        """Empty bytes come last."""
        self.heard = time.monotonic()
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._live, args=(key, parcel, home), daemon=True).start()

    def _live(self, key: str, parcel: Parcel, home: str) -> None:
        try:
            with TemporaryDirectory(prefix="statebox-", dir=home, ignore_cleanup_errors=True) as folder:
                self.orders.put(frame(parcel.unpack(Path(folder))))
                self._relay(parcel.variables)
        except OSError as error:
            self._tell(frame(InputError(str(error))))
        finally:
            self._tell(b"")
            time.sleep(LEASE_SECONDS)  # Its last answers may still be fetched.
            del _outposts[key]

    def _relay(self, variables: dict[str, str]) -> None:
        process = subprocess.Popen(
            command_for(WORKER), stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | variables
        )
        assert process.stdout
        threading.Thread(target=self._feed, args=(process,), daemon=True).start()
        with process.stdout:
            while chunk := os.read(process.stdout.fileno(), 2**20):
                self._tell(chunk)
        self.orders.put(None)
        process.wait()

    def _feed(self, process: "subprocess.Popen[bytes]") -> None:
        """The process ends when its input does, so also when the Dask worker is killed."""
        assert process.stdin
        with suppress(OSError), process.stdin:
            while time.monotonic() - self.heard < LEASE_SECONDS:
                with suppress(Empty):
                    if (orders := self.orders.get(timeout=_POLL_SECONDS)) is None:
                        break
                    process.stdin.write(orders)
                    process.stdin.flush()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()

    def _tell(self, chunk: bytes) -> None:
        with suppress(RuntimeError):  # The Dask worker has closed.
            self._loop.call_soon_threadsafe(self.answers.put_nowait, chunk)


async def statebox_open(key: str, parcel: Parcel, dask_worker: Any) -> None:
    """Dask passes `dask_worker`, and clears its folder even after a kill."""
    logging.getLogger("distributed.worker").addFilter(_is_news)
    _outposts[key] = _Outpost(key, parcel, dask_worker.local_directory)


async def statebox_send(key: str, orders: bytes | None) -> None:
    """None ends the outpost."""
    if outpost := _outposts.get(key):
        outpost.orders.put(orders)


async def statebox_receive(key: str) -> list[bytes]:
    """What the process has written since the last call, after a short wait for it."""
    if (outpost := _outposts.get(key)) is None:
        return [b""]
    outpost.heard = time.monotonic()
    chunks = []
    with suppress(TimeoutError):
        async with asyncio.timeout(_POLL_SECONDS):
            chunks.append(await outpost.answers.get())
    while not outpost.answers.empty():
        chunks.append(outpost.answers.get_nowait())
    return chunks


def _is_news(record: logging.LogRecord) -> bool:
    """Dask logs a line for each call, which would bury all else."""
    return record.args not in (("statebox_send",), ("statebox_receive",))
