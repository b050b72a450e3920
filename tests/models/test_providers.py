"""`provider:model`, against loopback servers that speak each provider's protocol."""

import json
import sys

import msgspec
import pytest

from statebox.errors import InputError, TrialError
from statebox.models.chat import Message, ModelLimitError
from statebox.models.connect import connect
from statebox.models.settings import Model
from statebox.tasks.task import ToolSpec
from tests.models.server import Http

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")

KEY = "sk-test-0123456789"
TOOLS = (ToolSpec("crm.get", "Find a row.", {"type": "object", "properties": {"id": {"type": "integer"}}}),)
OPENING = [Message("system", "Be brief."), Message("user", "Hello")]
THINKING = {"type": "thinking", "thinking": "private", "signature": "sig=="}


def claude_says(*content, stop="end_turn"):
    usage = {"input_tokens": 100, "output_tokens": 10}
    usage |= {"cache_read_input_tokens": 1000, "cache_creation_input_tokens": 200}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    return head | {"content": list(content), "stop_reason": stop, "usage": usage}


def claude_fails(status, kind, message):
    return Http(status, {"type": "error", "error": {"type": kind, "message": message}}, {"Retry-After": "0"})


@pytest.fixture
def provider(talk):
    def start(script, name="anthropic:claude-sonnet-4-5", path="", **settings):
        settings = {"params": {"max_tokens": 500}, "api_key": KEY, **settings}
        return talk(script, strict=False, path=path, name=name, **settings)

    return start


async def call_and_answer(chat):
    reply = await chat.ask(OPENING, TOOLS)
    assert reply.content == ""
    assert [(call.name, msgspec.json.decode(call.arguments)) for call in reply.calls] == [
        ("crm.get", {"id": 1})
    ]
    stored = msgspec.json.decode(msgspec.json.encode(reply), type=Message)
    result = Message("tool", "No such row", call_id=reply.calls[0].id, is_error=True)
    assert (await chat.ask([*OPENING, stored, result], TOOLS)).content == "Done"
    return chat.server.requests[1]


async def test_anthropic_gets_its_thinking_back_and_its_cache_is_used_and_priced(provider):
    def script(body):
        if len(body["messages"]) > 1:
            return claude_says({"type": "text", "text": "Done"})
        use = {"type": "tool_use", "id": "t1", "name": body["tools"][0]["name"], "input": {"id": 1}}
        return claude_says(THINKING, use, stop="tool_use")

    chat = provider(script)
    sent = await call_and_answer(chat)
    assert sent["messages"][1]["content"][0] == THINKING
    assert sent["messages"][2]["content"][0]["is_error"] is True
    assert "cache_control" in sent["tools"][0]
    assert "temperature" not in sent
    assert chat.usage.cost == pytest.approx(2 * (100 * 3 + 1000 * 0.3 + 200 * 3.75 + 10 * 15) / 1e6)


async def test_gemini_gets_its_signature_back(provider):
    def script(body):
        (declared,) = body["tools"][0]["functionDeclarations"]
        call = {"functionCall": {"name": declared["name"], "args": {"id": 1}}, "thoughtSignature": "c2ln"}
        parts = [{"text": "Done"} if len(body["contents"]) > 1 else call]
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 30}
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini-2.5-flash"}

    chat = provider(script, "google:gemini-2.5-flash")
    sent = await call_and_answer(chat)
    assert sent["contents"][1]["parts"][0]["thoughtSignature"] == "c2ln"
    assert (chat.usage.output_tokens, chat.usage.reasoning_tokens) == (80, 60)


