"""From a task's files and its servers' tools to the task that an episode runs."""

import re
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from statebox.errors import InputError, did_you_mean
from statebox.suites.outside.cache import digest
from statebox.suites.thinkingbox.dataset import Dataset, Entry
from statebox.suites.thinkingbox.files import shaped
from statebox.suites.thinkingbox.history import History, saved_history
from statebox.suites.thinkingbox.servers import Servers
from statebox.suites.thinkingbox.worker.results import merged
from statebox.tasks.task import Call, Etiquette, Task, ToolSpec, UserBrief

_NOW = re.compile(r"Current Date.*?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:\d\d))", re.IGNORECASE)
_ANSWER_KEYS = ("golden_test_case", "rubrics", "rubrics_yesno")


class _GoldenCall(Struct):
    tool: str | None = None
    parameters: dict[str, Any] | None = None


class _Golden(Struct):
    tool_interactions: list[_GoldenCall] = []


class Script(Struct):
    """All that we hold of a task and keep from the agent."""

    case: bytes
    """What a worker needs, as JSON."""
    servers: tuple[str, ...]
    history: History
    direct_responses: Mapping[str, str]
    golden: tuple[Call, ...] | None
    is_frozen: bool


class _Toolkit(Struct):
    tools: tuple[ToolSpec, ...]
    ending: frozenset[str]
    direct_responses: dict[str, str]
    setup_hash: str
    answers_hash: str
    now: str | None


def _hashes(configs: dict[str, dict[str, Any]], *more: Any) -> tuple[str, str]:
    """Of what shapes the conversation, and of the answers that the servers' settings also hold."""
    setup = {
        name: {k: v for k, v in config.items() if k not in _ANSWER_KEYS} for name, config in configs.items()
    }
    answers = [config.get(key) for config in configs.values() for key in _ANSWER_KEYS]
    return digest(msgspec.json.encode([setup, *more])), digest(msgspec.json.encode(answers))


class TaskBuilder:
    def __init__(self, dataset: Dataset, servers: Servers, described: Mapping[str, Any]) -> None:
        self._dataset, self._servers, self._described = dataset, servers, described
        self._toolkits: dict[Any, _Toolkit] = {}
        self._code_hashes: dict[Any, str] = {}

    def build(self, entry: Entry) -> tuple[Task, Script]:
        settings, scenario, case = entry.settings, entry.scenario, entry.case
        if settings.format_query:
            raise InputError(
                f"{entry.place}: `format_query` is not supported. Write the values into the text."
            )
        configs = merged(scenario.world_state, settings.init)
        if (key := (settings.scenario, *configs)) not in self._toolkits:
            self._toolkits[key] = self._toolkit(entry, list(configs))
        toolkit = self._toolkits[key]
        if entry.file not in self._code_hashes:
            self._code_hashes[entry.file] = digest(
                *filter(None, self._dataset.cases(entry.file).shared_code.split("\n"))
            )
        history = saved_history(entry)
        own_tools = {tool.name for tool in scenario.tools}
        fixtures = {**self._dataset.fixtures(entry.file.parent), **scenario.fixtures}
        golden = self._golden(entry, configs)
        texts = [text for text in (scenario.bot_instructions, settings.bot_instructions) if text is not None]
        instructions = "\n".join(texts)
        told = (settings.query, settings.user_context, settings.bot_instructions, history.messages)
        limits = (settings.max_agent_sim_turns, settings.max_user_sim_turns)
        setup_hash, answers_hash = _hashes(settings.init, told, limits, toolkit.setup_hash)
        test = (case.code.replace("\n", " "), self._code_hashes[entry.file], repr(fixtures))
        task = Task(
            id=entry.id,
            domain=settings.scenario,
            tags=entry.tags,
            system=(self._dataset.agent.system_instructions, *([instructions] if instructions else [])),
            tools=toolkit.tools,
            user=UserBrief(settings.query, notes=settings.user_context or ""),
            etiquette=Etiquette(
                *limits,
                done_marker="<DONE>",
                ending_tools=toolkit.ending,
                user_replies=bool(settings.user_context),
                user_may_leave=False,
                parallel_calls=False,
            ),
            reference=golden,
            needs_judge=case.uses_judge,
            setup_hash=setup_hash,
            grading_hash=digest(answers_hash, toolkit.answers_hash, *test),
        )
        for_worker = {
            "scenario": settings.scenario,
            "init": settings.init,
            "now": toolkit.now,
            "history_calls": [
                (call.name, call.arguments) for call in history.calls if call.name in own_tools
            ],
            "fixtures": fixtures,
            "file": entry.file.name,
            "function": case.function,
            "code": case.code,
            "line": case.line,
        }
        is_frozen = bool(toolkit.now and self._servers.in_memory.intersection(configs))
        encoded = msgspec.json.encode(for_worker)
        return task, Script(encoded, tuple(configs), history, toolkit.direct_responses, golden, is_frozen)

    def _golden(self, entry: Entry, configs: dict[str, Any]) -> tuple[Call, ...] | None:
        """They set the outcome only where their server is the task's whole state."""
        if len(configs) != 1 or entry.settings.history or not self._servers.in_memory.issuperset(configs):
            return None
        (config,) = configs.values()
        if not config.get("golden_test_case"):
            return None
        calls = shaped(
            config["golden_test_case"], _Golden, f"{entry.place}, golden_test_case"
        ).tool_interactions
        return tuple(Call(call.tool, call.parameters or {}) for call in calls if call.tool)

    def _toolkit(self, entry: Entry, servers: list[str]) -> _Toolkit:
        scenario, agent = entry.scenario, self._dataset.agent
        offered = {
            name: tool for server in servers for name, tool in self._described[server]["tools"].items()
        }
        overrides = {tool.name: tool for tool in scenario.tools}
        place = self._dataset.folder / "scenario" / f"{entry.settings.scenario}.yaml"
        for name in overrides:
            if name.startswith("__reserved__"):
                raise InputError(
                    f"{place}: {name} is reserved, and would show the agent the answer. Remove it."
                )
            if name not in offered:
                raise InputError(f"{place}: no server has the tool {name!r}. {did_you_mean(name, offered)}")
        for builtin in agent.builtin_tools:
            if not builtin.is_end_turn or builtin.name in overrides:
                raise InputError(
                    f"The agent's built-in tool {builtin.name} must have `is_end_turn: true`, since no "
                    f"server answers it, and a name that {place} does not use."
                )
        tools = [ToolSpec(tool.name, tool.description, tool.input_schema) for tool in agent.builtin_tools]
        for name, (description, schema) in offered.items():
            if override := overrides.get(name):
                schema = deepcopy(schema) if override.override_arg_description else schema
                for argument, text in (override.override_arg_description or {}).items():
                    schema.get("properties", {}).get(argument, {})["description"] = text
                replaced = override.override_description
                tools.append(ToolSpec(name, description if replaced is None else replaced, schema))
        # ThinkingBox's OpenAI client closes each schema before it sends it.
        tools = [
            replace(tool, parameters={**tool.parameters, "additionalProperties": False}) for tool in tools
        ]
        ending = [tool.name for tool in agent.builtin_tools] + [
            t.name for t in scenario.tools if t.is_end_turn
        ]
        code = [self._servers.hashes[server] for server in servers]
        now = _NOW.search(scenario.bot_instructions or "")
        return _Toolkit(
            tuple(tools),
            frozenset(ending),
            {tool.name: tool.direct_response for tool in scenario.tools if tool.direct_response is not None},
            *_hashes(scenario.world_state, agent, scenario.bot_instructions, scenario.tools, tools, code),
            now[1] if now else None,
        )
