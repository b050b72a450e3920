"""Just enough of tau2's interface for the adapter to drive, so that the default tests need no checkout."""

import inspect
import json
import os
from pathlib import Path
from types import SimpleNamespace

from pydantic import BaseModel
from pydantic_core import to_json

DATA_DIR = Path(os.environ["TAU2_DATA_DIR"])


def load_file(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def data_of(domain, file):
    return load_file(DATA_DIR / "tau2" / "domains" / domain / file)


class Action(BaseModel):
    name: str
    arguments: dict = {}
    requestor: str = "assistant"

    def compare_with_tool_call(self, call):
        return (call.name, call.arguments) == (self.name, self.arguments)


class Function(BaseModel):
    env_type: str
    func_name: str
    arguments: dict = {}
    assert_value: bool = True
    message: str | None = None


class EvaluationCriteria(BaseModel):
    actions: list[Action] | None = None
    env_assertions: list[Function] | None = None
    communicate_info: list[str] | None = None
    nl_assertions: list[str] | None = None
    reward_basis: list[str] = ["DB", "COMMUNICATE"]


class InitialState(BaseModel):
    initialization_data: dict | None = None
    initialization_actions: list[Function] | None = None
    message_history: list[dict] | None = None


class Scenario(BaseModel):
    instructions: str = "You need some help."

    def __str__(self):
        return self.instructions


class Task(BaseModel):
    id: str
    user_scenario: Scenario = Scenario()
    user_tools: list[str] | None = None
    initial_state: InitialState | None = None
    evaluation_criteria: EvaluationCriteria | None = None


class Toolkit:
    reads = writes = ()

    def __init__(self, db):
        self.db = db

    def has_tool(self, name):
        return name in self.reads + self.writes

    def tool_mutates_state(self, name):
        return name in self.writes

    def get_tools(self):
        return {name: SimpleNamespace(openai_schema=self._schema(name)) for name in self.reads + self.writes}

    def _schema(self, name):
        properties = {parameter: {} for parameter in inspect.signature(getattr(self, name)).parameters}
        parameters = {"type": "object", "properties": properties}
        return {"function": {"name": name, "description": name, "parameters": parameters}}


class Environment:
    def __init__(self, policy, tools, user_tools=None):
        self.policy, self.tools, self.user_tools = policy, tools, user_tools

    def get_policy(self):
        return self.policy

    def sync_tools(self):
        pass

    def make_tool_call(self, tool_name, requestor, **arguments):
        return getattr(self.user_tools if requestor == "user" else self.tools, tool_name)(**arguments)

    def to_json_str(self, result):
        return result if isinstance(result, str) else to_json(result).decode()

    def run_env_assertion(self, check, raise_assertion_error):
        return self.make_tool_call(check.func_name, check.env_type, **check.arguments) == check.assert_value

    def set_state(self, data, functions, history):
        if data:
            self.tools.db = type(self.tools.db)(**self.tools.db.model_dump() | data["agent_data"])
        for function in functions or ():
            self.make_tool_call(function.func_name, function.env_type, **function.arguments)
        for call in (call for message in history for call in message.get("tool_calls", ())):
            self.make_tool_call(call["name"], call["requestor"], **call["arguments"])
        self.sync_tools()
