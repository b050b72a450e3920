import shutil

import pytest

from statebox.errors import InputError
from statebox.suites.load import load_suite

DESK = "dataset/test_case/desk/desk_tasks.py"
PANTRY = "dataset/test_case/pantry.py"
RELEASE = "releases/thinkingbox_bench_v1"


def names(suite):
    return [id.partition(":")[2] for id in suite.tasks]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("path", "select", "expected"),
    [
        ("", [], ["two_tickets", "extend_pass"]),
        (RELEASE, [], ["two_tickets", "extend_pass"]),
        (f"{RELEASE}/testlist_thinkingbox_bench_v1.yaml", ["*pass"], ["extend_pass"]),
        ("", ["*t*"], ["two_tickets", "extend_pass"]),
        ("", ["desk_tasks.py:counts_rows"], ["counts_rows"]),
        ("", ["desk"], ["two_tickets", "extend_pass", "counts_rows"]),
        (DESK, [], ["two_tickets", "extend_pass", "counts_rows"]),
    ],
)
def test_a_path_and_a_selection_choose_the_tasks(tiny, path, select, expected):
    assert names(load_suite(tiny / path, select)) == expected


def test_a_skipped_task_is_left_out_aloud_and_refused_by_name(tiny, capsys):
    assert names(load_suite(tiny / PANTRY)) == ["shelves", "hours", "escalates", "scored"]
    assert "pantry.py:unfinished" in capsys.readouterr().err
    with pytest.raises(InputError, match="tagged `skip`"):
        load_suite(tiny, ["pantry.py:unfinished"])


def test_a_task_has_their_prompts_tools_and_rules(tiny):
    suite = load_suite(tiny)
    task, other = suite.tasks.values()
    assert [text[:12] for text in task.system] == ["Help the cus", "Current Date"]
    assert task.tools is other.tools
    assert [tool.name for tool in task.tools[:2]] == ["RaiseAlarm", "open_ticket"]
    assert task.tools[1].description == "Open a ticket for a customer."
    assert task.tools[1].parameters["properties"] == {
        "subject": {"type": "string", "description": "A few words."}
    }
    rules = task.etiquette
    assert (rules.max_steps, rules.max_turns, rules.user_may_leave) == (None, 10, False)
    assert (rules.user_replies, other.etiquette.user_replies) == (True, False)
    assert (task.needs_judge, other.needs_judge) == (False, True)
    assert [step.name for step in task.reference] == ["open_ticket", "open_ticket", "add_note"]
    assert task.tags == ("domain:misc",)
    assert suite.provenance.official_repeats == 20
    assert len(suite.provenance.departures) == 4
    assert "1 of the release's 2" in load_suite(tiny, ["*pass"]).provenance.departures[-1]


def test_a_servers_schema_is_written_out(tiny):
    shelve = load_suite(tiny, ["plain.yaml"]).tasks["plain.yaml:broken"].tools[1]
    assert shelve.parameters == {"properties": {"food": {"type": "string"}}, "additionalProperties": False}


@pytest.mark.parametrize(
    ("old", "new", "moved"),
    [
        ("You are customer 3", "You are customer 4", (True, False)),
        ('ticket_id: "3"', 'ticket_id: "4"', (False, True)),
        ("differs in", "is off in", (False, True)),
        ("Is it short?", "Is it brief?", (False, False)),
    ],
)
def test_an_edit_moves_the_hash_that_it_bears_on(tiny, copy, old, new, moved):
    edit(copy / DESK, old, new)
    before, after = load_suite(tiny), load_suite(copy)
    was, now = (suite.tasks["desk_tasks.py:two_tickets"] for suite in (before, after))
    assert (was.setup_hash != now.setup_hash, was.grading_hash != now.grading_hash) == moved
    assert before.provenance.content_hash != after.provenance.content_hash


def test_a_run_stored_beside_a_server_script_changes_no_hash(copy):
    shutil.copy(copy / "servers/tiny/tiny_servers/pantry.py", copy / "script.py")
    edit(copy / "servers/servers.yaml", '"-m", "tiny_servers.pantry"', "script.py")
    before = load_suite(copy, ["plain.yaml"])
    (copy / "run.db").write_text("trials")
    after = load_suite(copy, ["plain.yaml"])
    assert (after.tasks, after.provenance) == (before.tasks, before.provenance)
    edit(copy / "script.py", "is closed", "is shut")
    assert load_suite(copy, ["plain.yaml"]).tasks != before.tasks


def test_files_saved_on_windows_give_the_same_tasks(tiny, copy):
    for file in (copy / "dataset").rglob("*.*"):
        if file.suffix in (".py", ".yaml"):
            file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_suite(copy).tasks == load_suite(tiny).tasks


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        (DESK, "query: Open", "qeury: Open", r"desk_tasks.py:\d+: unknown key 'qeury'. Did you mean 'query'"),
        (DESK, "query: My lamp", "query: a: b: My lamp", r"desk_tasks.py:15: this is not valid YAML"),
        (DESK, "def check_state(x):", "def check_state(x)", r"desk_tasks.py:8: this is not valid Python"),
        (DESK, "scenario: desk", "scenario: dusk", "no scenario 'dusk'.*Did you mean 'desk'"),
        (DESK, "query: Open", "format_query: true\n    query: Open", "`format_query` is not supported"),
        (PANTRY, "earlier:first", "erlier:first", "no history 'erlier'"),
        (PANTRY, "first:later", "first:last", "no message_id 'last'"),
        ("dataset/test_case/plain.yaml", "__tb_test_fn", "other", "nothing grades it"),
        ("dataset/scenario/desk.yaml", "name: today", "name: toady", "no server has the tool 'toady'"),
        ("dataset/scenario/pantry.yaml", "name: quit", "name: __reserved__geteffects", "is reserved"),
        ("dataset/scenario/desk.yaml", "tools:", "tool:", "desk.yaml: .*missing required field `tools`"),
        (
            "servers/servers.yaml",
            "  desk:",
            "  bench:",
            "server 'desk', which .*servers.yaml does not declare",
        ),
        ("servers/servers.yaml", "env:", "credential:", "`credential` is not supported"),
    ],
)
def test_a_broken_file_is_named(copy, file, old, new, named):
    edit(copy / file, old, new)
    with pytest.raises(InputError, match=named):
        load_suite(copy / "dataset")


@pytest.mark.parametrize(
    ("missing", "named"),
    [("dataset/agent", "no agent/ folder"), ("dataset/test_case/desk", "has no file 'desk_tasks.py'")],
)
def test_a_missing_part_is_named(copy, missing, named):
    shutil.rmtree(copy / missing)
    with pytest.raises(InputError, match=named):
        load_suite(copy)
