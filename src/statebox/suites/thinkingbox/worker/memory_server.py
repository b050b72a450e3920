"""A server that is built on the benchmark's SandboxToolsSystem, run inside the worker.

Such a server keeps all that tools change in one database object. It is imported once and set up once for
each task; a trial only swaps its own rows in for the length of a call.
"""

import asyncio
import copy
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from importlib import import_module
from typing import Any

from statebox.suites.outside.tables import Row
from statebox.suites.thinkingbox.worker.effects import LazyEffects
from statebox.suites.thinkingbox.worker.modules import ToolRegistry
from statebox.suites.thinkingbox.worker.results import EFFECTS, INIT, Answer, init_result, listed, status_of
from statebox.suites.thinkingbox.worker.store import Layout, Store


class MemoryServer:
    def __init__(self, name: str, module: str) -> None:
        self.name = name
        self.module = import_module(module)
        self.registry = next(v for v in vars(self.module).values() if isinstance(v, ToolRegistry))
        self.system = system = self.module.sandbox_system
        self.db = system.db
        self.layouts = {model: Layout(stem, model) for model, stem in self.db._model_cls_to_stem.items()}
        self.base = {model: layout.table(self.db._store[model]) for model, layout in self.layouts.items()}
        # Set-up leaves the task's settings in the server's globals, and its search index in the library's.
        self.namespaces = [vars(self.module), vars(sys.modules[type(system).__module__])]
        self.pristine = [dict(namespace) for namespace in self.namespaces]
        self.shortcut_holds: bool | None = None
        self.reported: set[str] = set()
        self.crashed = False
        self.run = asyncio.new_event_loop().run_until_complete
        self._call_tool, system.call_tool = system.call_tool, self._watched_call

    async def _watched_call(self, name: str, arguments: dict[str, Any]) -> Any:
        try:
            return await self._call_tool(name, arguments)
        except Exception as error:
            cause = error.__context__
            self.crashed = cause is not None and type(cause).__name__ != "ExecutionError"
            raise

    def described(self) -> dict[str, Any]:
        return {
            "tools": {name: listed(t.description, t.parameters) for name, t in self.registry.tools.items()},
            "tables": {layout.name: layout.described() for layout in self.layouts.values()},
        }


class MemoryTask:
    """A server as one task's settings leave it."""

    def __init__(self, server: MemoryServer, config: dict[str, Any], now: str | None) -> None:
        self.server = server
        self._now = datetime.fromisoformat(now) if now else None
        self._globals = server.pristine
        self.golden_calls = json.dumps((config.get("golden_test_case") or {}).get("tool_interactions") or [])
        self.echoes = {key: value for key, value in config.items() if key.startswith("rubrics") and value}
        store = Store(server.layouts, server.base)
        # Set-up dumps every starting row. Ours shares the dumps of rows that tasks have in common.
        server.system.get_database_state = store.dump
        try:
            with self.active(store):
                answer = server.run(server.registry.reserved[INIT](config))
                self._globals = [dict(namespace) for namespace in server.namespaces]
        finally:
            del server.system.get_database_state
        self.init_result = init_result(server.name, answer)
        self.start = store.tables
        self._golden_hashes: dict[frozenset[Any], str] = {}

    @contextmanager
    def active(self, store: Store) -> Iterator[list[Any]]:
        """Point the server at this task and these rows. The list is filled with the changes at the end."""
        import time_machine

        for namespace, saved in zip(self.server.namespaces, self._globals, strict=True):
            namespace.update(saved)
        self.server.db._store = store
        changes: list[Any] = []
        try:
            if self._now:
                with time_machine.travel(self._now.timestamp(), tick=False):
                    yield changes
            else:
                yield changes
        finally:
            changes += store.settle()

    @cached_property
    def golden(self) -> tuple[Store, list[Answer]]:
        """The rows that the golden calls leave, and the answer to each."""
        state = MemoryState(self)
        calls = [call for call in json.loads(self.golden_calls) if call.get("tool")]
        return state.store, [state.call(call["tool"], call.get("parameters") or {}) for call in calls]

    def measure(self, function: str, store: Store, models: Any) -> Any:
        """One of the server's own functions of a database, applied to these tables of it."""
        view = copy.copy(self.server.db)
        view._model_cls_to_stem = {m: layout.name for m, layout in self.server.layouts.items() if m in models}
        tables = store.tables
        view._store = {model: [kept.row for kept in tables[model].kept.values()] for model in models}
        return getattr(self.server.module, function)(view)

    def golden_hash(self, models: Any) -> str:
        key = frozenset(models)
        if key not in self._golden_hashes:
            self._golden_hashes[key] = self.measure("calculate_database_hash", self.golden[0], key)
        return self._golden_hashes[key]


class MemoryState:
    def __init__(self, task: MemoryTask) -> None:
        self.task, self.server = task, task.server
        self.init_result = task.init_result
        self.store = Store(self.server.layouts, task.start)

    def has(self, tool: str) -> bool:
        return tool in self.server.registry.tools

    def call(self, tool: str, arguments: dict[str, Any]) -> Answer:
        if not self.has(tool):
            return f"Unknown tool: {tool}", "error", []
        self.server.crashed = False
        with self.task.active(self.store) as changes:
            text = self.server.run(self.server.registry.tools[tool].fn(**arguments))
        return text, "crash" if self.server.crashed else status_of(text), changes

    def rows(self, table: str) -> list[Row]:
        return [kept.plain for t in self.store.tables.values() if t.name == table for kept in t.kept.values()]

    def close(self) -> None:
        """Its teardown would only drop the search index, which other trials share."""

    def effects(self) -> dict[str, Any]:
        """The server's own report rebuilds the golden state each time, so most tests are spared it."""
        server = self.server
        if server.shortcut_holds is None:
            report = self._report()
            shortcut = (
                self._shortcut() if {"result_db_hash", "golden_db_hash", "diff"} <= set(report) else None
            )
            server.shortcut_holds = bool(shortcut and all(report.get(k) == v for k, v in shortcut.items()))
        if not server.shortcut_holds:
            return self._report()
        return LazyEffects({**self._shortcut(), **copy.deepcopy(self._echoes())}, self._report)

    def _echoes(self) -> dict[str, Any]:
        return {key: value for key, value in self.task.echoes.items() if key in self.server.reported}

    def _shortcut(self) -> dict[str, Any]:
        task, golden, everything = self.task, self.task.golden[0], self.server.layouts
        written = self.store.written() | golden.written()
        result, differences = task.golden_hash(everything), []
        if task.measure("calculate_database_hash", self.store, written) != task.golden_hash(written):
            result = task.measure("calculate_database_hash", self.store, everything)
            states = [
                task.measure("get_stable_database_state", store, written) for store in (self.store, golden)
            ]
            differences = self.server.module.calculate_deep_diff(*states)
        return {"result_db_hash": result, "golden_db_hash": task.golden_hash(everything), "diff": differences}

    def _report(self) -> dict[str, Any]:
        with self.task.active(self.store):
            report: dict[str, Any] = json.loads(self.server.run(self.server.registry.reserved[EFFECTS]()))
        self.server.reported = set(report)
        return report
