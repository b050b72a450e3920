"""ThinkingBox's own file of model settings, as ours."""

from typing import Any

from statebox.episode.trial import Role
from statebox.errors import InputError
from statebox.tasks.nodes import Node
from statebox.tasks.scalars import json_value

_LANDMARKS = ("mcp_proxy", "orchestrator", "agent_model", "judge_model")
# These steer its proxy, its judge's prompt and its logs, none of which statebox uses.
_WITHOUT_EFFECT = ("mcp_proxy", "mcp_proxy_timeout", "mcp_proxy_use_dns_cache", "judge_type")
_SESSION_WITHOUT_EFFECT = ("use_dns_cache", "reasoning_source")
_CONNECTION = (
    "type",
    "deployment",
    "endpoint_url",
    "credential",
    "headers",
    "timeout",
    "max_retries_server_error",
)
_SAMPLING = ("temperature", "max_completion_tokens", "parallel_tool_calls")
_AZURE = ("account_name", "api_version", "seed", "is_reasoning", "reasoning_effort")
_SUPPORTED = {
    "aoai": (*_AZURE, "disabled_params"),
    "aoai_responses": _AZURE,
    "anthropic": ("top_k", "top_p", "stop_sequences", "thinking", "output_config"),
}
_SWITCH, _NUMBER, _TEXT = {"type": "boolean"}, {"type": "number"}, {"type": "string"}
_TYPES = {
    "properties": {
        **dict.fromkeys(("deployment", "endpoint_url", "account_name", "api_version"), _TEXT),
        **dict.fromkeys(("is_reasoning", "parallel_tool_calls", "use_stateful_protocol"), _SWITCH),
        **dict.fromkeys(("temperature", "top_p", "timeout"), _NUMBER),
        "credential": {"properties": {"api_key": _TEXT}},
        "headers": {"additionalProperties": _TEXT},
    }
}


def recognises(root: Node) -> bool:
    return isinstance(root.value, dict) and any(key in root.value for key in _LANDMARKS)


def read(root: Node) -> dict[Role, dict[str, Any]]:
    """Raises one InputError that names all that cannot be carried over."""
    known = (*_LANDMARKS, *_WITHOUT_EFFECT, "user_model", "user_can_end_conversation")
    top = root.fields("ThinkingBox's settings", known)
    unsupported: list[InputError] = []
    if "orchestrator" in top:
        top |= top["orchestrator"].fields("`orchestrator`", ("type", "agent_model"))
        if "type" in top:
            top["type"].choice("orchestrator", ["thinkingbox"])
    if (ending := top.get("user_can_end_conversation")) and json_value(ending, _SWITCH):
        unsupported.append(ending.error("`user_can_end_conversation` is not supported. Remove it."))
    roles: tuple[Role, ...] = ("agent", "user", "judge")
    sessions = {role: node for role in roles if (node := top.get(f"{role}_model")) and not node.is_null}
    for node in sessions.values():
        unsupported += _unsupported(node)
    if unsupported:
        raise InputError("\n".join(map(str, unsupported)))
    return {role: _settings(node, role) for role, node in sessions.items()}


def _unsupported(node: Node) -> list[InputError]:
    fields = {str(key.value): value for key, value in node.pairs("a model")}
    kind = fields["type"].text("`type`") if "type" in fields else "aoai"
    if kind not in _SUPPORTED:
        return [
            fields["type"].error(f"the model type {kind!r} is not supported. Use {', '.join(_SUPPORTED)}.")
        ]
    session = json_value(node, _TYPES)
    known = (*_CONNECTION, *_SAMPLING, *_SESSION_WITHOUT_EFFECT, *_SUPPORTED[kind])
    errors = [
        fields[key].error(f"`{key}` is not supported. Remove it.")
        for key, value in session.items()
        if key not in known and value not in (None, False)
    ]
    credential = session.get("credential")
    if credential and not (isinstance(credential, dict) and "api_key" in credential):
        named = credential.get("type") if isinstance(credential, dict) else "sign-in"
        advice = "Use `type: api-key`, or remove `credential` and give the role's --api-key-env."
        errors.append(fields["credential"].error(f"the credential {named} is not supported. {advice}"))
    if not session.get("deployment") or not (session.get("endpoint_url") or session.get("account_name")):
        errors.append(node.error("a model needs `deployment`, and `endpoint_url` or `account_name`."))
    return errors


def _settings(node: Node, role: Role) -> dict[str, Any]:
    session = {key: value for key, value in json_value(node, _TYPES).items() if value is not None}
    translate = {"aoai": _chat, "aoai_responses": _responses, "anthropic": _anthropic}
    name, url, params = translate[session.get("type", "aoai")](session)
    if role == "agent" and session.get("parallel_tool_calls"):
        params["parallel_tool_calls"] = True
    disabled = session.get("disabled_params")
    settings = {
        "name": name,
        "base_url": url,
        "params": {key: value for key, value in params.items() if value is not None}
        | dict.fromkeys(map(str, disabled if isinstance(disabled, list) else ())),
        "api_key": (session.get("credential") or {}).get("api_key"),
        "headers": session.get("headers"),
        "request_seconds": session.get("timeout"),
        "retries": session.get("max_retries_server_error"),
        "stands_alone": True,
    }
    return {key: value for key, value in settings.items() if value is not None}


def _azure(session: dict[str, Any]) -> str:
    return f"https://{session.get('account_name')}.openai.azure.com/openai"


def _effort(session: dict[str, Any]) -> Any:
    return session.get("reasoning_effort") if session.get("is_reasoning") else None


def _chat(session: dict[str, Any]) -> tuple[str, str, dict[str, Any]]:
    name, version = session["deployment"], session.get("api_version", "2024-10-21")
    url = session.get("endpoint_url", f"{_azure(session)}/deployments/{name}?api-version={version}")
    params = {
        "temperature": session.get("temperature", 1.0),
        "max_completion_tokens": session.get("max_completion_tokens", 4096),
        "seed": session.get("seed"),
        "reasoning_effort": _effort(session),
    }
    return name, url, params


def _responses(session: dict[str, Any]) -> tuple[str, str, dict[str, Any]]:
    url = str(session.get("endpoint_url", f"{_azure(session)}/v1")).rstrip("/").removesuffix("/responses")
    temperature = session.get("temperature")
    params = {
        # 1 is the API's default, and reasoning models refuse to be given any.
        "temperature": None if temperature == 1 else temperature,
        "max_tokens": session.get("max_completion_tokens", 4096),
        "openai_reasoning_effort": _effort(session),
    }
    return f"openai-responses:{session['deployment']}", url, params


def _anthropic(session: dict[str, Any]) -> tuple[str, str, dict[str, Any]]:
    params = {key: session.get(key) for key in ("temperature", "top_k", "top_p", "stop_sequences")} | {
        "max_tokens": session.get("max_completion_tokens", 4096),
        "anthropic_thinking": session.get("thinking"),
        "extra_body": {"output_config": session["output_config"]} if "output_config" in session else None,
    }
    url = str(session.get("endpoint_url")).rstrip("/").removesuffix("/v1/messages")
    return f"anthropic:{session['deployment']}", url, params
