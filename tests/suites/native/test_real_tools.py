"""A suite as real tools make one: ids from uuid4, money as text, and foreign keys that nobody declared."""

import io
import json
import re
from contextlib import closing

import pytest

import statebox
from statebox.authoring.console import converse
from statebox.authoring.record import begin
from statebox.tasks.task import Call
from tests.tasks.worlds import kinds, play, refusal, sql, suite_at

SCHEMA = """
CREATE TABLE "Tickets" (id TEXT PRIMARY KEY, topic TEXT, deleted INT DEFAULT 0, updated_at TEXT);
CREATE TABLE ledger (id TEXT PRIMARY KEY, ticket_id TEXT %s, kind TEXT, amount TEXT, updated_at TEXT);
CREATE TABLE accounts (name TEXT PRIMARY KEY, balance TEXT, points REAL);
INSERT INTO accounts VALUES ('shop', '100', 30.01);
"""
TOOLS = """
    import uuid
    from datetime import datetime
    from decimal import Decimal

    @tool
    def open_ticket(db, topic: str):
        id = uuid.uuid4()
        db.query("INSERT INTO Tickets VALUES (:id, :topic, 0, :at)", id=id, topic=topic, at=datetime.now())
        return f"Opened {id}."

    def book(db, *row):
        values = dict(zip("abcde", (uuid.uuid4(), *row, datetime.now())))
        db.query("INSERT INTO ledger VALUES (:a, :b, :c, :d, :e)", **values)

    @tool
    def refund(db, ticket_id: uuid.UUID, amount: Decimal):
        book(db, ticket_id, "refund", amount)

    @tool
    def charge(db, ticket_id: uuid.UUID, amount: Decimal):
        book(db, ticket_id, "charge", amount)

    @tool
    def archive(db, ticketId: str):
        db.query("UPDATE Tickets SET deleted = 1 WHERE id = :id", id=ticketId)

    @tool
    def pay_out(db, amount: Decimal):
        balance = Decimal(db.query("SELECT balance FROM accounts")[0]["balance"])
        db.query("UPDATE accounts SET balance = :left, points = points + 0.1", left=balance - amount)
"""
REFERENCE = """
reference:
  - open_ticket: {topic: lamp}
  - open_ticket: {topic: desk}
  - refund: {ticket_id: {new: tickets.id, row: 1}, amount: 10.50}
  - refund: {ticket_id: {new: tickets.id}, amount: 7}
"""
LAMP, DESK = (Call("open_ticket", {"topic": topic}) for topic in ("lamp", "desk"))


def desk_at(root, task, link="REFERENCES Tickets", world="ignore: ['*.updated_at']"):
    return suite_at(root, SCHEMA % link, task, TOOLS, world)


def refund(row, amount):
    return Call("refund", {"ticket_id": {"new": "tickets.id", "row": row}, "amount": amount})


@pytest.mark.parametrize("link", ["REFERENCES Tickets", ""])
def test_random_ids_are_named_and_followed_with_nothing_declared(tmp_path, link):
    root = desk_at(tmp_path, REFERENCE, link)
    assert play(root, DESK, LAMP, refund(1, "7.00"), refund(2, 10.5)).verdict == "pass"
    assert kinds(play(root, DESK, LAMP, refund(2, 7), refund(1, 10.5))) == ["wrong_value"]
    assert kinds(play(root, DESK, LAMP, refund(1, 7), refund(2, 10.51))) == ["wrong_value"]
    assert statebox.check(root).problems == []


def test_the_reference_agent_plays_random_ids(tmp_path):
    root = desk_at(tmp_path, REFERENCE)
    statebox.run(root, agent="reference", n=3, out=tmp_path / "run.db", workers=1)
    assert statebox.report(tmp_path / "run.db").dependable == 1


@pytest.mark.parametrize("name", ["tickets.id, row: 3", "tickets.idd", "ledger.id", "tickets"])
def test_a_new_value_that_no_step_made_does_not_load(tmp_path, name):
    message = refusal(desk_at(tmp_path, REFERENCE.replace("tickets.id, row: 1", name)))
    assert "a.yaml:6: step 3" in message
    assert "no earlier step inserts" in message


@pytest.mark.parametrize(
    ("ticket", "entry", "cells"),
    [
        (", deleted: 0", ", kind: refund", []),
        ("", ", kind: refund", [("Tickets.deleted", "archive")]),
        (", deleted: 0", "", [("ledger.kind", "charge")]),
    ],
)
def test_check_tries_the_tools_that_the_reference_leaves_alone(tmp_path, ticket, entry, cells):
    task = f"""
        reference: [open_ticket: {{topic: lamp}}, refund: {{ticket_id: {{new: tickets.id}}, amount: 7}}]
        expect:
          - {{insert: tickets, as: t, values: {{topic: lamp{ticket}}}}}
          - {{insert: ledger, values: {{ticket_id: {{ref: t}}, amount: 7{entry}}}}}
    """
    root = desk_at(tmp_path, task, world="")
    problems = statebox.check(root).problems
    assert [(re.search(r"name (\S+)\. ", p.message)[1], p.calls[-1]["name"]) for p in problems] == cells
    for problem in problems:
        assert play(root, *(Call(**call) for call in problem.calls)).verdict == "pass"


