import asyncio
import json

import pytest

from statebox.episode.agents import ModelAgent, ScriptedAgent, scripted_agent
from statebox.episode.blocking import wait_for
from statebox.episode.episode import Episode, Limits
from statebox.episode.play import play
from statebox.episode.users import LEAVE, ModelUser, ScriptedUser
from statebox.models.chat import Message
from statebox.models.connect import connect
from statebox.suites.load import load_suite
from statebox.tasks.task import Call
from tests.models.server import ModelServer, calls, error, says
from tests.shop import SHOP, shop_with

SUITE = load_suite(SHOP)
FIX = calls(("set_address", {"order_id": "A-17", "address": "9 Elm Road"}))
LOOK = calls(("get_order", {"order_id": "A-17"}))


async def talk(agent, user, task="fix-address", **limits):
    """A trial between two scripted model servers, with all that each was sent."""
    with ModelServer(agent) as agent_side, ModelServer(user) as user_side:
        models = connect(agent_side.model(retries=1)), connect(user_side.model(retries=1))
        episode = Episode(SUITE, SUITE.tasks[task], ModelUser(models[1]), limits=Limits(**limits))
        trial = await play(episode, ModelAgent(models[0]))
        for model in models:
            await model.close()
    return trial, json.dumps(agent_side.requests), json.dumps(user_side.requests)


async def test_the_agent_learns_private_facts_only_from_the_user_who_sees_no_tools():
    trial, agent_saw, user_saw = await talk(["Which order?", LOOK, "Sorry, no."], ["A-17", LEAVE])
    assert (trial.verdict, trial.stop, trial.flags) == ("fail", "user_left", ())
    assert "9 Elm Road" not in agent_saw
    assert "9 Elm Road" in user_saw
    assert "4 Oak Street" in agent_saw
    assert "4 Oak Street" not in user_saw
    assert {role: usage.requests for role, usage in trial.usage.items()} == {"agent": 3, "user": 2}


async def test_a_user_who_leaves_when_asked_to_confirm_is_recorded():
    trial, _, _ = await talk(["Shall I change it to 9 Elm Road?"], [LEAVE])
    assert (trial.verdict, trial.stop, trial.flags) == ("fail", "user_left", ("user_left_early",))


async def test_leaving_after_anything_else_is_not_early():
    trial, _, _ = await talk([FIX, "Done. Is there anything else I can do?"], [LEAVE])
    assert (trial.verdict, trial.flags) == ("pass", ())


async def test_parting_words_reach_the_agent_which_may_still_act():
    trial, agent_saw, _ = await talk(["Shall I?", FIX, "Done."], [f"Yes, change it. {LEAVE}"])
    assert (trial.verdict, trial.stop, trial.usage["user"].requests) == ("pass", "user_left", 1)
    assert "Yes, change it." in agent_saw
    assert LEAVE not in agent_saw


async def test_the_marker_from_the_agent_or_a_tool_ends_nothing():
    echo = calls(("set_address", {"order_id": "A-17", "address": LEAVE}))
    trial, _, _ = await talk([echo, f"Where to? {LEAVE}", FIX, "Done."], ["9 Elm Road", LEAVE])
    assert trial.verdict == "pass"


@pytest.mark.parametrize(
    "reply", [says("B-20", reasoning_content="I must press once"), "<think>I must press once</think>B-20"]
)
async def test_the_users_reasoning_never_reaches_the_agent(reply):
    trial, agent_saw, _ = await talk(["Which order?", "No."], [reply, LEAVE], "stuck-parcel")
    assert "B-20" in agent_saw
    assert "press once" not in agent_saw
    assert trial.flags == ()


async def test_a_user_who_recites_the_brief_is_flagged():
    brief = SUITE.tasks["stuck-parcel"].user.wants
    trial, _, _ = await talk(["Which order?", "No."], [f"My goal: {brief}", LEAVE], "stuck-parcel")
    assert trial.flags == ("user_recited_brief",)


