"""What a worker does for a ThinkingBox suite: it holds servers, tasks and live trials."""

import json
import logging
import os
from contextlib import ExitStack
from functools import cache, cached_property
from typing import Any
from uuid import uuid4

from statebox.errors import InputError, TrialError
from statebox.suites.outside.tables import Row
from statebox.suites.thinkingbox.worker.examiner import Examined, Examiner
from statebox.suites.thinkingbox.worker.framework import Question, TestContext, replace_framework
from statebox.suites.thinkingbox.worker.mcp_server import McpState
from statebox.suites.thinkingbox.worker.memory_server import MemoryServer, MemoryState, MemoryTask
from statebox.suites.thinkingbox.worker.modules import replace_transports
from statebox.suites.thinkingbox.worker.results import Answer, ServerState, merged

_SUPPORTED = "docs/thinkingbox.md lists what a test can import."


class Host:
    def __init__(
        self, folder: str, servers: dict[str, Any], scenarios: dict[str, bytes], sources: dict[str, str]
    ) -> None:
        self.servers = servers
        self.scenario = cache(lambda name: json.loads(scenarios[name]))
        self.shared_code = cache(lambda file: compile(sources[file], file, "exec"))
        self.memory_server = cache(self._import)
        self._tasks: dict[str, _Task] = {}
        os.chdir(folder)
        logging.disable()  # The servers format a traceback for every refusal.
        replace_framework()
        if any("module" in server for server in servers.values()):
            replace_transports()

    def _import(self, name: str) -> MemoryServer:
        try:
            return MemoryServer(name, self.servers[name]["module"])
        except Exception as error:
            raise InputError(f"The server {name} does not load: {type(error).__name__}: {error}") from None

    def describe(self, name: str) -> dict[str, Any]:
        if "module" in self.servers[name]:
            return self.memory_server(name).described()
        try:
            state = McpState(name, self.servers[name])
        except (TrialError, ValueError) as error:
            raise InputError(f"The server {name} does not list its tools. {error}") from None
        state.close()
        return {"tools": state.tools, "tables": {}}

    def prepare(self, cases: dict[str, bytes]) -> None:
        """Import the servers that run in here, and see that these tests can run."""
        for name, server in self.servers.items():
            if "module" in server:
                self.memory_server(name)
        for id, case in cases.items():
            try:
                self._task(id, case).examiner.check()
            except Exception as error:
                problem = f"{type(error).__name__}: {error}"
                raise InputError(f"The test of {id} cannot run. {problem}. {_SUPPORTED}") from None

    def open(self, id: str, case: bytes) -> "Trial":
        return Trial(self, self._task(id, case))

    def golden(self, id: str, case: bytes) -> tuple[list[Any], list[str]]:
        """The changes of each golden call, and the texts in their rows that the starting rows hold too."""
        (task,) = self._task(id, case).in_memory.values()
        changes = [answer[2] for answer in task.golden[1]]
        written = {
            v for call in changes for *_, row in call for v in (row or {}).values() if isinstance(v, str)
        }
        start = (
            v for table in task.start.values() for kept in table.kept.values() for v in kept.plain.values()
        )
        return changes, sorted(written.intersection(v for v in start if isinstance(v, str)))

    def _task(self, id: str, case: bytes) -> "_Task":
        if id not in self._tasks:
            self._tasks[id] = _Task(self, json.loads(case))
        return self._tasks[id]


class _Task:
    def __init__(self, host: Host, case: dict[str, Any]) -> None:
        self._host, self.case = host, case
        self._scenario = host.scenario(case["scenario"])
        self.configs = merged(self._scenario, case["init"])

    @cached_property
    def examiner(self) -> Examiner:
        return Examiner(self._host.shared_code(self.case["file"]), self.case)

    @cached_property
    def in_memory(self) -> dict[str, MemoryTask]:
        host = self._host
        return {
            name: MemoryTask(host.memory_server(name), config, self.case["now"])
            for name, config in self.configs.items()
            if "module" in host.servers[name]
        }


class Trial:
    def __init__(self, host: Host, task: _Task) -> None:
        self._task, self._session_id = task, str(uuid4())
        self._states: dict[str, ServerState] = {}
        self._test_calls: dict[Any, str] = {}
        self._effects: dict[str, Any] | None = None
        with ExitStack() as stack:
            for name, config in task.configs.items():
                if name in task.in_memory:
                    self._states[name] = MemoryState(task.in_memory[name])
                else:
                    self._states[name] = state = McpState(name, host.servers[name])
                    stack.callback(state.close)
                    state.begin(config, self._session_id)
            for tool, arguments in task.case["history_calls"]:
                self.call(tool, json.loads(arguments))
            self.close = stack.pop_all().close

    def call(self, tool: str, arguments: dict[str, Any]) -> Answer:
        # Of two servers with the same tool, the later one has it.
        for name, state in reversed(self._states.items()):
            if state.has(tool):
                text, status, changes = state.call(tool, arguments)
                prefix = f"{name}." * (len(self._states) > 1)
                return text, status, [(prefix + table, key, old, new) for table, key, old, new in changes]
        raise TrialError(f"No server of this task has the tool {tool}.")

    def rows(self, table: str, limit: int) -> list[Row]:
        server, _, name = (
            table.partition(".") if len(self._states) > 1 else (next(iter(self._states)), "", table)
        )
        return self._states[server].rows(name)[:limit] if server in self._states else []

    def examine(
        self, turns: list[Any], first_live_turn: int, answers: dict[Question, bool], as_if_golden: bool
    ) -> Examined:
        """Run the task's test; if asked, as though the state were the golden one."""

        def context() -> TestContext:
            effects = self._effects or {name: state.effects() for name, state in self._states.items()}
            if as_if_golden:
                (report,) = effects.values()
                report.update(result_db_hash=report.get("golden_db_hash"), diff=[])
            made = 0

            def call_server_tool(server_name: str, tool_name: str, arguments: dict[str, Any]) -> str:
                """Each run of a test makes its calls anew, but only the first of them reach the server."""
                nonlocal made
                request = (made := made + 1, server_name, tool_name, json.dumps(arguments))
                self._effects = effects
                if request not in self._test_calls:
                    self._test_calls[request] = self._states[server_name].call(tool_name, arguments)[0]
                return self._test_calls[request]

            return TestContext(
                turns,
                first_live_turn,
                effects=effects,
                init_result={name: state.init_result for name, state in self._states.items()},
                session_id=self._session_id,
                call_server_tool=call_server_tool,
            )

        return self._task.examiner.examine(context, answers)
