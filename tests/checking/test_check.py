import json
import os
import shutil
import subprocess
import sys
from importlib import import_module

import pytest

import statebox
from statebox.checking.task_check import TaskCheck
from tests.shop import SHOP, shop_with

REFUND = """
    reference:
      - open_ticket: {order_id: A-17, summary: Broken}
      - refund: {ticket_id: 1, amount_cents: 500}
    expect:
      - {insert: tickets, as: t, values: {order_id: A-17, status: open}}
      - {insert: refunds, values: {ticket_id: {ref: t}%s}}
"""
TWO_TICKETS = """
    reference:
      - open_ticket: {order_id: A-17, summary: One}
      - open_ticket: {order_id: B-20, summary: Two}
      - refund: {ticket_id: 2, amount_cents: 1}
"""
LOGGED_LOOK_UP = {
    "schema": "CREATE TABLE views (id INTEGER PRIMARY KEY, order_id TEXT);",
    "tools": """
        @tool
        def get_invoice(db: Database, order_id: str) -> str:
            "Read an invoice."
            db.query("INSERT INTO views (order_id) VALUES (:id)", id=order_id)
            return "paid"
    """,
}
NUMBERED = {
    "task": "reference: [{open_case: {order_id: A-17}}, {open_case: {order_id: B-20}}]",
    "schema": "CREATE TABLE cases (number TEXT PRIMARY KEY, order_id TEXT REFERENCES orders (id));",
    "tools": """
        @tool
        def open_case(db: Database, order_id: str) -> None:
            "Open a case."
            db.query("INSERT INTO cases SELECT 'K-' || count(*), :id FROM cases", id=order_id)
    """,
}


def problems(tmp_path, **files):
    return statebox.check(shop_with(tmp_path, **files)).problems


def command(*words):
    return subprocess.run(
        [sys.executable, "-m", "statebox", *map(str, words)], capture_output=True, text=True
    )


def test_the_shop_is_tight():
    done = command("check", SHOP, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["problems"], result["tasks"]) == (0, [], 4)
    assert result["trials"] > 80


def test_an_unnamed_column_is_named_with_calls_that_replay_as_a_pass(tmp_path):
    suite = shop_with(tmp_path, REFUND % "")
    done = command("check", suite, "--json")
    (problem,) = json.loads(done.stdout)["problems"]
    assert (done.returncode, problem["task"], problem["kind"]) == (1, "it", "wrong_passes")
    assert "refunds.amount_cents" in problem["message"]
    assert problem["calls"][1]["arguments"]["amount_cents"] != 500
    (tmp_path / "line.jsonl").write_text(json.dumps(problem))
    assert json.loads(command("replay", suite, tmp_path / "line.jsonl", "--json").stdout)["verdict"] == "pass"


@pytest.mark.parametrize("matcher", ["500", "{any: true}", "{between: [400, 600]}", "{one_of: [500, 501]}"])
def test_a_matcher_that_the_author_wrote_is_no_problem(tmp_path, matcher):
    assert problems(tmp_path, task=REFUND % f", amount_cents: {matcher}") == []


def test_a_column_that_follows_from_a_matcher_is_no_problem(tmp_path):
    tax = "ALTER TABLE refunds ADD COLUMN tax GENERATED ALWAYS AS (amount_cents * 2);"
    assert problems(tmp_path, task=REFUND % ", amount_cents: {between: [400, 600]}", schema=tax) == []


def test_a_row_that_could_be_a_neighbours_is_named(tmp_path):
    task = """
        reference: [{open_ticket: {order_id: A-17, summary: x}}]
        expect: [{insert: tickets, values: {status: open}}]
    """
    (problem,) = problems(tmp_path, task=task)
    assert (problem.attack, problem.calls[0]["arguments"]["order_id"]) == ("neighbour", "B-20")


def test_a_write_that_may_be_left_out_is_named(tmp_path):
    task = """
        reference:
          - open_ticket: {order_id: A-17, summary: x}
          - set_ticket_status: {ticket_id: 1, status: hold}
        expect: [{insert: tickets, values: {order_id: A-17}}]
    """
    (problem,) = problems(tmp_path, task=task)
    assert (problem.attack, "tickets.status" in problem.message) == ("drop", True)