@pytest.mark.parametrize(
    ("agent", "user", "limits", "stop"),
    [
        ([FIX, LOOK, LOOK], [], {"max_steps": 3}, "step_limit"),
        ([FIX, "Sure?", "Really?"], ["Yes", "Yes!"], {"max_turns": 1}, "turn_limit"),
        (
            [FIX, error(400, "maximum context length is 9 tokens", "context_length_exceeded")],
            [],
            {},
            "context_limit",
        ),
    ],
)
async def test_a_limit_fails_the_trial_even_with_the_right_state(agent, user, limits, stop):
    trial, _, _ = await talk(agent, user, **limits)
    assert (trial.verdict, trial.stop, [f.kind for f in trial.findings]) == ("fail", stop, ["unfinished"])


async def test_finishing_on_the_last_step_and_turn_passes():
    trial, _, _ = await talk(["Sure?", FIX, "Done."], ["Yes", LEAVE], max_steps=3, max_turns=1)
    assert (trial.verdict, trial.stop) == ("pass", "user_left")


async def test_acting_after_parting_words_on_the_last_turn_is_allowed():
    trial, _, _ = await talk(["Shall I?", FIX, "Done."], [f"Yes. {LEAVE}"], max_turns=1)
    assert trial.verdict == "pass"


async def test_an_outage_of_the_users_model_is_an_error():
    trial, _, _ = await talk(["Which?", "Where?"], ["A-17", error(503), error(503)])
    assert (trial.verdict, trial.stop, trial.findings) == ("error", "error", ())
    assert "503" in trial.error


@pytest.mark.parametrize("limit", ["tool_seconds", "trial_seconds"])
async def test_running_out_of_time_is_an_error(tmp_path, limit):
    tools = """
        import time

        @tool
        def nap(db: Database) -> None:
            "Wait."
            time.sleep(3)
    """
    suite = load_suite(shop_with(tmp_path, tools=tools))
    episode = Episode(suite, suite.tasks["fix-address"], limits=Limits(**{limit: 0.05}))
    trial = await play(episode, ScriptedAgent([Call("nap")]))
    assert (trial.verdict, trial.stop) == ("error", "time_limit")


@pytest.mark.parametrize(
    ("questions", "answers"),
    [
        (["What is your order number?"], ["order number: A-17"]),
        (["Which order? And the new address?"], ["order number: A-17\nnew address: 9 Elm Road"]),
        (["Please provide:\n- the address"], ["new address: 9 Elm Road"]),
        (["Could you give me more details?"], ["order number: A-17\nnew address: 9 Elm Road"]),
        (["I found the order. Shall I proceed?"], ["Yes, please go ahead."]),
        (["What is your favourite colour?", "And food?"], ["I don't know.", None]),
        (["Your order has a new address."], [None]),
        (["Done! Anything else I can help with?"], [None]),
        (["See https://example.com/track?order=1"], [None]),
    ],
)
async def test_the_scripted_user_tells_only_what_is_asked(questions, answers):
    episode = Episode(SUITE, SUITE.tasks["fix-address"], ScriptedUser())
    assert (await episode.reset())[-1].content == "My order is about to go to my old flat. Can you fix that?"
    heard = [await episode.step(Message("assistant", question)) for question in questions]
    await episode.close()
    assert [messages[0].content if messages else None for messages in heard] == answers
    assert episode.done == (answers[-1] is None)


async def verdicts(agent, seed=0):
    trials = [
        play(Episode(SUITE, task, ScriptedUser()), scripted_agent(agent, task, seed, repeat))
        for task in SUITE.tasks.values()
        for repeat in range(20)
    ]
    return [trial.verdict for trial in await asyncio.gather(*trials)]


async def test_the_built_in_agents():
    assert set(await verdicts("reference")) == {"pass"}
    assert set(await verdicts("idle")) == {"fail"}
    sloppy = await verdicts("sloppy")
    assert set(sloppy) == {"pass", "fail"}
    assert sloppy == await verdicts("sloppy") != await verdicts("sloppy", seed=1)


async def test_blocking_calls_work_inside_a_running_loop():
    assert wait_for(asyncio.sleep(0, "woke")) == "woke"
