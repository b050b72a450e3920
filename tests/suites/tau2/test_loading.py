import json

import pytest

from statebox.episode.play import play_steps
from statebox.errors import InputError
from statebox.suites.load import load_suite
from tests.suites.tau2.checkout import RETAIL, action, function, task

DOMAINS = "data/tau2/domains"
BASE = [f"retail/{entry['id']}" for entry in RETAIL[:-1]]
TELECOM = ["telecom/[offline]barred|off", "telecom/hopeless"]


def test_the_whole_checkout_runs_what_it_can_and_names_the_rest(checkout, capsys):
    suite = load_suite(checkout)

    assert list(suite.tasks) == BASE + TELECOM
    warnings = capsys.readouterr().err
    assert str(checkout / DOMAINS / "airline" / "db.json") in warnings
    assert "banking_knowledge domain is not supported" in warnings
    assert "The airline domain was left out" in suite.provenance.departures[0]


@pytest.mark.parametrize(
    ("inside", "select", "ids"),
    [
        ("", ["retail/*"], BASE),
        ("", ["retail"], BASE),
        ("", ["retail:test"], ["retail/move", "retail/spare"]),
        ("", ["retail/spare", TELECOM[0]], ["retail/spare", TELECOM[0]]),
        ("", ["*/hope*"], TELECOM[1:]),
        ("", ["telecom-workflow/hopeless"], ["telecom-workflow/hopeless"]),
        (f"{DOMAINS}/retail", [], BASE),
        (f"{DOMAINS}/retail", ["move", "retail/send"], ["retail/move", "retail/send"]),
        (f"{DOMAINS}/retail/tasks.json", [], [*BASE, "retail/spare"]),
        ("src/tau2/domains/telecom", [], TELECOM),
    ],
)
def test_paths_and_patterns_choose_tasks(checkout, inside, select, ids):
    suite = load_suite(checkout / inside, select)
    assert list(suite.tasks) == ids
    assert list(load_suite(suite.path, ids).tasks) == ids


@pytest.mark.parametrize(
    ("inside", "select", "words"),
    [
        ("", ["airline/*"], r"airline domain needs .*db\.json, which is missing"),
        (f"{DOMAINS}/airline", [], r"db\.json, which is missing"),
        ("", ["banking_knowledge"], "banking_knowledge domain is not supported"),
        ("", ["retial/move"], "Did you mean 'retail'"),
        ("", ["retail/mvoe"], "Did you mean 'retail/move'"),
        ("", ["retail:tset"], "Did you mean 'test'"),
        ("", ["move"], "DOMAIN/ID"),
        (f"{DOMAINS}/retail", ["telecom/*"], "give the checkout's root"),
        ("src/tau2/agent", [], "no part of tau2-bench that can run"),
    ],
)
def test_what_cannot_run_is_named(checkout, inside, select, words):
    with pytest.raises(InputError, match=words):
        load_suite(checkout / inside, select)


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        (f"{DOMAINS}/retail/db.json", '{"members": {', r"db\.json cannot be read.*line 1"),
        (f"{DOMAINS}/retail/tasks.json", "\ufeff[]", r"tasks\.json cannot be read.*BOM"),
        (f"{DOMAINS}/retail/tasks.json", json.dumps(RETAIL * 2), "two tasks with the id 'move'"),
        (f"{DOMAINS}/retail/tasks.json", json.dumps(RETAIL[1:]), "lacks 1 task.* such as 'move'"),
        ("src/tau2/user/user_simulator_base.py", "", "does not define STOP"),
    ],
    ids=["cut off", "BOM", "repeated id", "short of its split", "other version"],
)
def test_a_damaged_checkout_is_explained(own_checkout, file, text, words):
    (own_checkout / file).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=words):
        load_suite(own_checkout, ["retail"])


async def test_a_start_that_cannot_be_set_up_names_its_task(own_checkout):
    pending = {"role": "assistant", "tool_calls": [action("get_member", member_id="ann")]}
    file = own_checkout / DOMAINS / "retail" / "mine.json"
    failing = {"initialization_actions": [function("assistant", "get_member", member_id="zed")]}
    file.write_text(json.dumps([task("a", start={"message_history": [pending]}), task("b", start=failing)]))

    with pytest.raises(InputError, match="retail/a ends in the middle of a tool call"):
        load_suite(file)
    suite = load_suite(file, ["b"])
    with pytest.raises(InputError, match=r"retail/b cannot run.*No such member"):
        await play_steps(suite, suite.tasks["retail/b"], [])
    await suite.close()


def test_prompts_and_tools_come_from_the_checkout(checkout):
    tasks = load_suite(checkout, ["retail/move", "telecom", "telecom-workflow"]).tasks
    retail, offline, hopeless = (tasks[id] for id in ("retail/move", *TELECOM))

    assert retail.system == ("Help. Be kind.",)
    assert tasks["telecom-workflow/hopeless"].system == ("Help. Follow the workflow.",)
    assert retail.user.leave_markers == ("<bye>", "<moved>", "<lost>")
    assert retail.user.prompt == hopeless.user.prompt == "Play a {customer}.[You need some help.]"
    assert offline.user.prompt == "Play a customer with hands.[You need some help.]"
    assert [tool.name for tool in offline.user.tools] == ["count_presses", "press_power", "press_light"]
    assert [tool.name for tool in offline.tools] == ["bar", "unbar", "escalate"]
    assert hopeless.user.tools == ()


def test_provenance_holds_the_protocol_and_each_departure(checkout):
    whole, part = (load_suite(checkout, [chosen]).provenance for chosen in ("telecom", "retail/judged"))

    assert (whole.official_repeats, whole.official_user_model) == (4, "their-user")
    assert (whole.official_judge_model, whole.departures) == (None, ())
    assert part.official_judge_model == "their-judge"
    assert [departure[:18] for departure in part.departures] == ["Tasks: 1 of retail", "Natural-language a"]


def test_hashes_follow_what_was_edited(own_checkout):
    def hashes():
        suite = load_suite(own_checkout, ["retail/move"])
        move = suite.tasks["retail/move"]
        return move.setup_hash, move.grading_hash, suite.provenance.content_hash

    def edit(file, old, new):
        before, path = hashes(), own_checkout / DOMAINS / "retail" / file
        path.write_text(path.read_text().replace(old, new))
        return [a != b for a, b in zip(before, hashes(), strict=True)]

    assert edit("tasks.json", "2 Low Rd", "3 Low Rd") == [False, True, True]
    assert edit("db.json", "York", "Bath") == [True, False, True]


def test_data_may_lie_outside_the_checkout(own_checkout, tmp_path, monkeypatch):
    monkeypatch.setenv("TAU2_DATA_DIR", str((own_checkout / "data").rename(tmp_path / "elsewhere")))
    assert list(load_suite(own_checkout, ["retail"]).tasks) == BASE
