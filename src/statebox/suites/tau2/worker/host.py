"""The host that a worker runs: it loads domains, sets tasks up and makes each trial's calls."""

import gc
from functools import cached_property
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from statebox.errors import InputError
from statebox.suites.outside.tables import Row, RowChange
from statebox.suites.tau2.worker.describe import describe
from statebox.suites.tau2.worker.package import Package
from statebox.suites.tau2.worker.state import Part, State

Source = tuple[str, dict[str, Any]]
"""A domain's folder, and the arguments of its `get_environment`."""
Ticket = tuple[str, str, str]
"""All that a worker needs of a task: its domain, and its initial state and criteria as JSON."""


class Host:
    def __init__(self, package: str, sources: dict[str, Source]) -> None:
        self._package = Package(Path(package))
        self._sources = sources
        self._domains: dict[str, State] = {}
        self._setups: dict[Ticket, Setup] = {}

    def describe(self, domain: str, task_file: str | None) -> dict[str, Any] | str:
        """The domain as plain data, or the path of a file that it needs and the checkout lacks."""
        try:
            module = self._module(domain)
            if task_file:
                listed = self._package.module("utils").load_file(task_file)
                parse = self._package.module("data_model.tasks").Task.model_validate
                listed = listed["tasks"] if isinstance(listed, dict) else listed
                tasks, splits = list(map(parse, listed)), None
            else:
                tasks = module.get_tasks(None)
                splits = module.get_tasks_split() if hasattr(module, "get_tasks_split") else None
            return describe(self._package, self._environment(domain), tasks, splits or {})
        except FileNotFoundError as error:
            return str(error.filename)

    def prepare(self, domain: str) -> None:
        if domain not in self._domains:
            self._domains[domain] = State.of(self._environment(domain))
            gc.freeze()  # Or each full collection would walk the whole database.

    def open(self, ticket: Ticket) -> "Trial":
        return Trial(self._setup(ticket))

    def golden(self, ticket: Ticket) -> dict[str, Any]:
        """What the task's set-up and golden calls change, in the shape of `outcome.Golden`."""
        setup = self._setup(ticket)
        trial = Trial(setup)
        calls = [
            (action.arguments, trial.call(action.name, action.arguments, action.requestor == "user")[2])
            for action in setup.golden_writes()
        ]
        return {"setup": setup.changes, "calls": calls, "tables": list(map(_layout, trial.state.parts))}

    def starting_rows(self, ticket: Ticket, table: str, limit: int) -> list[Row]:
        tables = [part.table for part in self._setup(ticket).start.parts if part.table.name == table]
        return [kept.plain for found in tables for kept in islice(found.kept.values(), limit)]

    def _module(self, domain: str) -> Any:
        return self._package.module(f"domains.{self._sources[domain][0]}.environment")

    def _environment(self, domain: str) -> Any:
        return self._module(domain).get_environment(**self._sources[domain][1])

    def _setup(self, ticket: Ticket) -> "Setup":
        if ticket not in self._setups:
            domain, start, criteria = ticket
            self.prepare(domain)
            models = self._package.module("data_model.tasks")
            initial = models.InitialState.model_validate_json(start)
            try:
                state = self._domains[domain]
                if initial.initialization_data:  # tau2 builds a whole new database from it.
                    environment = self._environment(domain)
                    environment.set_state(initial.initialization_data, None, [])
                    state = State.of(environment)
                setup = Setup(state, initial, models.EvaluationCriteria.model_validate_json(criteria))
            except Exception as error:
                raise InputError(f"its initial_state fails with {type(error).__name__}: {error}") from error
            self._setups[ticket] = setup
        return self._setups[ticket]


class Setup:
    """What all trials of one task share."""

    def __init__(self, state: State, initial: Any, criteria: Any) -> None:
        self.criteria = criteria
        self.start = state.branch()
        with self.start.writing() as self.changes:
            history = initial.message_history or []
            self.start.environment.set_state(None, initial.initialization_actions, history)

    def golden_writes(self) -> list[Any]:
        environment = self.start.environment
        return [
            action
            for action in self.criteria.actions or ()
            if (toolkit := environment.user_tools if action.requestor == "user" else environment.tools)
            and toolkit.has_tool(action.name)
            and toolkit.tool_mutates_state(action.name)
        ]

    @cached_property
    def goal(self) -> State:
        """The state that tau2 compares with. It runs the golden calls without syncing the two databases."""
        trial = Trial(self)
        for action in self.golden_writes():
            trial.call(action.name, action.arguments, action.requestor == "user", sync=False)
        return trial.state


class Trial:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.state = setup.start.branch()

    def call(
        self, name: str, arguments: dict[str, Any], by_user: bool, sync: bool = True
    ) -> tuple[str, str, list[RowChange]]:
        """Text, status and changes. As in tau2, a tool that raises keeps what it had written by then."""
        environment = self.state.environment
        with self.state.writing() as changes:
            try:
                result = environment.make_tool_call(name, "user" if by_user else "assistant", **arguments)
                if sync:
                    environment.sync_tools()
                text = str(environment.to_json_str(result))
                status = "empty" if text in ("[]", "{}") else "ok"
            except Exception as error:
                text = f"Error: {error}"
                status = "error" if isinstance(error, ValueError | TypeError) else "crash"
        return text, status, changes

    def differing_tables(self) -> list[str]:
        return self.state.differing(self._setup.goal)

    def unmet_assertions(self) -> list[str]:
        unmet = []
        scratch = self.state.branch()
        with scratch.writing():
            for assertion in self._setup.criteria.env_assertions or ():
                check = _spelt(assertion.func_name, assertion.arguments)
                try:
                    if not scratch.environment.run_env_assertion(assertion, raise_assertion_error=False):
                        remark = f" ({assertion.message})" if assertion.message else ""
                        unmet.append(f"{check} is not {assertion.assert_value}{remark}")
                except ValueError as error:  # Some assertions say no by raising.
                    unmet.append(f"{check} does not hold ({error})")
        return unmet

    def unmade_actions(self, calls: list[tuple[str, dict[str, Any]]]) -> list[str]:
        made = [SimpleNamespace(name=name, arguments=arguments) for name, arguments in calls]
        return [
            f"no call matches {_spelt(action.name, action.arguments)}"
            for action in self._setup.criteria.actions or ()
            if not any(map(action.compare_with_tool_call, made))
        ]


def _spelt(name: str, arguments: dict[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


def _layout(part: Part) -> dict[str, Any]:
    """A table's name, columns and key, as its first row shows them."""
    key, kept = next(iter(part.table.kept.items()), (None, None))
    row = kept.plain if kept else {}
    return {
        "name": part.table.name,
        "columns": list(row),
        "key": [] if part.shape == "single" else [next((c for c in row if row[c] == key), "id")],
        "is_users": part.toolkit == "user_tools",
    }