async def test_openai_responses_get_their_reasoning_back(provider):
    def script(body):
        text = {"type": "output_text", "text": "Done", "annotations": []}
        output = [
            {"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": [text]}
        ]
        if body["input"][-1].get("type") != "function_call_output":
            call = {"id": "f1", "call_id": "c1", "name": body["tools"][0]["name"], "arguments": '{"id": 1}'}
            thought = {"type": "reasoning", "id": "r1", "summary": [], "encrypted_content": "opaque=="}
            output = [thought, {"type": "function_call", **call}]
        return {"id": "a", "object": "response", "created_at": 1, "model": "gpt-5", "output": output}

    chat = provider(script, "openai:gpt-5", "/v1")
    sent = await call_and_answer(chat)
    assert "opaque==" in [item.get("encrypted_content") for item in sent["input"]]
    assert chat.usage.cost is None


@pytest.mark.parametrize(
    ("answer", "kind", "said", "requests"),
    [
        (claude_fails(401, "authentication_error", f"Not {KEY}"), InputError, r"HTTP 401: Not \*\*\*", 1),
        (claude_fails(404, "not_found_error", "model: x"), InputError, "HTTP 404", 1),
        (claude_fails(400, "invalid_request_error", "credit balance is too low"), InputError, "credit", 1),
        (claude_fails(400, "invalid_request_error", "prompt is too long"), ModelLimitError, "too long", 1),
        (claude_fails(529, "overloaded_error", "Overloaded"), TrialError, "HTTP 529", 3),
        (claude_says(THINKING, stop="max_tokens"), ModelLimitError, "ran out of tokens", 3),
        (Http(200, "<html></html>", {"Content-Type": "text/html"}), InputError, "base URL", 1),
    ],
)
async def test_failures_mean_the_same_as_on_any_endpoint(provider, answer, kind, said, requests):
    chat = provider([answer], retries=2)
    with pytest.raises(kind, match=said):
        await chat.ask()
    assert len(chat.server.requests) == requests


async def test_anthropic_is_streamed_when_no_token_limit_is_given(provider):
    events = [
        {"type": "message_start", "message": claude_says(stop=None)},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Done"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 12}},
        {"type": "message_stop"},
    ]
    lines = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
    half, whole = (
        Http(200, "".join(sent), {"Content-Type": "text/event-stream"}) for sent in (lines[:3], lines)
    )
    chat = provider([half, whole], params={})
    assert (await chat.ask()).content == "Done"
    assert (len(chat.server.requests), chat.usage.output_tokens) == (2, 12)


async def test_a_call_that_gemini_spoils_is_its_answer_and_an_empty_body_is_not(provider):
    def gemini(answer):
        return provider([answer], "google:gemini-2.5-flash", retries=1).ask()

    assert (await gemini({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})).content == ""
    with pytest.raises(TrialError, match="was empty or cut off"):
        await gemini({})
    with pytest.raises(TrialError, match="the prompt was blocked"):
        await gemini({"promptFeedback": {"blockReason": "SAFETY"}})


async def test_an_answer_that_breaks_the_sdk_gives_no_traceback(provider):
    with pytest.raises(InputError, match="base URL"):
        await provider([{}], "openai:gpt-5").ask()


async def test_nothing_listening(provider):
    chat = provider([])
    chat.server.__exit__()
    with pytest.raises(InputError, match="cannot connect"):
        await chat.ask()


async def test_a_parameter_is_never_dropped_in_silence(provider):
    with pytest.raises(InputError, match="Did you mean 'temperature'"):
        provider([], params={"temprature": 0})
    provider([], params={"anthropic_thinking": {"type": "enabled", "budget_tokens": 1024}})
    chat = provider([], "openai:gpt-5", params={"temperature": 0, "openai_reasoning_effort": "low"})
    with pytest.raises(InputError, match="temperature"):
        await chat.ask()
    assert not chat.server.requests


@pytest.mark.parametrize(("name", "said"), [("llama3:8b", "base URL"), ("anthropic:m", "ANTHROPIC_API_KEY")])
def test_an_unknown_provider_or_a_missing_key_is_named(name, said):
    with pytest.raises(InputError, match=said):
        connect(Model(name))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    with pytest.raises(InputError, match=r"`providers` extra.* install"):
        connect(Model("anthropic:claude-sonnet-4-5"))