def test_a_balance_kept_as_text_is_a_number_and_record_writes_no_float_noise(tmp_path):
    root = desk_at(tmp_path, "expect: []")
    path = statebox.record(root, "b", ["pay_out amount=10.50"], opens="Hi")
    assert 'set: {balance: "89.50", points: 30.11}' in path.read_text()
    verdicts = [play(root, Call("pay_out", {"amount": n}), task="b").verdict for n in (10.5, "10.500", 10.05)]
    assert verdicts == ["pass", "pass", "fail"]


@pytest.mark.parametrize(("world", "verdict"), [("", "fail"), ("numeric: [t.x]", "pass")])
def test_other_text_keeps_its_zeros_unless_declared_numeric(tmp_path, world, verdict):
    task = """reference: [sql: {text: "INSERT INTO t VALUES ('1.10')"}]"""
    root = suite_at(tmp_path, "CREATE TABLE t (x TEXT)", task, world=world)
    assert play(root, sql("INSERT INTO t VALUES ('1.1')")).verdict == verdict


def test_an_id_typed_at_the_prompt_is_recorded_by_name(tmp_path, monkeypatch, capsys):
    class Author(io.StringIO):
        def readline(self):
            ids.extend(re.findall(r"Opened (\S+)\.", capsys.readouterr().err))
            return super().readline().format(*ids)

    ids, root = [], desk_at(tmp_path, "expect: []", link="")
    lines = ["open_ticket topic=lamp", "refund ticket_id={0} amount=1", "open_ticket topic=desk"]
    lines += ["/sql SELECT 1", "refund ticket_id={1} amount=2", "/done"]
    monkeypatch.setattr("sys.stdin", Author("\n".join(lines)))
    with closing(begin(root, "b", "Hi", None, None, (), None)) as recording:
        text = converse(recording).read_text()
    assert "{ticket_id: {new: Tickets.id}, amount: 1}" in text
    assert "{ticket_id: {new: Tickets.id, row: 2}, amount: 2}" in text
    assert "ticket_id: {ref: Tickets_2}" in text


def test_a_stored_trial_with_random_ids_becomes_a_task(tmp_path):
    root, run = desk_at(tmp_path, REFERENCE), tmp_path / "run.db"
    statebox.run(root, agent="reference", n=1, out=run, workers=1)
    assert "{new: Tickets.id, row: 1}" in statebox.record(root, "b", like="a", run=run).read_text()


@pytest.mark.parametrize("value", ["f'{due:%Y-%m-%d %H:%M:%S}'", "int(due.timestamp())"])
def test_a_time_counted_from_the_real_clock_does_not_load(tmp_path, value):
    tools = f"""
        from datetime import datetime, timedelta

        @tool
        def hold(db):
            due = datetime.now() + timedelta(days=40)
            db.query("INSERT INTO t (x) VALUES (:x)", x={value})
    """
    assert "real time into t.x" in refusal(suite_at(tmp_path, task="reference: [hold]", tools=tools))


def test_a_composite_foreign_key_follows_its_own_parent(tmp_path):
    schema = """
        CREATE TABLE lines (cart TEXT, number INT, item TEXT, PRIMARY KEY (cart, number));
        CREATE TABLE gifts (cart TEXT, number INT, FOREIGN KEY (cart, number) REFERENCES lines);
    """

    def filled(first, second, gift):
        lines = f"('B', 1, 'cup'), ('A', 1, '{first}'), ('A', 2, '{second}'), ('C', 1, 'mug')"
        return f"INSERT INTO lines VALUES {lines}; INSERT INTO gifts VALUES ('A', {gift})"

    task = f"reference: [sql: {{text: {json.dumps(filled('pen', 'ink', 1))}}}]"
    root = suite_at(tmp_path, schema, task, world="generated: [lines.number]")
    assert [play(root, sql(filled("ink", "pen", gift))).verdict for gift in (2, 1)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("expected", "stored", "verdict"),
    [
        ("Jose\u0301", "Jos\u00e9", "pass"),
        ("Jose", "Jos\u00e9", "fail"),
        ("{contains: josé}", json.dumps({"name": "José"}), "pass"),
        ("{contains: josè}", json.dumps({"name": "José"}), "fail"),
    ],
)
def test_accents_match_however_they_are_encoded(tmp_path, expected, stored, verdict):
    task = f"expect: [{{insert: größen, values: {{NAME: {expected}}}}}]"
    root = suite_at(tmp_path, "CREATE TABLE Größen (name TEXT)", task)
    assert play(root, sql(f"INSERT INTO Größen VALUES ('{stored}')")).verdict == verdict


@pytest.mark.parametrize("key", ["id INTEGER PRIMARY KEY,", ""])
def test_a_tool_that_replaces_all_children_may_list_them_in_any_order(tmp_path, key):
    schema = f"CREATE TABLE tags ({key} name); INSERT INTO tags (name) VALUES ('a'), ('b')"
    tools = """
        @tool
        def set_tags(db, names: list[str]):
            db.query("DELETE FROM tags")
            for name in names:
                db.query("INSERT INTO tags (name) VALUES (:name)", name=name)
    """
    root = suite_at(tmp_path, schema, "reference: [set_tags: {names: [a, c]}]", tools)
    verdicts = [play(root, Call("set_tags", {"names": list(names)})).verdict for names in ("ca", "cb", "acc")]
    assert verdicts == ["pass", "fail", "fail"]
