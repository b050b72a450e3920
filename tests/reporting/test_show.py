import json
import shlex

import pytest

import statebox
from statebox.grading.verdict import Finding
from statebox.models.chat import Message, ToolCall
from statebox.state.change import Change
from tests.reporting.runs import WRONG_AMOUNT, command, hostile_run, run_of, trial, write


def test_the_first_failure_is_shown_beside_its_changes(path):
    run_of(path, {"a": "PE", "b": "PF"})
    text = command("show", path).stdout
    assert text == f"{statebox.show(path)}\n"
    assert text.startswith("b, repeat 2: FAIL\nagent sloppy (scripted), user scripted")
    assert any(
        'refund {"amount_cents": 9900}' in line and "insert refunds[1]" in line for line in text.splitlines()
    )
    for part in (
        "insert refunds[1]  !! wrong value",
        "! amount_cents: 9900",
        "expected  1200",
        "actual    9900",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("asked", "shown"),
    [(("fix",), ("fix", 2)), (("fix", 1), ("fix", 1)), (("ADDRESS",), ("fix-address", 1))],
)
def test_choosing_a_trial(path, asked, shown):
    found = statebox.show(run_of(path, {"fix": "PE", "fix-address": "PP"}), *asked)
    assert (found.task, found.repeat) == shown


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (("refnud",), "Did you mean 'refund'"),
        (("re",), "part of 2"),
        (("refund", 9), "It has: 1, 2"),
        (("return",), "no trials yet"),
    ],
)
def test_a_trial_that_is_not_there(path, asked, message):
    with pytest.raises(statebox.InputError, match=message):
        statebox.show(run_of(path, {"refund": "PP", "return": ".."}), *asked)


def test_it_says_why_the_verdicts_differ(path):
    undone = (Finding("reverted", "A user was made and deleted.", "users"),)
    stored = [
        trial("agreed", 1, "fail", official="fail"),
        trial("undone", 1, "fail", findings=undone, official="pass"),
        trial("swapped", 1, official="fail", official_reason="The hashes differ."),
    ]
    write(path, stored)
    assert "a write was undone" in statebox.show(path, disputed=True).disagreement
    assert "The hashes differ." in statebox.show(path, "swapped").disagreement
    assert statebox.show(path, "agreed").disagreement is None
    assert "The benchmark passes this trial" in command("show", path, "--disputed").stdout


def test_calls_keep_their_numbers_after_a_saved_history_and_one_that_never_ran(path):
    history = [
        Message("assistant", calls=(ToolCall("c1", "earlier", "{}"),)),
        Message("tool", "old", call_id="c1"),
    ]
    ending = Message("assistant", calls=(ToolCall("c1", "give_up", "{}"),))
    write(path, [trial(messages=[*history, *trial().messages, ending])])
    rows = [" ".join(line.replace("│", " ").split()) for line in str(statebox.show(path)).splitlines()]
    calls = [row.partition(" {")[0] for row in rows if row.startswith("call")]
    assert calls == ["call earlier", "call 1 get_order", "call 2 refund", "call give_up"]
    assert rows[-1] == "-> not run"


def test_prompts_and_long_texts_wait_for_full(path):
    write(path, [trial(messages=[*trial().messages, Message("assistant", "word " * 500 + "last-word")])])
    for part in ("Follow the refund policy.", "last-word"):
        assert part not in command("show", path).stdout
        assert part in command("show", path, "--full").stdout


def test_a_flood_of_rows_and_findings_waits_for_full_but_the_wrong_row_does_not(path):
    journal = [Change("refunds", (n,), None, {"id": n}, 2) for n in range(100, 0, -1)]
    findings = (WRONG_AMOUNT, *[Finding("missing", "No ticket.", "tickets")] * 99)
    text = str(statebox.show(write(path, [trial(verdict="fail", journal=journal, findings=findings)])))
    for part in ("insert refunds[1]  !! wrong value", "and 80 more rows", "and 80 more findings"):
        assert part in text
    assert command("show", path, "--full").stdout.count("No ticket.") == 99


@pytest.mark.parametrize("task", ["-x", "it's $HOME", "7"])
def test_the_command_that_a_report_gives_works(path, task):
    text = " ".join(str(statebox.report(run_of(path, {"other": "PP", task: "PF"}))).split())
    arguments = shlex.split(text.partition("See it: statebox show")[2].partition("Silent")[0])
    # A long path is folded over lines.
    tail = arguments[-3:] if "--" in arguments else arguments[-2:]
    assert command("show", path, *tail).stdout.startswith(f"{task}, repeat 2: FAIL")


def test_json_has_every_field_even_where_empty(path):
    found = json.loads(command("show", write(path, [trial(journal=None)]), "--json").stdout)
    assert (found["findings"], found["journal"], found["official"]) == ([], None, None)
    assert found["players"]["agent"] == {"name": "sloppy", "scripted": True}
    assert "no journal" in str(statebox.show(path))


def test_text_from_models_cannot_drive_the_terminal(path):
    hostile_run(path)
    for arguments in (("show", path), ("report", path), ("compare", path, path)):
        text = command(*arguments).stdout
        assert r"[red]\x1b[2J" in text
        assert "\x1b" not in text
        assert "\x00" not in text
        assert json.loads(command(*arguments, "--json").stdout, parse_constant=pytest.fail)


def test_rows_of_ignored_tables_fold_into_one_line(path):
    journal = [Change("log", (n,), None, {"id": n, "note": "clutter"}, 2) for n in (1, 2)]
    write(path, [trial(journal=journal)], ignored_tables=("log",))
    text = str(statebox.show(path))
    assert "ignored: 2 rows of log" in text
    assert "clutter" not in text
    assert "clutter" in command("show", path, "--full").stdout
