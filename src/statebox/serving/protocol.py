"""OpenEnv's messages, with the actions and observations of its `thinkingbox_env`.

That environment's client refuses fields that it does not know, so all that is ours goes in `metadata`.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

Code = Literal["INVALID_JSON", "UNKNOWN_TYPE", "VALIDATION_ERROR", "CAPACITY_REACHED", "SESSION_ERROR"]
MOST_CALLS = 1000


class Refusal(Exception):
    """A request that cannot be met. It leaves the episode as it was."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


class Envelope(Struct):
    type: str
    data: Any = None


class Reset(Struct, forbid_unknown_fields=True):
    test_uid: str | None = None
    """The task's id. Without it, `seed` chooses a task, and without that they take turns."""
    seed: int | None = None
    episode_id: Annotated[str, Meta(max_length=255)] | None = None
    # The server's own command line settles what these three choose in thinkingbox_env.
    dataset: str | None = None
    agent: str | None = None
    config: str | None = None


class SubmittedCall(Struct, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] | str = {}
    call_id: str | None = None
    parse_error: str | None = None


class _Action(Struct, tag_field="type", kw_only=True, forbid_unknown_fields=True):
    metadata: dict[str, Any] = {}


class ListTools(_Action, tag="list_tools"):
    pass


class CallTool(_Action, tag="call_tool"):
    tool_name: str | None = None
    arguments: dict[str, Any] | str = {}
    call_id: str | None = None
    parallel_tool_calls: list[SubmittedCall] = []

    def __post_init__(self) -> None:
        if (self.tool_name is None) != bool(self.parallel_tool_calls):
            raise ValueError("give either tool_name or parallel_tool_calls")
        if len(self.parallel_tool_calls) > MOST_CALLS:
            raise ValueError(f"an action holds at most {MOST_CALLS} calls")


class SubmitMessage(_Action, tag="submit_message"):
    content: str | None = None
    terminal_tool_calls: list[SubmittedCall] = []
    tool_calls_before_content: bool = False

    def __post_init__(self) -> None:
        if self.content is None and not self.terminal_tool_calls:
            raise ValueError("give content")


class Finish(_Action, tag="_finish"):
    reason: str = "harness"


AgentAction = ListTools | CallTool | SubmitMessage
Action = AgentAction | Finish
ToolFailure = Literal["tool_not_found", "invalid_args", "execution_error"]


class Tool(Struct):
    name: str
    description: str
    input_schema: dict[str, Any]


class CallResult(Struct, omit_defaults=True):
    name: str
    call_id: str
    content: str
    tool_error: ToolFailure | None = None
    direct_response: str | None = None


class Observation(Struct, kw_only=True, omit_defaults=True):
    kind: Literal["reset", "tools", "tool", "tool_batch", "user", "terminal"]
    task_uid: str
    steps_taken: int
    messages: list[dict[str, Any]]
    metadata: dict[str, Any]
    task: str | None = None
    system_instructions: str | None = None
    bot_instructions: str | None = None
    tools: list[Tool] | None = None
    tool_name: str | None = None
    call_id: str | None = None
    tool_result: str | None = None
    tool_error: ToolFailure | None = None
    direct_response: str | None = None
    tool_results: list[CallResult] | None = None
    user_message: str | None = None
    response: str | None = None
    finish_reason: str | None = None
    reward_type: Literal["pass", "fail", "system_error"] | None = None
    system_error: bool = False
    test_summary: dict[str, bool] | None = None
    error: str | None = None


class Result(Struct):
    observation: Observation
    reward: float | None
    done: bool
    metadata: dict[str, Any]


class State(Struct):
    episode_id: str | None = None
    step_count: int = 0
    task_uid: str | None = None
    status: Literal["idle", "active", "done", "error"] = "idle"
    system_error: bool = False


_FORMS: dict[object, str] = {
    Envelope: 'A message is {"type": ..., "data": ...}.',
    Reset: "A reset takes test_uid, which is a task's id, or seed.",
    Action: "An action's type is list_tools, call_tool or submit_message, and GET /schema shows its fields.",
}


def parsed(text: str | bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError) as error:
        raise Refusal("INVALID_JSON", f"That is not JSON: {error}.") from None


def checked(data: Any, kind: Any) -> Any:
    try:
        return msgspec.convert({} if data is None else data, kind)
    except msgspec.ValidationError as error:
        raise Refusal("VALIDATION_ERROR", f"{error}. {_FORMS[kind]}") from None


def schemas() -> dict[str, Any]:
    """`_finish` is the harness's, so it is left out of what a model may be shown."""
    kinds = {"action": AgentAction, "observation": Observation, "state": State}
    return {name: msgspec.json.schema(kind) for name, kind in kinds.items()}