def test_a_task_that_doing_nothing_passes_is_named(tmp_path):
    assert [(p.kind, p.calls) for p in problems(tmp_path, task="expect: []")] == [("idle_passes", [])]


def test_a_generated_key_written_as_a_literal_fails_the_other_order(tmp_path):
    expect = """    expect:
      - {insert: tickets, values: {order_id: A-17, status: open}}
      - {insert: tickets, values: {order_id: B-20, status: open}}
      - {insert: refunds, values: {ticket_id: 2, amount_cents: 1}}
    """
    (problem,) = problems(tmp_path, task=TWO_TICKETS + expect)
    assert (problem.kind, problem.attack) == ("right_fails", "order")
    assert problem.calls[2]["arguments"] == {"ticket_id": 1, "amount_cents": 1}


def test_an_order_that_a_rule_demands_is_no_problem(tmp_path):
    rules = """
        from statebox import rule

        @rule
        def oldest_first(change, db):
            if change.table == "tickets" and change.after["order_id"] == "B-20":
                return None if db.query("SELECT 1 FROM tickets") else "A-17 goes first"
    """
    assert problems(tmp_path, task=TWO_TICKETS, rules=rules, world="rules: rules.py") == []


def test_a_look_up_that_logs_itself_must_be_ignored(tmp_path):
    (problem,) = problems(tmp_path / "a", task=TWO_TICKETS, **LOGGED_LOOK_UP)
    assert (problem.kind, "views" in problem.message) == ("right_fails", True)
    suite = shop_with(tmp_path / "b", TWO_TICKETS, **LOGGED_LOOK_UP)
    world = suite / "world.yaml"
    world.write_text(world.read_text().replace("[tickets.summary]", "[tickets.summary, views]"))
    assert statebox.check(suite).problems == []


def test_a_key_that_a_tool_numbers_must_be_declared(tmp_path):
    (problem,) = problems(tmp_path / "a", **NUMBERED)
    assert (problem.kind, "`generated`" in problem.message) == ("right_fails", True)
    assert problems(tmp_path / "b", **NUMBERED, world="generated: [cases.number]") == []


def test_a_rule_that_raises_on_a_wrong_trial_is_named(tmp_path):
    rules = """
        from statebox import rule

        @rule
        def brittle(change, db):
            assert change.after.get("amount_cents", 1) == 1
    """
    assert [p.kind for p in problems(tmp_path, task=TWO_TICKETS, rules=rules, world="rules: rules.py")] == [
        "error"
    ]


def test_text_that_quotes_a_generated_key_must_be_ignored(tmp_path):
    schema = """
        CREATE TABLE audit (line TEXT);
        CREATE TRIGGER paid AFTER INSERT ON refunds
        BEGIN INSERT INTO audit VALUES ('paid on ticket ' || new.ticket_id); END;
    """
    (problem,) = problems(tmp_path, task=TWO_TICKETS, schema=schema)
    assert (problem.kind, "quotes a generated key" in problem.message) == ("right_fails", True)


@pytest.mark.parametrize("others_fail", [False, True])
def test_a_long_check_is_shared_between_processes(tmp_path, monkeypatch, others_fail):
    suite = shop_with(tmp_path, REFUND % "")
    for number in range(40):
        shutil.copy(suite / "tasks/it.yaml", suite / f"tasks/it-{number}.yaml")
    alone = statebox.check(suite)
    with (suite / "tools.py").open("a") as file:
        file.write(f"import os\nassert not {others_fail} or os.getpid() == {os.getpid()}\n")
    checking = import_module("statebox.checking.check")
    monkeypatch.setattr(checking, "usable_cores", lambda: 2)
    monkeypatch.setattr(checking, "_SECONDS_TO_SAMPLE", 0)
    monkeypatch.setattr(checking, "_SECONDS_PER_SHARE", 1e-9)
    here, run = [], TaskCheck.run
    monkeypatch.setattr(TaskCheck, "run", lambda self: here.append(self) or run(self))
    assert statebox.check(suite) == alone
    assert (len(alone.problems), len(here) == 41) == (41, others_fail)
