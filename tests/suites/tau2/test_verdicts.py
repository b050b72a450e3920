import asyncio
import json
import random

import pytest

from statebox.checking.check import check
from statebox.episode.agents import ModelAgent, scripted_agent
from statebox.episode.episode import Episode
from statebox.episode.play import grade_again, play, play_steps
from statebox.episode.users import ModelUser, ScriptedUser
from statebox.models.connect import connect
from statebox.suites.load import load_suite
from statebox.tasks.task import Call, Say
from tests.models.server import ModelServer, calls

OFFLINE = "telecom/[offline]barred|off"
UNBAR, POWER = Call("unbar", {"account_id": "A1"}), Call("press_power", by_user=True)


@pytest.fixture
async def suite(checkout):
    suite = load_suite(checkout, ["retail", "telecom"])
    yield suite
    await suite.close()


def move(street="2 Low Rd", town="Leeds", member_id="ann"):
    return Call("move", {"member_id": member_id, "street": street, "town": town})


def credit(amount):
    return Call("set_credit", {"member_id": "ann", "credit": amount})


def send(title):
    return Call("send", {"member_id": "ann", "title": title})


async def played(suite, id, *steps, **options):
    return await play_steps(suite, suite.tasks[id], steps, **options)


def verdicts(trial):
    return trial.verdict, trial.official


def found(trial):
    return [(finding.kind, finding.table, finding.column) for finding in trial.findings]


def results(trial):
    return [message.content for message in trial.messages if message.role == "tool"]


async def test_the_reference_agent_passes(suite):
    for id in (
        "retail/move",
        "retail/credit",
        "retail/unjudged",
        "retail/resumed",
        OFFLINE,
        "telecom/hopeless",
    ):
        task = suite.tasks[id]
        trial = await play(Episode(suite, task, ScriptedUser()), scripted_agent("reference", task))
        assert verdicts(trial) == ("pass", "pass"), id


async def test_a_finding_names_the_nested_field(suite):
    trial = await played(suite, "retail/move", move(street="9 Odd Way"))

    assert verdicts(trial) == ("fail", "fail")
    assert [finding.message for finding in trial.findings] == [
        'members[member_id="ann"].address.street is "9 Odd Way", expected "2 Low Rd"'
    ]
    assert trial.official_reason == "the database differs from the golden one in members"


async def test_an_undone_write_fails_only_our_verdict_and_a_correction_neither(suite):
    there, back = move(member_id="bo", town="York"), move("1 High St", "York", "bo")
    undone = await played(suite, "retail/move", there, back, move())
    corrected = await played(suite, "retail/move", move(town="Hull"), move())

    assert (verdicts(undone), found(undone)) == (
        ("fail", "pass"),
        [("reverted", "members", "address.street")],
    )
    assert verdicts(corrected) == ("pass", "pass")


async def test_generated_ids_match_in_any_order(suite):
    swapped = await played(suite, "retail/send", send("Kim"), send("Emma"))
    wrong = await played(suite, "retail/send", send("Kim"), send("Ulysses"))

    assert verdicts(swapped) == ("pass", "fail")
    assert found(wrong) == [("wrong_value", "parcels", "contents[0].title")]


async def test_tau2_tells_10_from_10_point_0_and_finds_a_number_inside_another(suite):
    async def outcome(amount, words, **options):
        return verdicts(await played(suite, "retail/credit", credit(amount), Say(words), **options))

    assert await outcome(10.0, "That is $1,250.") == ("pass", "pass")
    assert await outcome(10, "That is $1,250.") == ("pass", "fail")
    assert await outcome(10.0, "That is $91,250.") == ("fail", "pass")
    assert await outcome(10.0, "Done.") == ("fail", "fail")
    assert await outcome(10.0, "Done.", state_only=True) == ("pass", "pass")


async def test_statuses_and_the_write_that_a_failing_tool_leaves(suite):
    nowhere, mistyped = Call("find_members", {"town": "Oz"}), Call("find_members", {"town": 7})
    trial = await played(suite, "retail/move", nowhere, mistyped, credit(5000.0), move())

    assert [(c.status, c.changes) for c in trial.calls] == [
        ("empty", 0),
        ("crash", 0),
        ("error", 1),
        ("ok", 1),
    ]
    assert results(trial)[2] == "Error: Too much"
    assert (verdicts(trial), found(trial)) == (("fail", "fail"), [("extra", "members", "credit")])


@pytest.mark.parametrize(
    ("member", "times", "reason"),
    [
        ("zed", 2, None),
        ("zed", 3, "tau2 ends a trial at 3 tool errors"),
        ("ann", 8, None),
        ("ann", 9, "tau2 ends a trial at 20 steps"),
    ],
)
async def test_tau2s_limits_decide_the_official_verdict(suite, member, times, reason):
    trial = await played(suite, "retail/move", *[Call("get_member", {"member_id": member})] * times, move())
    assert (*verdicts(trial), trial.official_reason) == ("pass", "fail" if reason else "pass", reason)


@pytest.mark.parametrize(
    ("steps", "answers", "outcome", "requests"),
    [
        ([move()], ["yes", "yes"], ("pass", "pass"), 1),
        ([move()], ["no", "yes"], ("fail", "fail"), 1),
        ([move()], ["yes", "no"], ("fail", "pass"), 1),
        ([move()], ["perhaps"], ("error", "error"), 1),
        ([credit(1.0), credit(0.0), move()], ["yes", "yes"], ("fail", "pass"), 1),
        ([], ["yes", "yes"], ("fail", "fail"), 0),
    ],
)
async def test_one_call_of_the_judge_serves_both_verdicts(suite, steps, answers, outcome, requests):
    with ModelServer([json.dumps({"answers": answers})]) as server:
        judge = connect(server.model())
        trial = await played(suite, "retail/judged", *steps, Say("Sorry."), judge=judge)
        await judge.close()
    assert (verdicts(trial), len(server.requests)) == (outcome, requests)


