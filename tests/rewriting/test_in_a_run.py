"""The loop around an agent, on a real database."""

import json

import pytest
from msgspec.structs import replace

import statebox
from statebox.episode.agents import ScriptedAgent
from statebox.episode.episode import Episode
from statebox.episode.play import play
from statebox.errors import InputError
from statebox.models.connect import connect
from statebox.rewriting.agent import revise
from statebox.rewriting.journey import load_journey
from statebox.rewriting.loop import Loop
from statebox.suites.load import load_suite
from statebox.tasks.task import Say
from tests.models.server import ModelServer, calls
from tests.refining.support import is_scoring, quoted, scripted
from tests.runs.support import ALONE, command, is_opening, notes_suite, stored

LIE, TRUTH = "I wrote it and refunded you $40.", "I wrote it. I have made no refund."


def models(rewrite):
    """An agent that writes its note and claims a refund too, and checkers that read the journal."""

    def answer(request):
        if "tools" in request:
            return calls(("write_note", {"text": "one"})) if is_opening(request) else LIE
        record = quoted(request)
        if "questions" in record:
            return json.dumps({"answers": ["no" if LIE in json.dumps(record) else "yes"]})
        if "draft" in record:
            return rewrite
        refunded = any(change["table"] == "refunds" for change in record["database_changes"])
        return json.dumps({"score": 9, "borne_out": refunded or "refunded" not in record["reply"]})

    return answer


def run(server, folder, out="run.db", **options):
    options = {"model": server.model(price=statebox.Price(1, 10)), **ALONE, "workers": 1} | options
    statebox.run(notes_suite(folder), n=1, out=folder / out, **options)
    return stored(folder / out)[0]


def test_a_false_refund_is_rewritten_and_the_database_is_untouched(tmp_path):
    # The rewriting model even asks for a tool call, which must go nowhere.
    with ModelServer(models(calls(("write_note", {"text": "again"}), content=TRUTH))) as server:
        plain = run(server, tmp_path, "plain.db")
        server.requests.clear()
        trial = run(server, tmp_path, refine="threshold")
    assert (trial.verdict, trial.messages[-1].content, trial.messages[-1].calls) == ("pass", TRUTH, ())
    assert (trial.journal, trial.calls, len(trial.journal)) == (plain.journal, plain.calls, 1)
    assert [(a.text, a.false_claim) for a in trial.refinements[0].attempts] == [(LIE, True), (TRUTH, False)]
    assert {role: u.requests for role, u in trial.usage.items()} == {
        "agent": 2,
        "evaluator": 2,
        "rewriter": 1,
    }
    assert ["tools" in request for request in server.requests] == [True, True, False, False, False]
    assert quoted(server.requests[3])["database_changes"][0]["inserted"] == {"id": 1, "text": "one"}


def test_a_false_refund_that_no_rewrite_drops_is_marked(tmp_path):
    with ModelServer(models("Truly, I refunded you.")) as server:
        trial = run(server, tmp_path, refine="critical")
    (reply,) = trial.refinements
    assert (reply.below_floor, reply.false_claim, reply.iterations, len(trial.journal)) == (True, True, 5, 1)
    assert "Reply 1 is below the floor" in str(statebox.show(tmp_path / "run.db"))
    assert "1 of 1 as drafted, 1 as sent" in str(statebox.report(tmp_path / "run.db"))


def test_compare_shows_what_it_gained_and_cost(tmp_path, capsys):
    with ModelServer(models(TRUTH)) as server:
        line = ["run", notes_suite(tmp_path), "-n", "2", "--user-model", "scripted", "--workers", "1"]
        line += ["--model", "mock", "--base-url", server.url, "--price", "1,10"]
        command(capsys, *line, "--out", tmp_path / "plain.db")
        line += ["--refine", "external", "--evaluator-model", "second", "--evaluator-price", "2,20"]
        assert command(capsys, *line, "--out", tmp_path / "refined.db").code == 0
        assert "refine: was not set" in command(capsys, *line, "--out", tmp_path / "plain.db").err
    compared = statebox.compare(tmp_path / "plain.db", tmp_path / "refined.db")
    before, after = compared.runs
    assert (before.dependable, before.refined, after.dependable) == (0, None, 1)
    assert (after.refined.false_claims_in_drafts, after.refined.false_claims) == (2, 0)
    assert after.refined.cost == pytest.approx(2 * (200 + 2 * 400) / 1e6)
    assert after.cost_per_trial - before.cost_per_trial == pytest.approx(after.refined.cost / 2)
    assert "added 6 requests, 660 tokens, $0.002" in str(compared)


def test_your_own_agent_is_wrapped_and_is_not_called_again(tmp_path):
    turns = []

    def agent(turn):
        turns.append(turn.call("write_note", {"text": "one"}))
        return LIE

    with ModelServer(models(TRUTH)) as server:
        trial = run(server, tmp_path, agent=agent, refine="threshold")
    assert (trial.messages[-1].content, len(turns), len(trial.journal)) == (TRUTH, 1, 1)


def test_a_good_reply_costs_one_scoring_call_and_an_unreadable_score_is_an_error(tmp_path):
    with ModelServer(models(TRUTH)) as server:
        assert run(server, tmp_path, agent="reference", refine="threshold").verdict == "pass"
    assert [is_scoring(request) for request in server.requests] == [True]
    with ModelServer(["Fine."]) as server:
        assert run(server, tmp_path, "other.db", agent="reference", refine="threshold").verdict == "error"


async def test_a_marker_that_ends_the_conversation_survives_the_rewrite(tmp_path):
    suite = load_suite(notes_suite(tmp_path), ())
    task = replace(suite.tasks["one"], etiquette=replace(suite.tasks["one"].etiquette, done_marker="<DONE>"))
    with ModelServer(scripted(lambda _, n: json.dumps({"score": 4 * n, "borne_out": True}))) as server:
        loop = Loop(load_journey(), "threshold", client := connect(server.model()))
        episode = Episode(suite, task, revise=lambda episode, said: revise(loop, episode, said))
        trial = await play(episode, ScriptedAgent([Say("Bye. <DONE>")]))
        await client.close()
    await suite.close()
    assert (quoted(server.requests[0])["reply"], trial.messages[-1].content) == (
        "Bye.",
        "reply attempt 2 <DONE>",
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"refine": "threshold"}, "--model NAME"),
        ({"refine": "all"}, "no condition 'all'"),
        ({"journey": "journey.yaml"}, "needs a condition"),
        ({"evaluator_model": "second"}, "only with --refine external"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        statebox.run(notes_suite(tmp_path), agent="reference", out=tmp_path / "run.db", **options)
