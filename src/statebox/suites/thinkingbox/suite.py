"""A ThinkingBox dataset and its tool servers, as a suite."""

import asyncio
import math
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from statebox.episode.blocking import wait_for
from statebox.episode.suite import Criteria, Provenance
from statebox.errors import InputError, TrialError
from statebox.grading.grader import Grader
from statebox.state.change import Row
from statebox.suites.outside.cache import cached, digest
from statebox.suites.outside.checkout import commit_of, content_hash
from statebox.suites.outside.journal import journal_of
from statebox.suites.outside.once import OncePerTask
from statebox.suites.outside.workers import Workers
from statebox.suites.thinkingbox.dataset import PARTS, Dataset, Entry
from statebox.suites.thinkingbox.outcome import criteria_of
from statebox.suites.thinkingbox.sandbox import ThinkingBoxSandbox
from statebox.suites.thinkingbox.servers import Servers
from statebox.suites.thinkingbox.tasks import TaskBuilder
from statebox.tasks.task import Task

_HOST = "statebox.suites.thinkingbox.worker.host:Host"
_BENCHMARK_REPEATS = 20


def load(root: Path, given: Path, select: Sequence[str]) -> "ThinkingBoxSuite":
    dataset = Dataset(root)
    return ThinkingBoxSuite(dataset, given, dataset.choose(given, select))


def _starting_places() -> asyncio.Semaphore:
    """Many servers that start at once would starve the calls of running trials into their time limit."""
    return asyncio.Semaphore(os.cpu_count() or 1)


class ThinkingBoxSuite:
    def __init__(self, dataset: Dataset, path: Path, entries: list[Entry]) -> None:
        self.path = path
        names = {
            name: None for entry in entries for name in (*entry.scenario.world_state, *entry.settings.init)
        }
        self._servers = servers = Servers(dataset.checkout, names)
        scenarios = {entry.settings.scenario: entry.scenario for entry in entries}
        self._new_workers = partial(
            Workers,
            servers.python,
            _HOST,
            str(dataset.checkout),
            servers.settings,
            {name: msgspec.json.encode(scenario.world_state) for name, scenario in scenarios.items()},
            {entry.file.name: dataset.cases(entry.file).shared_code for entry in entries},
            variables=servers.variables,
        )
        self._workers = self._new_workers()
        self._starting = _starting_places()
        self._described = self._describe()
        builder = TaskBuilder(dataset, servers, self._described)
        built = [builder.build(entry) for entry in entries]
        self.tasks = {task.id: task for task, _ in built}
        self._scripts = {task.id: script for task, script in built}
        self._outcome = OncePerTask(self._work_out)
        in_release = len(self.tasks.keys() & dataset.release)
        is_benchmark = in_release == len(self.tasks)
        self.name = "ThinkingBox-Bench" if is_benchmark else dataset.checkout.name
        departures = self._departures()
        if is_benchmark and in_release < len(dataset.release):
            departures.append(f"It ran {in_release} of the release's {len(dataset.release)} tasks.")
        folders = [dataset.checkout / name for name in ("servers", "releases", "support")]
        folders += [dataset.folder / name for name in PARTS]
        self.provenance = Provenance(
            "thinkingbox",
            commit_of(dataset.checkout),
            content_hash(dataset.checkout, *folders),
            _BENCHMARK_REPEATS if is_benchmark else None,
            departures=tuple(departures),
        )

    def _describe(self) -> dict[str, Any]:
        """Each server's tools and tables. Only the server can tell, so the answer is kept by its content."""
        hashes = self._servers.hashes

        async def ask() -> dict[str, Any]:
            try:
                return {name: await self._workers.ask("describe", name) for name in hashes}
            except TrialError as error:
                raise InputError(
                    f"The suite's servers do not start with {self._servers.python}. {error}"
                ) from None
            finally:
                await self._workers.close()

        if None in hashes.values():
            return wait_for(ask())
        ours = Path(__file__).parent
        key = digest(
            repr(sorted(hashes.items())), str(self._servers.python), content_hash(ours, ours / "worker")
        )
        described: dict[str, Any] = cached("thinkingbox", key, lambda: wait_for(ask()))
        return described

    def _departures(self) -> list[str]:
        applies = {
            "Policy search is embedded and ranks by keywords (BM25), where ThinkingBox uses Typesense with "
            "embeddings.": bool(self._servers.in_memory),
            "The tools' clock is frozen at the scenario's date.": any(
                s.is_frozen for s in self._scripts.values()
            ),
            "The simulated user has statebox's prompt around the task's own context.": any(
                task.etiquette.user_replies for task in self.tasks.values()
            ),
            "The judge has statebox's prompt, and answers a test's questions on one text together.": any(
                task.needs_judge for task in self.tasks.values()
            ),
        }
        return [departure for departure, holds in applies.items() if holds]

    async def prepare(self) -> None:
        try:
            await self._workers.ask("prepare", {id: script.case for id, script in self._scripts.items()})
        except TrialError as error:
            raise InputError(f"Cannot load the suite's servers and tests. {error}") from None

    async def open(self, task: Task) -> ThinkingBoxSandbox:
        script = self._scripts[task.id]
        grader = partial(self._grader, task)
        if self._servers.in_memory.issuperset(script.servers):
            return ThinkingBoxSandbox(
                task, script, await self._workers.open(task.id, script.case), grader, None
            )
        # A server in another process keeps its worker waiting, so its trial shares that with no other.
        own = self._new_workers(stall_seconds=math.inf)
        try:
            async with self._starting:
                return ThinkingBoxSandbox(task, script, await own.open(task.id, script.case), grader, own)
        except BaseException:
            await own.close()
            raise

    async def _work_out(self, task: Task) -> tuple[Criteria, Grader]:
        script = self._scripts[task.id]
        changes, old_texts = await self._workers.ask("golden", task.id, script.case)
        journal = journal_of(changes)
        tables = self._described[script.servers[0]]["tables"]
        criteria = criteria_of(tables, script.golden or (), journal, old_texts)
        return criteria, Grader(criteria.schema, criteria.standards, criteria.expect, journal)

    async def _grader(self, task: Task) -> Grader:
        return (await self._outcome(task))[1]

    async def criteria(self, task: Task) -> Criteria | None:
        return None if self._scripts[task.id].golden is None else (await self._outcome(task))[0]

    async def starting_rows(self, task: Task, table: str, limit: int) -> list[Row]:
        sandbox = await self.open(task)
        try:
            return await sandbox.rows(table, limit)
        finally:
            await sandbox.close()

    async def close(self) -> None:
        self._starting = _starting_places()
        await self._workers.close()
