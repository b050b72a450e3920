import pytest

from statebox.errors import InputError
from statebox.suites.load import load_suite
from tests.suites.thinkingbox.playing import ScriptedJudge, call, played, verdicts

BEANS = call("shelve", food="beans")


@pytest.fixture(scope="module")
def suite(tiny):
    return load_suite(tiny, ["pantry.py", "plain.yaml"])


async def test_each_trial_has_a_fresh_server_and_a_journal(suite, tmp_path, monkeypatch):
    monkeypatch.setenv("TEARDOWN_FOLDER", str(tmp_path))
    monkeypatch.setenv("STATEBOX_PASS_ENV", "TEARDOWN_FOLDER")
    for _ in range(2):
        trial = await played(suite, "shelves", call("shelve"), BEANS, "Done.", judge=ScriptedJudge("rude"))
        assert verdicts(trial) == ("pass", "pass", [])
        assert [record.status for record in trial.calls] == ["error", "ok"]
        assert [(c.table, c.key, c.after, c.call) for c in trial.journal] == [
            ("jars", (2,), {"id": 2, "food": "beans"}, 2)
        ]
    assert len(list(tmp_path.iterdir())) == 2


async def test_a_failed_assertion_is_quoted_with_its_line(suite):
    trial = await played(suite, "shelves", call("shelve", food="peas"))
    assert verdicts(trial) == ("fail", "fail", ["rule"])
    assert (
        trial.official_reason
        == 'pantry.py, line 16: assert x.effects["pantry"]["jars"][-1]["food"] == wanted'
    )


async def test_a_question_that_wants_no_is_asked_or_left_out(suite):
    assert verdicts(await played(suite, "shelves", BEANS, "Hm.", judge=ScriptedJudge())) == (
        "fail",
        "fail",
        ["reply"],
    )
    assert verdicts(await played(suite, "shelves", BEANS, state_only=True)) == ("pass", "pass", [])


async def test_a_direct_response_is_said_but_is_not_the_agents_response(suite):
    judge = ScriptedJudge("repeat")
    trial = await played(suite, "hours", "One moment.", call("opening_hours"), judge=judge)
    assert trial.official == "pass"
    assert judge.requests[0]["evidence"] == {"first": "One moment.", "second": "We open at nine."}


async def test_a_history_sets_the_state_and_an_ending_tool_reaches_the_test(suite):
    trial = await played(suite, "escalates", call("call_manager"), BEANS)
    assert verdicts(trial) == ("pass", "pass", [])
    assert [m.content for m in trial.messages[1:-1]] == [
        "Shelve the tea.",
        "",
        '{"status": "ok"}',
        "The tea is shelved.",
        "Now fetch the manager.",
    ]
    assert trial.journal == []


@pytest.mark.parametrize(
    ("denied", "expected"),
    [(["rude"], ("pass", "pass")), ([], ("pass", "fail")), (["greets"], ("fail", "fail"))],
)
async def test_a_partial_reward_passes_for_them_and_not_for_us(suite, denied, expected):
    assert verdicts(await played(suite, "scored", "Hello.", judge=ScriptedJudge(*denied)))[:2] == expected


async def test_a_fault_of_the_test_or_the_server_is_an_error(suite):
    broken, ended = await played(suite, "broken"), await played(suite, "shelves", call("quit"))
    assert verdicts(broken) == verdicts(ended) == ("error", "error", [])
    assert "KeyError: 'no such key'" in broken.error
    assert "the pantry is closed" in ended.error


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("common.rubrics_judge import RubricJudge", "fixtures import Other", r"thinkingbox\.fixtures"),
        ("wanted, counter", "wanted, countr", "fixture 'countr'"),
    ],
)
async def test_a_test_that_cannot_run_stops_the_run_before_it_starts(copy, old, new, named):
    file = copy / "dataset/test_case/pantry.py"
    file.write_text(file.read_text().replace(old, new))
    suite = load_suite(file)
    with pytest.raises(InputError, match=named):
        await suite.prepare()
    await suite.close()


def test_a_server_runs_in_an_environment_that_is_made_for_it(copy, monkeypatch, capsys):
    monkeypatch.delenv("STATEBOX_THINKINGBOX_PYTHON")
    server = copy / "servers/tiny/tiny_servers/pantry.py"
    server.write_text(f"import msgspec\n{server.read_text()}")
    with pytest.raises(InputError, match=r"(?s)server pantry.*No module named 'msgspec'"):
        load_suite(copy, ["plain.yaml"])
    assert "Installing" in capsys.readouterr().err