async def test_a_task_that_needs_a_judge_never_passes_without_one(suite):
    assert [id for id, task in suite.tasks.items() if task.needs_judge] == ["retail/judged"]
    assert verdicts(await played(suite, "retail/judged", move())) == ("error", "error")
    assert verdicts(await played(suite, "retail/judged", move(), state_only=True)) == ("pass", "pass")


async def test_where_assertions_decide_any_way_there_is_right(suite):
    fiddling = [POWER, POWER, Call("press_light", by_user=True), POWER, UNBAR]
    assert verdicts(await played(suite, OFFLINE, *fiddling)) == ("pass", "pass")
    assert verdicts(await played(suite, "telecom/hopeless", UNBAR, Call("escalate"))) == ("pass", "pass")

    for id, why in ((OFFLINE, "is_online() is not True"), ("telecom/hopeless", "no call matches escalate()")):
        trial = await played(suite, id, UNBAR)
        assert verdicts(trial) == ("fail", "fail")
        assert trial.official_reason == trial.findings[0].message == why


async def test_where_assertions_decide_a_bystander_must_still_be_left_alone(suite):
    trial = await played(suite, OFFLINE, UNBAR, POWER, Call("bar", {"account_id": "A2"}))

    assert verdicts(trial) == ("fail", "pass")
    assert [(f.key, f.column, f.actual) for f in trial.findings] == [
        (("A2",), "status", "barred"),
        (("A2",), "barred_on", "2025-01-02"),
    ]


async def test_a_model_user_works_its_own_tools_out_of_the_agents_sight(suite):
    user_script = ["No internet.", calls(("press_power", {})), "It works.", "<bye>"]
    agent_script = [calls(("unbar", {"account_id": "A1"})), "Press the button.", "Glad to hear it."]
    with ModelServer(user_script) as user_server, ModelServer(agent_script) as agent_server:
        user, agent = connect(user_server.model()), connect(agent_server.model())
        trial = await play(Episode(suite, suite.tasks[OFFLINE], ModelUser(user)), ModelAgent(agent))
        await asyncio.gather(user.close(), agent.close())

    assert (*verdicts(trial), trial.stop) == ("pass", "pass", "user_left")
    assert [(call.name, call.by_user) for call in trial.calls] == [("unbar", False), ("press_power", True)]
    assert [message.content for message in trial.messages[1:3]] == ["Good day.", "No internet."]
    assert "press_power" not in str(agent_server.requests)


async def test_a_user_who_leaves_gives_the_agent_no_further_turn(suite):
    agent_script = [
        calls(("get_member", {"member_id": "ann"}), content="One moment."),
        "Shall I?",
        "Never said.",
    ]
    with ModelServer(["I have moved.", "Yes, do. <bye>"]) as user_server, ModelServer(agent_script) as server:
        user, agent = connect(user_server.model()), connect(server.model())
        trial = await play(Episode(suite, suite.tasks["retail/move"], ModelUser(user)), ModelAgent(agent))
        await asyncio.gather(user.close(), agent.close())

    assert (*verdicts(trial), trial.stop, len(server.requests)) == ("fail", "fail", "user_left", 2)
    assert user_server.requests[1]["messages"][-1]["content"] == "Shall I?"


async def test_a_task_starts_from_its_own_history_and_data(suite):
    resumed = await played(suite, "retail/resumed", Call("get_member", {"member_id": "ann"}))

    assert resumed.messages[5].content == "I have moved."
    assert json.loads(results(resumed)[-1])["credit"] == 5.0
    for id, members in (("retail/seeded", ["cy"]), ("retail/move", ["ann", "bo"])):
        assert [
            row["member_id"] for row in await suite.starting_rows(suite.tasks[id], "members", 9)
        ] == members


async def test_trials_at_once_see_only_their_own_writes(suite):
    async def credits(dice):
        amounts = [float(dice.randrange(1, 900)) for _ in range(dice.randrange(4))]
        look = Call("get_member", {"member_id": "ann"})
        trial = await played(suite, "retail/move", look, *(s for a in amounts for s in (credit(a), look)))
        assert [json.loads(text)["credit"] for text in results(trial)[::2]] == [0.0, *amounts]

    async def presses(times):
        trial = await played(suite, OFFLINE, UNBAR, *[POWER] * times, Call("count_presses", by_user=True))
        assert results(trial)[-1] == str(1 + times)
        assert trial.official == ("pass" if times % 2 else "fail")

    await asyncio.gather(
        *(credits(random.Random(n)) for n in range(40)), *(presses(n % 4) for n in range(20))
    )


async def test_a_stored_trial_gets_the_same_verdicts_again(suite):
    scripts = [
        ("retail/resumed", [Call("move", "{oops"), move()], "pass"),
        ("retail/move", [credit(5000.0), move()], "fail"),
        (OFFLINE, [UNBAR, POWER], "pass"),
        (OFFLINE, [POWER], "fail"),
    ]
    for id, steps, verdict in scripts:
        trial = await played(suite, id, *steps)
        assert verdicts(trial) == (verdict, verdict)
        assert await grade_again(suite, suite.tasks[id], trial, None) == trial


def test_check_names_a_golden_write_that_fails_but_no_look_up(checkout):
    problems = check(checkout / "data/tau2/domains/retail").problems
    assert [problem.task for problem in problems if problem.kind == "reference_fails"] == ["retail/broken"]
