"""Providers with a protocol of their own, as `provider:model`, through pydantic-ai's direct requests."""

import asyncio
import json
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any, cast

from pydantic_ai import exceptions, models
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.providers import infer_provider, infer_provider_class
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from statebox.errors import InputError, did_you_mean
from statebox.models import wire
from statebox.models.address import Address, is_loopback
from statebox.models.chat import Message, ToolCall
from statebox.models.endpoint import Reply, Tokens
from statebox.models.failures import Cause, RequestFailed, failure_of, timed_out, unreachable
from statebox.models.names import legal_name
from statebox.models.settings import Model
from statebox.tasks.task import ToolSpec

_RESPONSE = "pydantic_ai"
# Gemini's and Bedrock's reasons for ending an answer that the model itself spoilt.
_BY_THE_MODEL = re.compile(r"malformed|tool_call", re.IGNORECASE)
# The library knows what each provider means by a status that says little, such as Bedrock's 424.
_KNOWN_BETTER = {
    exceptions.ModelQuotaExceededError: Cause.SETTINGS,
    exceptions.ModelUnavailableError: Cause.BUSY,
    exceptions.ModelServerError: Cause.OUTAGE,
}


class ProviderEndpoint:
    def __init__(self, model: Model, address: Address, key: str | None) -> None:
        self._target = _target_for(model, address, key)
        self._settings = _settings_for(model, self._target)
        self._seconds = model.request_seconds
        self._resources: AsyncExitStack | None = None
        # The library drops a parameter that the model would refuse, and only warns. The run would then
        # record a setting that it never used.
        warnings.filterwarnings("error", r"Sampling parameters .* will be ignored")

    async def send(
        self, messages: Sequence[Message], tools: tuple[ToolSpec, ...], parallel_calls: bool | None
    ) -> Reply:
        if self._resources is None:
            self._resources = AsyncExitStack()
            await self._resources.enter_async_context(self._target)
        settings = self._settings
        if tools and parallel_calls is not None:
            settings = {"parallel_tool_calls": parallel_calls} | settings
        offered = models.ModelRequestParameters(function_tools=[_definition(tool) for tool in tools])
        schema = messages[-1].answer_schema if messages else None
        if schema and self._target.profile.get("supports_json_schema_output"):
            form = OutputObjectDefinition(schema, "answer", strict=True)
            offered = models.ModelRequestParameters(output_mode="native", output_object=form)
        try:
            async with asyncio.timeout(self._seconds):
                response = await model_request(
                    self._target,
                    _history(messages),
                    model_settings=cast(ModelSettings, settings),
                    model_request_parameters=offered,
                )
        except Exception as error:  # The SDKs let their own errors through, such as on an odd answer.
            raise self._explained(error) from None
        _require_an_answer(response)
        return _reply(response)

    async def close(self) -> None:
        if self._resources is not None:
            resources, self._resources = self._resources, None
            await resources.aclose()

    def _explained(self, error: Exception) -> RequestFailed:
        match error:
            case exceptions.ModelContextWindowExceededError():
                return RequestFailed(Cause.CONTEXT, str(error))
            case exceptions.ModelHTTPError(status_code=status, body=body):
                text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False, default=str)
                failure = failure_of(status, text, {})
                failure.wait = error.retry_after
                if failure.cause is Cause.REJECTED:
                    for kind, cause in _KNOWN_BETTER.items():
                        if isinstance(error, kind):
                            failure.cause, failure.advice = cause, ""
                return failure
            case exceptions.ModelConnectionError(phase="connect"):
                return unreachable(str(error))
            case TimeoutError() | exceptions.ModelTimeoutError():
                return timed_out(self._seconds)
            case exceptions.ModelAPIError() if "Expected a JSON response" in str(error):
                return failure_of(200, str(error), {})
            case UserWarning():
                what = str(error).removesuffix(" These settings will be ignored.")
                return RequestFailed(Cause.SETTINGS, what, advice="Leave them out.")
            case exceptions.UserError():
                return RequestFailed(Cause.REJECTED, str(error))
            case exceptions.ModelAuthenticationError():
                return RequestFailed(Cause.SETTINGS, str(error), advice="Check the credentials.")
            case exceptions.AgentRunError():
                return RequestFailed(Cause.OUTAGE, str(error))
        advice = "Check the credentials and any base URL."
        return RequestFailed(Cause.UNREACHABLE, f"{type(error).__name__}: {error}", advice=advice)


