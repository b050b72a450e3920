import asyncio

import pytest
import pytest_asyncio

from statebox.episode.agents import ScriptedAgent
from statebox.episode.episode import Episode, Limits
from statebox.episode.play import grade_again, play
from statebox.episode.users import ScriptedUser
from statebox.suites.load import load_suite
from statebox.tasks.task import Say
from tests.suites.thinkingbox.playing import ScriptedJudge, call, played, results, verdicts

pytestmark = pytest.mark.asyncio(loop_scope="module")

LAMP = call("open_ticket", requester_id="3", subject="Other words", tags=["a", "b"])
KETTLE = call("open_ticket", requester_id="4")
GOLDEN = (LAMP, KETTLE, call("add_note", ticket_id="3"))
EXTEND = call("edit_ticket", id="1", changes={"expires": "2025-04-03"})


def status(id, value):
    return call("edit_ticket", id=id, changes={"status": value})


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def suite(tiny):
    suite = load_suite(tiny / "dataset/test_case/desk")
    await suite.prepare()
    yield suite
    await suite.close()


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (GOLDEN, ("pass", "pass", [])),
        (GOLDEN[:2], ("fail", "fail", ["missing"])),
        ((KETTLE, LAMP, call("add_note", ticket_id="4")), ("fail", "pass", [])),
        ((KETTLE, LAMP, call("add_note", ticket_id="3")), ("fail", "fail", ["wrong_value"])),
        ((*GOLDEN, KETTLE, call("drop_ticket", id="5")), ("pass", "fail", ["reverted"])),
        ((*GOLDEN, status("2", "closed"), status("2", "open")), ("pass", "fail", ["reverted"])),
    ],
    ids=[
        "golden",
        "a write short",
        "other order",
        "note on the wrong ticket",
        "made and dropped",
        "bystander",
    ],
)
async def test_both_verdicts(suite, steps, expected):
    assert verdicts(await played(suite, "two_tickets", *steps)) == expected


async def test_the_tasks_own_ticket_may_go_on_hold_and_back(suite):
    trial = await played(
        suite, "extend_pass", status("1", "hold"), EXTEND, status("1", "open"), state_only=True
    )
    assert verdicts(trial) == ("pass", "pass", [])


async def test_an_unstable_date_is_held_to_its_day(suite):
    late = call("edit_ticket", id="1", changes={"expires": "2025-04-04T09:00:00Z"})
    assert verdicts(await played(suite, "extend_pass", late, state_only=True)) == (
        "pass",
        "fail",
        ["wrong_value"],
    )


async def test_trials_at_once_see_the_start_and_their_own_writes_alone(suite):
    steps = (KETTLE, status("1", "closed"), call("list_tickets"))
    trials = await asyncio.gather(*(played(suite, "two_tickets", *steps) for _ in range(20)))
    assert all(results(trial)[-1] == {"ids": ["2", "3"]} for trial in trials)
    assert [(c.key, c.call, c.after["status"]) for c in trials[-1].journal] == [
        (("3",), 1, "open"),
        (("1",), 2, "closed"),
    ]
    for name, requester in (("extend_pass", "9"), ("two_tickets", "1")):
        rows = await suite.starting_rows(suite.tasks[f"desk_tasks.py:{name}"], "desk_tickets", 10)
        assert {row["id"]: row["requester_id"] for row in rows} == {"1": requester, "2": "3"}


async def test_calls_keep_their_text_and_get_a_status(suite):
    steps = (
        status("404", "x"),
        call("add_note"),
        call("list_tickets", status="none"),
        call("__reserved__geteffects"),
    )
    trial = await played(suite, "two_tickets", *steps)
    assert [record.status for record in trial.calls] == ["error", "crash", "empty", "error"]
    texts = [message.content for message in trial.messages if message.role == "tool"]
    assert texts[0] == '{"error": "Failed: no ticket 404", "tool": "edit_ticket"}'
    assert "golden" not in texts[3]


async def test_the_clock_is_the_scenarios_and_search_needs_no_server(suite):
    asked = [call("search_policy", query=query) for query in ("When will passes expire?", "refunding damage")]
    assert results(await played(suite, "two_tickets", call("today"), *asked)) == [
        {"today": "2025-03-04T09:00:00+00:00"},
        {"sources": ["passes.md", "refunds.md"]},
        {"sources": ["refunds.md", "passes.md"]},
    ]


async def test_their_questions_see_the_last_message_in_one_call_apart_from_ours(suite):
    judge = ScriptedJudge()
    assert verdicts(await played(suite, "extend_pass", "First.", EXTEND, "Last.", judge=judge))[:2] == (
        "pass",
        "pass",
    )
    theirs, ours = judge.requests
    assert theirs == {"evidence": {"message": "Last."}, "questions": ["Is it polite?", "Is it short?"]}
    assert ours["questions"][:2] == theirs["questions"] and "First." in str(ours["evidence"])


async def test_a_no_fails_both_and_a_missing_judge_errs_both(suite):
    trial = await played(suite, "extend_pass", EXTEND, "Done.", judge=ScriptedJudge("short"))
    assert verdicts(trial) == ("fail", "fail", ["reply"])
    assert trial.official_reason.endswith("Is it short?")
    assert verdicts(await played(suite, "extend_pass", EXTEND, "Done.")) == ("error", "error", [])


async def test_a_wrong_state_costs_no_judge_call(suite):
    judge = ScriptedJudge()
    trial = await played(suite, "extend_pass", KETTLE, "Done.", judge=judge)
    assert (trial.official, trial.verdict, judge.requests) == ("fail", "fail", [])
    assert "differs in ['desk_tickets']" in trial.official_reason


async def test_their_verdict_stands_when_ours_is_unfinished(suite):
    episode = Episode(
        suite, suite.tasks["desk_tasks.py:two_tickets"], ScriptedUser(), limits=Limits(max_turns=0)
    )
    trial = await play(episode, ScriptedAgent([*GOLDEN, Say("<DONE> Anything else?")]))
    assert verdicts(trial) == ("pass", "fail", ["unfinished"])


async def test_a_test_can_read_the_servers_whole_report(suite):
    assert verdicts(await played(suite, "counts_rows", KETTLE)) == ("pass", "pass", [])
    assert verdicts(await played(suite, "counts_rows")) == ("fail", "fail", ["rule"])
    assert await suite.criteria(suite.tasks["desk_tasks.py:counts_rows"]) is None


async def test_a_stored_trial_is_graded_again_to_the_same_verdicts(suite):
    trial = await played(suite, "two_tickets", call("unknown"), *GOLDEN, KETTLE, call("drop_ticket", id="5"))
    again = await grade_again(suite, suite.tasks[trial.task], trial, None)
    assert verdicts(again) == verdicts(trial) == ("pass", "fail", ["reverted"])


async def test_a_hung_tool_errs_its_own_trial_alone(suite):
    task = suite.tasks["desk_tasks.py:two_tickets"]
    stuck = play(Episode(suite, task, limits=Limits(tool_seconds=0.3)), ScriptedAgent([call("hang")]))
    hung, other = await asyncio.gather(stuck, played(suite, "two_tickets", *GOLDEN))
    assert (hung.verdict, other.verdict, other.official) == ("error", "pass", "pass")
