"""Warm workers that hold many live trials each.

A host is a class, named as `module:Class`, that is made once in each worker. Its `open` returns the state
of one trial, whose methods a `Session` calls. Arguments and results are built-in types, not subclasses.
A host may raise InputError or TrialError; whatever else it raises becomes a TrialError.

When a tool is slow or hangs, the other trials move to a new worker by making their calls again there.
A tool call's time is the episode's to limit. Any other request gets `process.ANSWER_SECONDS`.
"""

import asyncio
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from statebox.errors import TrialError
from statebox.suites.outside.process import DisplacedError, Worker

_MOVES = 20


class Workers:
    """The first request starts a worker. After `close`, the next one starts another, in any event loop."""

    def __init__(
        self,
        python: Path,
        host: str,
        *arguments: Any,
        variables: Mapping[str, str] | None = None,
        stall_seconds: float = 3.0,
    ) -> None:
        self.stall_seconds = stall_seconds
        self._launch = (python, host, arguments, variables or {})
        self._started: list[Worker] = []
        self._starting = asyncio.Lock()
        self._numbers = count()

    async def ask(self, method: str, *arguments: Any) -> Any:
        """Call a method of the host itself."""
        for _ in range(_MOVES):
            try:
                return await (await self.current()).request((None, method, arguments))
            except DisplacedError:
                continue
        raise TrialError("The suite's workers keep hanging or ending.")

    async def open(self, *arguments: Any) -> "Session":
        session = Session(self, arguments)
        await session.ask(None)
        return session

    async def current(self) -> Worker:
        if not self._started or self._started[-1].retired:
            async with self._starting:
                if not self._started or self._started[-1].retired:
                    await (worker := Worker()).start(*self._launch)
                    self._started.append(worker)
        return self._started[-1]

    def new_number(self) -> int:
        return next(self._numbers)

    async def close(self) -> None:
        started, self._started = self._started, []
        self._starting = asyncio.Lock()
        await asyncio.gather(*(worker.close() for worker in started))


class Session:
    """One trial's state in a worker. It makes one request at a time."""

    def __init__(self, workers: Workers, arguments: tuple[Any, ...]) -> None:
        self._workers = workers
        self._worker: Worker | None = None
        self._number = 0
        self._opening = arguments
        self._past: list[tuple[str, tuple[Any, ...], Any]] = []

    async def act(self, method: str, *arguments: Any) -> Any:
        """Call a method that may change the state. If this is cancelled or raises, it changed nothing."""
        result = await self._request(method, arguments, is_tool=True)
        self._past.append((method, arguments, result))
        return result

    async def ask(self, method: str | None, *arguments: Any) -> Any:
        """Call a method that only reads. With None, do no more than bring the state into a worker."""
        return await self._request(method, arguments, is_tool=False)

    async def _request(self, method: str | None, arguments: tuple[Any, ...], is_tool: bool) -> Any:
        stall_seconds = self._workers.stall_seconds
        for _ in range(_MOVES):
            try:
                worker = self._worker or await self._settle()
                if method is None:
                    return None
                return await worker.request((self._number, method, arguments), stall_seconds, is_tool)
            except DisplacedError:
                self.close()
            except BaseException:
                self.close()
                raise
        raise TrialError("The suite's workers keep hanging or ending.")

    async def _settle(self) -> Worker:
        self._worker = worker = await self._workers.current()
        worker.trials += 1
        self._number = self._workers.new_number()
        await worker.request((self._number, "open", self._opening))
        for method, arguments, result in self._past:
            request = (self._number, method, arguments)
            if await worker.request(request, self._workers.stall_seconds, is_tool=True) != result:
                raise TrialError("The trial lost its worker, and its tools answered otherwise in a new one.")
        return worker

    async def finish(self) -> None:
        """Close the state and wait for that, where it has something to tidy up."""
        if self._worker and self._worker.alive:
            await self._worker.request((self._number, "close", ()))

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker is None:
            return
        worker.trials -= 1
        if worker.retired and not worker.trials:
            worker.kill()
        elif worker.alive:
            worker.send((self._number, "close", ()))
