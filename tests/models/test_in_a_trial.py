"""What a model's odd replies come to in a whole trial on the shop."""

import pytest

from statebox.episode.agents import ModelAgent
from statebox.episode.episode import Episode
from statebox.episode.play import play
from statebox.episode.users import ModelUser, ScriptedUser
from statebox.errors import InputError
from statebox.suites.load import load_suite
from tests.models.server import calls, error, says
from tests.shop import SHOP

FIX = ("set_address", {"order_id": "A-17", "address": "9 Elm Road"})


@pytest.fixture
async def trial(talk):
    suite = load_suite(SHOP, ["fix-address"])

    async def played(script, user=None):
        chat = talk(script)
        episode = Episode(suite, suite.tasks["fix-address"], user=user or ScriptedUser())
        return await play(episode, ModelAgent(chat.client)), chat.server.requests

    yield played
    await suite.close()


async def test_broken_arguments_are_tool_errors_and_the_third_try_runs(trial):
    played, _ = await trial([calls((FIX[0], '{"id": 1,')), calls((FIX[0], "[]")), calls(FIX), "Done."])
    assert [(call.status, call.changes) for call in played.calls] == [("error", 0), ("error", 0), ("ok", 1)]
    assert played.verdict == "pass"


async def test_three_calls_in_a_turn_all_run_in_order_though_the_second_fails(trial):
    turn = calls(("get_order", {"order_id": "A-17"}), ("get_order", {"order_id": "none"}), FIX)
    played, requests = await trial([turn, "Done."])
    assert [call.status for call in played.calls] == ["ok", "error", "ok"]
    ids = [call["id"] for call in turn["choices"][0]["message"]["tool_calls"]]
    assert [message["tool_call_id"] for message in requests[1]["messages"][-3:]] == ids


async def test_a_blank_is_billed_and_leaves_no_turn(trial):
    played, _ = await trial([says(None, "length"), calls(FIX), "Done."])
    assert (played.verdict, played.usage["agent"].requests) == ("pass", 3)
    assert [bool(m.content or m.calls) for m in played.messages if m.role == "assistant"] == [True, True]


@pytest.mark.parametrize(("script", "verdict"), [([says("")], "fail"), ([calls(FIX), says("")], "pass")])
async def test_an_agent_that_falls_silent_is_graded(trial, script, verdict):
    played, requests = await trial(script)
    assert (played.verdict, len(requests)) == (verdict, len(script) + 2)


@pytest.mark.parametrize(
    ("answer", "stop"),
    [
        (error(400, "Too long", "context_length_exceeded"), "context_limit"),
        (says("", "length"), "token_limit"),
    ],
)
async def test_an_agent_that_runs_out_of_room_fails_as_unfinished(trial, answer, stop):
    played, _ = await trial([calls(FIX), answer])
    assert (played.verdict, played.stop) == ("fail", stop)
    assert [finding.kind for finding in played.findings] == ["unfinished"]


async def test_endless_429_is_an_error_and_no_failure(trial):
    played, _ = await trial([calls(FIX), error(429)])
    assert played.verdict == "error"
    assert "HTTP 429" in played.error


async def test_a_refused_parameter_is_no_verdict_at_all(trial):
    with pytest.raises(InputError, match="temperature"):
        await trial([error(400, "Unsupported value: 'temperature' does not support 0 with this model.")])


async def test_the_users_reasoning_never_reaches_the_agent(trial, talk):
    user = talk([says("<think>My brief is secret.</think>A-17", reasoning_content="secret"), "[[LEAVE]]"])
    _, requests = await trial(["Which order?", "Done."], ModelUser(user.client))
    assert requests[1]["messages"][-1] == {"role": "user", "content": "A-17"}
