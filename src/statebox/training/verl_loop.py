"""An agent loop for verl. `examples/training/verl` registers it."""

import asyncio
from time import monotonic
from typing import Any
from uuid import uuid4

from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopOutput
from verl.experimental.agent_loop.tool_parser import ToolParser
from verl.tools.schemas import OpenAIFunctionToolSchema

from statebox.episode.episode import Limits
from statebox.errors import InputError, TrialError
from statebox.models.chat import Message, ToolCall
from statebox.models.wire import tools_json, without_thinking
from statebox.training.chat import ChatFormat, Tools
from statebox.training.extras import note
from statebox.training.pool import training_suite
from statebox.training.rollout import Room, Sample, roll_out
from statebox.training.stage import Stage, supporting_cast
from statebox.training.templates import fault_of

# verl builds a loop for each rollout, and a worker's rollouts share one open suite.
_prepared: dict[tuple[Any, ...], asyncio.Task[tuple[Stage, ChatFormat]]] = {}


class StateboxLoop(AgentLoopBase):  # type: ignore[misc]
    def __init__(
        self,
        *args: Any,
        pool: str,
        suite: str | None = None,
        models: str | None = None,
        max_tokens: int = 2048,
        state_only: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self._source = (pool, suite, models, state_only)
        config = self.rollout_config
        self._room = Room(config.prompt_length + config.response_length, max_tokens, config.response_length)
        self._parser = ToolParser.get_tool_parser(config.multi_turn.format, self.tokenizer)
        self._request = uuid4().hex  # One for all turns, which keeps them on the server that has their cache.
        self._fields: dict[str, Any] = {}
        self._seconds = 0.0

    async def run(self, sampling_params: dict[str, Any], **row: Any) -> Any:
        """For an error this returns no output, which is how verl leaves a rollout out of its group."""
        key = (asyncio.get_running_loop(), *self._source)
        if key not in _prepared:
            _prepared[key] = asyncio.create_task(self._prepare())
        stage, format = await asyncio.shield(_prepared[key])
        task = stage.suite.tasks.get(id := row["extra_info"]["task"])
        if task is None or task.setup_hash != row["extra_info"]["setup_hash"]:
            raise InputError(f"The task {id} is not in {self._source[0]}, or has changed. Export it again.")

        async def sample(prompt: list[int], most: int) -> Sample:
            return await self._sample(prompt, sampling_params | {"max_tokens": most}, format, task.tools)

        rollout = await roll_out(stage.episode(id), format, sample, self._room)
        if len(rollout.prompt_ids) > self.rollout_config.prompt_length:
            raise InputError(
                f"{id} opens with {len(rollout.prompt_ids):,} tokens. Raise data.max_prompt_length."
            )
        if rollout.reward is None or not rollout.completion_ids:
            note(f"A rollout of {id} is left out: {rollout.trial.error or 'the server drew no token.'}")
            return []
        return AgentLoopOutput(
            prompt_ids=rollout.prompt_ids,
            response_ids=rollout.completion_ids,
            response_mask=rollout.mask,
            response_logprobs=rollout.logprobs if sampling_params.get("logprobs") else None,
            reward_score=rollout.reward,
            num_turns=sum(message.role != "system" for message in rollout.trial.messages),
            metrics={"generate_sequences": self._seconds},
            extra_fields=self._fields | {"reward_extra_info": {"acc": rollout.reward}},
        )

    async def _prepare(self) -> tuple[Stage, ChatFormat]:
        pool, suite, models, state_only = self._source
        options = dict(self.apply_chat_template_kwargs)
        if fault := fault_of(self.tokenizer, options):
            raise InputError(f"The chat template {fault}. Set actor_rollout_ref.model.custom_chat_template.")
        format = ChatFormat(self.tokenizer, self._parser.stop_token_ids, options)
        turns = self.rollout_config.multi_turn
        limits = Limits(turns.max_assistant_turns, turns.max_user_turns)
        cast = supporting_cast(None, None, models, state_only)
        stage = await Stage(training_suite(pool, suite), cast, limits, state_only).open()
        await stage.require_room(format, self._room, "data.max_prompt_length and data.max_response_length")
        return stage, format

    async def _sample(
        self, prompt: list[int], params: dict[str, Any], format: ChatFormat, tools: Tools
    ) -> Sample:
        started = monotonic()
        output = await self.server_manager.generate(
            request_id=self._request,
            prompt_ids=prompt,
            sampling_params=params | {"stop_token_ids": sorted(format.stop_ids)},
        )
        self._seconds += monotonic() - started
        if output.stop_reason in ("abort", "aborted"):
            raise TrialError("The server aborted the request.")
        # verl reads which versions of the weights a rollout spans.
        first = {name: self._fields[name] for name in ("min_global_steps",) if name in self._fields}
        self._fields = output.extra_fields | first
        ids = list(output.token_ids)
        schemas = [_schema(tool) for tool in tools_json(tools)]
        said = ids[:-1] if ids[-1:] and ids[-1] in format.stop_ids - set(self._parser.stop_token_ids) else ids
        text, calls = await self._parser.extract_tool_calls(said, schemas)
        made = tuple(ToolCall("", call.name, call.arguments) for call in calls)
        message = Message("assistant", without_thinking(text).strip(), made)
        return Sample(ids, output.log_probs or [0.0] * len(ids), message)


def _schema(tool: dict[str, Any]) -> Any:
    """verl's parsers read each parameter's type, and its schema demands that there is one."""

    def typed(parameter: dict[str, Any]) -> dict[str, Any]:
        choices = [parameter, *parameter.get("anyOf", ())]
        return {"type": next((c["type"] for c in choices if c.get("type", "null") != "null"), "object")}

    function = tool["function"]
    properties = {name: typed(p) for name, p in function["parameters"].get("properties", {}).items()}
    parameters = {"type": "object", "properties": properties}
    return OpenAIFunctionToolSchema(type="function", function=function | {"parameters": parameters})
