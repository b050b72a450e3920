"""What goes to an OpenAI-compatible server."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statebox.errors import InputError
from statebox.models.chat import Message, ToolCall
from statebox.models.connect import connect
from statebox.models.names import legal_name
from statebox.models.settings import Model
from statebox.tasks.task import ToolSpec
from tests.models.server import calls, complaint_about, error, says

LOOK_UP = (ToolSpec("look_up", "Find a row.", {"type": "object", "properties": {}}),)
HELLO = Message("user", "Hello")


def answered(reply):
    return [HELLO, reply, *(Message("tool", "ok", call_id=call.id) for call in reply.calls)]


async def test_nothing_is_sent_that_was_not_set(talk):
    chat = talk(["Hi"])
    await chat.ask(parallel_calls=False)
    assert chat.server.requests == [{"model": "mock", "messages": [{"role": "user", "content": "Hello"}]}]
    assert "Authorization" not in chat.server.headers[0]


async def test_parameters_headers_and_tools_are_sent(talk):
    chat = talk(["Hi"], key="secret-key", params={"temperature": 0, "top_p": None}, headers={"X-Team": "a"})
    await chat.ask(tools=LOOK_UP, parallel_calls=False)
    (sent,) = chat.server.requests
    assert (sent["temperature"], sent["parallel_tool_calls"], "top_p" in sent) == (0, False, False)
    assert sent["tools"][0]["function"]["parameters"] == LOOK_UP[0].parameters
    assert chat.server.headers[0]["X-Team"] == "a"


async def test_a_header_of_the_users_own_takes_the_place_of_ours(talk):
    chat = talk(["Hi"], api_key="unused", headers={"authorization": "Token own"})
    await chat.ask()
    assert chat.server.headers[0].getall("Authorization") == ["Token own"]


async def test_a_parameter_of_none_holds_back_what_the_suite_would_send(talk):
    chat = talk(["Hi"], params={"parallel_tool_calls": None})
    await chat.ask(tools=LOOK_UP, parallel_calls=False)
    assert "parallel_tool_calls" not in chat.server.requests[0]


@pytest.mark.parametrize("params", [{"stream": True}, {"n": 2}, {"messages": []}, {"seed": object()}])
def test_parameters_that_would_break_the_protocol_are_refused(params):
    with pytest.raises(InputError, match="parameter"):
        connect(Model("mock", "http://127.0.0.1/v1", params=params))


async def test_each_request_extends_the_last_so_that_prompt_caches_hit(talk):
    chat = talk([calls(("look_up", {"b": 1, "a": 2})), "Done"])
    history = answered(await chat.ask(tools=LOOK_UP))
    history += [await chat.ask(history, LOOK_UP), Message("user", "Thanks")]
    await chat.ask(history, LOOK_UP)
    _, second, third = chat.server.requests
    assert (third["tools"], third["messages"][:3]) == (second["tools"], second["messages"])


async def test_awkward_tool_names_become_legal_and_route_back(talk):
    names = ["crm.get", "crm_get", "x" * 70, "x" * 71, "9 Größe"]
    tools = tuple(ToolSpec(name, "", {"type": "object"}) for name in names)
    chat = talk(lambda body: calls(*((tool["function"]["name"], {}) for tool in body["tools"])))
    reply = await chat.ask(tools=tools)
    assert [call.name for call in reply.calls] == names
    await chat.ask(answered(reply), tools)
    sent = chat.server.requests[1]
    offered = [tool["function"]["name"] for tool in sent["tools"]]
    assert [call["function"]["name"] for call in sent["messages"][1]["tool_calls"]] == offered
    assert offered[1] == "crm_get"


@settings(derandomize=True, max_examples=100)
@given(st.sets(st.text(max_size=80) | st.text("a._", max_size=3), min_size=1))
def test_distinct_names_stay_distinct_and_legal(names):
    tools = [{"function": {"name": legal_name(name)}} for name in names]
    assert complaint_about({"tools": tools, "messages": []}) is None


async def test_a_strict_server_accepts_a_history_of_broken_calls_and_blank_turns(talk):
    broken = (ToolCall("a", "no such.tool", '{"id": 1,'), ToolCall("b", "look_up", "[]"))
    chat = talk(["Fine"])
    history = [*answered(Message("assistant", calls=broken)), Message("assistant"), HELLO]
    assert (await chat.ask(history, LOOK_UP)).content == "Fine"


async def test_reasoning_and_signatures_go_back_unchanged(talk):
    details = [{"type": "reasoning.encrypted", "data": "opaque=="}]
    first = calls(("look_up", {}), reasoning_content="Let me see.", reasoning_details=details)
    said = first["choices"][0]["message"]
    said["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "sig=="}}
    chat = talk([first, "Done"])
    reply = await chat.ask(tools=LOOK_UP)
    await chat.ask(answered(reply), LOOK_UP)
    assert reply.content == ""
    assert chat.server.requests[1]["messages"][1] == said


async def test_reasoning_is_left_out_for_a_server_that_refuses_its_own(talk):
    def script(body):
        if any("reasoning" in message for message in body["messages"]):
            return error(400, "'messages.1': property 'reasoning' is unsupported")
        return says("Hi", reasoning="Greet them.")

    chat = talk(script)
    history = [HELLO, await chat.ask(), HELLO]
    assert [(await chat.ask(history)).content for _ in range(2)] == ["Hi", "Hi"]
    assert len(chat.server.requests) == 4


async def test_a_lone_surrogate_and_a_long_text_can_be_sent(talk):
    chat = talk(["Hi"])
    await chat.ask([Message("user", "half \ud83d" + "x" * 2**21)])
    assert chat.server.requests[0]["messages"][0]["content"].startswith("half \ufffdx")
