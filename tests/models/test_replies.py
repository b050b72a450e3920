"""What comes back from an OpenAI-compatible server, in the shapes that real ones send."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statebox.models import wire
from statebox.models.chat import Message, ModelLimitError, ToolCall
from tests.models.server import Http, error, says


def call(arguments, id="a"):
    return {"id": id, "function": {"name": "look_up", "arguments": arguments}}


@pytest.mark.parametrize(
    "answer",
    [
        says([{"type": "text", "text": "All "}, {"type": "text", "text": "done."}]),
        says([{"type": "thinking", "thinking": "private"}, {"type": "text", "text": "All done."}]),
        says([{"type": "reasoning", "text": "private"}, {"type": "refusal", "refusal": "All done."}]),
        says("<think>private</think>\n\nAll done."),
        says("private</think>All done."),
        says("<think>private</think>All <think>private</think>done.<think>private"),
        says("All done.", reasoning_content="private", tool_calls=None),
        says(None, refusal="All done."),
        says("All done.", "length"),
        says("All done.", "content_filter"),
        Http(body=b'\xef\xbb\xbf{"choices": [{"message": {"content": "All done."}}]}'),
    ],
)
async def test_only_the_visible_text_is_content(talk, answer):
    chat = talk([answer])
    assert (await chat.ask()).content == "All done."
    assert chat.usage.requests == 1


@pytest.mark.parametrize("half", [rb"\ud83d", b"\xf0\x9f"])
async def test_half_a_character_is_replaced(talk, half):
    chat = talk([Http(body=b'{"choices": [{"message": {"content": "Hi ' + half + b'"}}]}')])
    assert (await chat.ask()).content == "Hi \ufffd"


@pytest.mark.parametrize(
    ("sent", "read"), [({"id": 1}, '{"id":1}'), ("", "{}"), (None, "{}"), ([], "[]"), ('{"id": 1,',) * 2]
)
async def test_arguments_are_always_text(talk, sent, read):
    assert (await talk([says(None, tool_calls=[call(sent)])]).ask()).calls[0].arguments == read


async def test_missing_and_repeated_ids_are_replaced(talk):
    earlier = Message("assistant", calls=(ToolCall("old", "look_up", "{}"),))
    chat = talk([says(None, tool_calls=[call("{}", id) for id in ("new", "new", None, "", "old")])])
    reply = await chat.ask([Message("user", "Hi"), earlier, Message("tool", "ok", call_id="old")])
    ids = [made.id for made in reply.calls]
    assert ids[0] == "new"
    assert len({"old", "", *ids}) == 7


async def test_a_blank_cut_off_by_length_is_retried_and_both_calls_are_billed(talk):
    chat = talk([says(None, "length"), "Here."])
    assert (await chat.ask()).content == "Here."
    assert (chat.usage.requests, chat.usage.output_tokens) == (2, 20)
    assert chat.server.requests[0] == chat.server.requests[1]


@pytest.mark.parametrize("content", [None, "<think>and on and on"])
async def test_a_model_that_never_gets_to_speak_has_hit_its_token_limit(talk, content):
    chat = talk([says(content, "length")])
    with pytest.raises(ModelLimitError) as raised:
        await chat.ask()
    assert (raised.value.limit, chat.usage.requests) == ("token_limit", 3)


@pytest.mark.parametrize(
    "answer",
    [
        says(""),
        says(" \n"),
        says(None, "content_filter"),
        says(None, "tool_calls", tool_calls=[]),
        error(400, "Failed to call a function.", "tool_use_failed"),
        error(500, "Failed to parse tool call arguments as JSON"),
    ],
)
async def test_a_model_that_stays_blank_has_answered_and_is_no_error(talk, answer):
    chat = talk([answer])
    assert await chat.ask() == Message("assistant")
    assert len(chat.server.requests) == 3


KEYS = ["choices", "message", "content", "function", "arguments", "type", "text", "id", "cached_tokens"]
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(JUNK, JUNK, JUNK, JUNK, JUNK)
def test_no_shape_of_answer_crashes_the_reader(content, made, prompt, completion, details):
    usage = {"prompt_tokens": prompt, "completion_tokens": completion, "prompt_tokens_details": details}
    reply = wire.read_reply(says(content, tool_calls=[made], usage=usage))
    assert isinstance(reply.message.content, str)
    assert reply.tokens is None or 0 <= reply.tokens.cached <= reply.tokens.input
    assert wire.read_reply({"choices": [{"message": [content]}]}) is None