def _require_an_answer(response: ai.ModelResponse) -> None:
    """An empty or cut-off response would pass for an agent that has finished."""
    details = response.provider_details or {}
    if reason := details.get("block_reason"):
        raise RequestFailed(Cause.FILTERED, f"the prompt was blocked ({reason})")
    finish = details.get("finish_reason") or response.finish_reason
    if response.finish_reason == "error":
        cause = Cause.GARBLED if _BY_THE_MODEL.search(str(finish)) else Cause.OUTAGE
        raise RequestFailed(cause, f"the answer broke off ({finish})")
    if response.state != "complete" or not (response.parts or finish):
        raise RequestFailed(Cause.OUTAGE, "an answer that was empty or cut off")


def _target_for(model: Model, address: Address, key: str | None) -> models.Model:
    given: dict[str, Any] = {"api_key": key} if key else {}
    if address.base_url:
        given["base_url"] = address.base_url
        if not is_loopback(address.base_url):
            # Else the provider would take its own key from the environment to this other host.
            given.setdefault("api_key", "no-key")
    try:
        return models.infer_model(
            model.name, lambda name: infer_provider_class(name)(**given) if given else infer_provider(name)
        )
    except (ImportError, TypeError, exceptions.UserError) as error:
        raise InputError(f"The model {model.name!r} cannot be used: {error}") from None
    except ValueError:
        raise InputError(
            f"{address.provider!r} in the model {model.name!r} is no known provider. "
            "For a model on an OpenAI-compatible server, give the server's base URL."
        ) from None


def _settings_for(model: Model, target: models.Model) -> dict[str, Any]:
    """The library passes over a setting that it does not know, so a misspelt one must be caught here."""
    known = set(ModelSettings.__annotations__)
    for kind in type(target).__mro__:
        for name, value in vars(sys.modules[kind.__module__]).items():
            if name.endswith("ModelSettings"):
                known.update(getattr(value, "__annotations__", ()))
    known -= set(target.unsupported_settings)
    params = {name: value for name, value in model.params.items() if value is not None}
    for name in sorted(params.keys() - known):
        raise InputError(f"{model.name} takes no parameter {name!r}. {did_you_mean(name, known)}")
    defaults = {"max_retries": 0, "cache": True, "timeout": model.request_seconds}
    headers = {"extra_headers": model.headers} if model.headers else {}
    return {name: value for name, value in defaults.items() if name in known} | headers | params


def _definition(tool: ToolSpec) -> ToolDefinition:
    # Strict decoding would make arguments valid for the model, which is part of what is being measured.
    return ToolDefinition(
        name=legal_name(tool.name),
        description=tool.description,
        parameters_json_schema=tool.parameters,
        strict=False,
    )


def _history(messages: Sequence[Message]) -> list[ai.ModelMessage]:
    history: list[ai.ModelMessage] = []
    names = {call.id: legal_name(call.name) for message in messages for call in message.calls}
    for message in messages:
        if message.role == "assistant":
            history += [_response(message)] if message.content or message.calls else []
            continue
        text = wire.well_formed(message.content)
        part: ai.ModelRequestPart
        if message.role == "tool":
            call_id = message.call_id or ""
            outcome: Any = "failed" if message.is_error else "success"
            part = ai.ToolReturnPart(names.get(call_id, ""), text, call_id, outcome=outcome)
        else:
            part = ai.SystemPromptPart(text) if message.role == "system" else ai.UserPromptPart(text)
        if history and isinstance(last := history[-1], ai.ModelRequest):
            last.parts = [*last.parts, part]
        else:
            history.append(ai.ModelRequest([part]))
    return history


def _response(message: Message) -> ai.ModelResponse:
    """The model's own response where we have it, with its thinking blocks and signatures."""
    if stored := (message.opaque or {}).get(_RESPONSE):
        response = cast(ai.ModelResponse, ai.ModelMessagesTypeAdapter.validate_python([stored])[0])
    else:
        said = [ai.TextPart(wire.well_formed(message.content))] if message.content else []
        response = ai.ModelResponse([*said, *(ai.ToolCallPart(call.name) for call in message.calls)])
    for part, call in zip(response.tool_calls, message.calls, strict=False):
        part.tool_name, part.tool_call_id = legal_name(call.name), call.id
        part.args = wire.arguments_to_send(call)
    return response


def _reply(response: ai.ModelResponse) -> Reply:
    text = "".join(part.content for part in response.parts if isinstance(part, ai.TextPart))
    calls = tuple(
        ToolCall(part.tool_call_id, part.tool_name, part.args_as_json_str()) for part in response.tool_calls
    )
    stored = ai.ModelMessagesTypeAdapter.dump_python([response], mode="json", exclude_none=True)[0]
    used = response.usage
    tokens = Tokens(
        used.input_tokens,
        used.output_tokens,
        used.cache_read_tokens,
        used.cache_write_tokens,
        used.output_reasoning_tokens,
    )
    message = Message("assistant", wire.without_thinking(text), calls, opaque={_RESPONSE: stored})
    return Reply(message, tokens if tokens.input else None, response.finish_reason == "length")
