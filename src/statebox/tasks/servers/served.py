"""A world's states and stores when a server has the tools: each trial gets a process and a real database."""

import asyncio
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from typing import Any, TypeVar

from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError

from statebox.redaction import redact
from statebox.state.backend import Snapshot, StateLostError
from statebox.state.change import Change, Key, Row
from statebox.state.database import Database
from statebox.state.outlet import Outlet
from statebox.state.real_time import ClockMask
from statebox.tasks.servers.pool import Seat, ServerPool

T = TypeVar("T")


class ServedSnapshot:
    def __init__(self, inner: Snapshot, pool: ServerPool, now: datetime) -> None:
        self.schema = inner.schema
        self.computed = inner.computed
        self._inner, self._pool, self._now = inner, pool, now

    def open(self, luck: int = 0) -> "ServedStore":
        """Returns at once. The server starts in the background."""
        return ServedStore(self._inner, self._pool, self._now)

    def with_rows(self, rows: Sequence[tuple[str, Row]]) -> "ServedSnapshot":
        return ServedSnapshot(self._inner.with_rows(rows), self._pool, self._now)

    def find(self, table: str, where: Row, limit: int) -> list[tuple[Key, Row]]:
        return self._inner.find(table, where, limit)

    def walk(self, journal: Iterable[Change]) -> Iterator[tuple[Change, Database]]:
        return self._inner.walk(journal)

    def expose(self, needed: bool) -> Outlet | None:
        return self._inner.expose(needed)

    def close(self) -> None:
        self._pool.close()
        self._inner.close()


class ServedStore:
    def __init__(self, start: Snapshot, pool: ServerPool, now: datetime) -> None:
        self._start, self._pool = start, pool
        self._visit, self._cleared_up = pool.begin(start)
        self._clock = ClockMask(start.schema, now)
        self._journal: list[Change] = []
        self._last_call = 0

    async def admission(self) -> None:
        """Wait in the queue for a server."""
        await asyncio.wrap_future(self._visit.admitted)

    async def clearance(self) -> None:
        """After `stop` or `close`, wait until the server is gone or free for another trial."""
        await asyncio.shield(asyncio.wrap_future(self._cleared_up))

    def ask(self, request: Callable[[Client], Any]) -> Any:
        """The server's answer. Raises MCPError if it refuses, and StateLostError if it is gone."""
        return self._pool.wait_for(_ask(self._visit.seated.result(), request))

    def without_secrets(self, text: str, is_failure: bool) -> str:
        """What a call returns when it succeeds is the world's data, so that loses only our address."""
        outlet = self._visit.seated.result().outlet
        if is_failure:
            text = redact(text, self._pool.settings.secrets(outlet.address))
        return text.replace(outlet.address, outlet.hide(outlet.address))

    def changes(self, call: int, arguments: dict[str, Any]) -> list[Change]:
        self._last_call = call
        asked = json.dumps(arguments, ensure_ascii=False, default=str)
        return self._noted(self._visit.seated.result().outlet.changes(call, asked), asked)

    def last_changes(self) -> list[Change]:
        """Writes that came after the last call had returned. They count as that call's."""
        if not self._last_call:
            return []
        return self._noted(self._visit.seated.result().outlet.last_changes(self._last_call), "")

    def transact(self, work: Callable[[Database], T], call: int) -> tuple[T, list[Change]]:
        """Only the server writes, so `work` can only read."""
        end = Change(next(iter(self._start.schema)), (), None, None, call)
        steps: Any = self._start.walk([*self._journal, end])
        with closing(steps):
            return work(next(view for change, view in steps if change is end)), []

    def watch_keys(self, tables: Collection[str]) -> set[str]:
        return self._visit.seated.result().outlet.watch_keys(tables)

    def stop(self) -> None:
        self._visit.is_spoilt = True
        self.close()

    def close(self) -> None:
        self._pool.end(self._visit)

    def _noted(self, changes: list[Change], asked: str) -> list[Change]:
        masked = self._clock.masked(changes, asked)
        self._journal += masked
        return masked


async def _ask(seat: Seat, request: Callable[[Client], Any]) -> Any:
    server = seat.server
    if server is None:
        raise StateLostError("The tool server was stopped.")
    try:
        return await request(server.client.result())  # type: ignore[arg-type]
    except ConnectionClosedError:
        pass
    except RuntimeError:
        if server.is_alive:
            raise
    raise StateLostError(f"The tool server was lost.{seat.outlet.hide(await server.last_words())}")
