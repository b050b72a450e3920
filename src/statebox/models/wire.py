"""The JSON of OpenAI's chat completions, as strict servers want it and as lax ones send it."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from statebox.models.chat import Message, ToolCall
from statebox.models.endpoint import Reply, Tokens
from statebox.models.names import legal_name
from statebox.tasks.task import ToolSpec

_SURROGATE = re.compile("[\ud800-\udfff]")
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
# Whatever else a server puts in a message or a call is its own, and goes back to it.
_MESSAGE_KEYS = {"role", "content", "tool_calls", "refusal", "annotations", "audio", "function_call", "name"}
_CALL_KEYS = {"id", "type", "function", "index"}


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return well_formed(json.dumps(msgspec.to_builtins(value), ensure_ascii=False)).encode()


def decode(body: bytes) -> Any:
    """Raises ValueError. Servers that cut text inside a character send half of it, which becomes U+FFFD."""
    try:
        return msgspec.json.decode(body)
    except ValueError:
        return json.loads(encode(json.loads(body.decode("utf-8-sig", errors="replace"))))


def well_formed(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def tools_json(tools: tuple[ToolSpec, ...]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {
                "name": legal_name(t.name),
                "description": t.description,
                "parameters": t.parameters,
            },
        }
        for t in tools
    ]


def messages_json(messages: Sequence[Message], unwanted: Collection[str]) -> list[dict[str, Any]]:
    """`unwanted` are keys that this server sends but refuses to take back."""
    result = []
    for message in messages:
        item: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.role == "tool":
            item["tool_call_id"] = message.call_id
        elif message.calls:
            item["content"] = message.content or None
            item["tool_calls"] = [_call_json(call) for call in message.calls]
        elif message.role == "assistant" and not message.content:
            continue
        if message.opaque:
            item.update((key, value) for key, value in message.opaque.items() if key not in unwanted)
        result.append(item)
    return result


def arguments_to_send(call: ToolCall) -> str:
    """Servers parse the arguments in a history, and refuse all of it over one that is no JSON object."""
    try:
        _OBJECT.decode(call.arguments)
    except (ValueError, RecursionError):
        return "{}"
    return call.arguments


def read_reply(answer: Any) -> Reply | None:
    """None if the answer holds no completion."""
    match answer:
        case {"choices": [{"message": dict(said)} as choice, *_]} if not choice.get("error"):
            finish = choice.get("finish_reason")
        case _:
            return None
    calls = said.get("tool_calls") or []
    if finish in ("error", "abort", "insufficient_system_resource") or not isinstance(calls, list):
        return None
    message = Message(
        "assistant",
        text_of(said.get("content")) or text_of(said.get("refusal")),
        tuple(_read_call(call) for call in calls if isinstance(call, dict)),
        opaque=_extras(said, _MESSAGE_KEYS),
    )
    return Reply(message, _read_tokens(answer.get("usage")), finish in ("length", "model_length"))


def without_thinking(text: str) -> str:
    """A chat template may open the block itself, and a token limit may leave it open."""
    if "think>" not in text:
        return text
    first, *blocks = text.split("<think>")
    after = (block.partition("</think>")[2] for block in blocks)
    return "".join((first, *after)).rpartition("</think>")[2].strip()


def _call_json(call: ToolCall) -> dict[str, Any]:
    function = {"name": legal_name(call.name), "arguments": arguments_to_send(call)}
    item = {"id": call.id, "type": "function", "function": function}
    return item | call.opaque if call.opaque else item


def text_of(content: Any) -> str:
    if not isinstance(content, list):
        return without_thinking(content) if isinstance(content, str) else ""
    texts = []
    for part in content:
        match part:
            case str(text) | {"type": "text" | "output_text", "text": str(text)} | {"refusal": str(text)}:
                texts.append(text)
    return without_thinking("".join(texts))


def _read_call(call: dict[str, Any]) -> ToolCall:
    function = call["function"] if isinstance(call.get("function"), dict) else {}
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else encode(arguments).decode()
    return ToolCall(
        str(call.get("id") or ""),
        str(function.get("name") or ""),
        arguments if arguments.strip() else "{}",
        _extras(call, _CALL_KEYS),
    )


def _extras(item: dict[str, Any], known: set[str]) -> dict[str, Any] | None:
    return {key: value for key, value in item.items() if key not in known and value is not None} or None


def _read_tokens(usage: Any) -> Tokens | None:
    prompt, completion = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    if not prompt or usage.get("completion_tokens") is None:
        return None
    # xAI and Gemini count reasoning in the total but not in `completion_tokens`.
    output = max(completion, _count(usage, "total_tokens") - prompt)
    details = usage.get("prompt_tokens_details")
    cached = min(prompt, _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens"))
    reasoning = _count(usage.get("completion_tokens_details"), "reasoning_tokens") or output - completion
    written = min(prompt - cached, _count(details, "cache_write_tokens"))
    return Tokens(prompt, output, cached, written, min(reasoning, output))


def _count(counts: Any, key: str) -> int:
    value = counts.get(key) if isinstance(counts, dict) else None
    return int(value) if isinstance(value, int | float) and 0 < value < 1e12 else 0
