import asyncio
import json

import pytest

from statebox import InputError
from statebox.episode.play import grade_again
from statebox.suites.load import load_suite
from statebox.tasks.task import Call, Say
from tests.tasks.worlds import (
    IMPORTS,
    SHOP,
    USER,
    criteria,
    kinds,
    play,
    refusal,
    results,
    shop_at,
    sql,
    suite_at,
    write,
)


@pytest.mark.parametrize("line", (SHOP / "trials.jsonl").read_text().splitlines(), ids=range(19))
def test_the_shop_trials_get_their_verdicts(line):
    row = json.loads(line)
    trial = play(SHOP, *(Call(**call) for call in row["calls"]), Say(row.get("reply", "")), task=row["task"])
    assert {"verdict": trial.verdict, "kinds": kinds(trial)} == row["right"]


def test_only_selected_tasks_are_loaded(tmp_path):
    root = shop_at(tmp_path, {"tasks/more/broken.yml": "{", "tasks/._too-late.yaml": "{"})
    assert list(load_suite(root, ["t*"]).tasks) == ["too-late", "two-damaged"]
    assert list(load_suite(root / "tasks" / "too-late.yaml").tasks) == ["too-late"]
    assert "broken.yml:" in refusal(root)
    with pytest.raises(InputError, match="is no task"):
        load_suite(root / "policy.md")


def test_a_task_has_its_labels_questions_and_only_its_tools(tmp_path):
    text = """
        tags: [quick, 2026]
        domain: orders
        tools: [get_order]
        expect: []
        reply: {questions: ["Is it polite?", {"Is it rude?": no}]}
    """
    root = shop_at(tmp_path, {"tasks/a.yaml": f"        {USER}{text}"})
    task = load_suite(root).tasks["a"]
    assert (task.tags, task.domain, task.needs_judge) == (("quick", "2026"), "orders", True)
    assert [tool.name for tool in task.tools] == ["get_order"]
    assert "2026-03-02T09:00:00+00:00 (Monday)" in task.system[0]
    trial = play(root, Call("send_replacement", {"order_id": "A-17"}))
    assert (trial.calls[0].status, trial.journal, trial.verdict) == ("error", [], "error")


TOKEN = "CREATE TABLE t (id TEXT PRIMARY KEY DEFAULT (hex(randomblob(4))), x)"
ROWID = "CREATE TABLE t (id INTEGER PRIMARY KEY, x)"


@pytest.mark.parametrize(
    ("schema", "reference", "world", "verdict"),
    [
        (ROWID, "INSERT INTO t (id, x) VALUES (42, 1)", "", "fail"),
        (ROWID, "INSERT INTO t VALUES (1, 1)", "", "fail"),
        (ROWID, "INSERT INTO t VALUES (42, 1)", "generated: [t.id]", "pass"),
        (ROWID, "INSERT INTO t VALUES (NULL, 1)", "", "pass"),
        (ROWID, "INSERT INTO t (x) VALUES (1)", "", "pass"),
        (TOKEN, "insert into [T] (x, [ID]) VALUES (1, 42)", "", "fail"),
        (TOKEN, "INSERT INTO t VALUES (42, 1)", "", "fail"),
        (TOKEN, "INSERT INTO t (x) VALUES (1)", "", "pass"),
    ],
)
def test_a_key_that_the_reference_supplies_is_natural(tmp_path, schema, reference, world, verdict):
    root = suite_at(tmp_path, schema, f"reference:\n- sql: {{text: '{reference}'}}", world=world)
    assert play(root, sql(reference)).verdict == "pass"
    assert play(root, sql("INSERT INTO t VALUES (43, 1)")).verdict == verdict


def test_a_reference_may_name_a_key_that_sqlite_drew(tmp_path):
    add = "INSERT INTO t (x) VALUES (1) RETURNING id"
    token = json.loads(results(play(suite_at(tmp_path, TOKEN), sql(add)))[0])[0]["id"]
    tools = """
        @tool
        def bump(db, id: str):
            return db.query("UPDATE t SET x = 2 WHERE id = :id RETURNING x", id=id)[0]
    """
    root = suite_at(tmp_path, TOKEN, f"reference:\n- sql: {{text: '{add}'}}\n- bump: {{id: {token}}}", tools)
    assert play(root, sql("INSERT INTO t VALUES ('other', 2)")).verdict == "pass"


@pytest.mark.parametrize(
    ("values", "column", "fix"),
    [
        ("id='a', x=str(uuid.uuid4())", "t.x", "ignore"),
        ("id='a', x=uuid.uuid4().hex", "t.x", "generated"),
        ("id='a', x=db.query('SELECT random() AS r')[0]['r']", "t.x", "ignore"),
        ("id='a', x=datetime.datetime.now().isoformat(timespec='seconds')", "t.x", "ignore"),
    ],
)
def test_an_outcome_that_no_trial_could_repeat_does_not_load(tmp_path, values, column, fix):
    tools = f"""
        import datetime, uuid

        @tool
        def add(db):
            db.query("INSERT INTO t VALUES (:id, :x)", {values})
    """
    schema = "CREATE TABLE t (id TEXT PRIMARY KEY, x)"
    message = refusal(suite_at(tmp_path, schema, "reference: [add]", tools))
    assert column in message
    assert f"`{fix}`" in message
    mended = suite_at(tmp_path, schema, "reference: [add]", tools, f"{fix}: [{column}]")
    assert play(mended, Call("add", {})).verdict == "pass"


@pytest.mark.parametrize(("total", "found"), [("", []), (", total: 6", []), (", total: 7", ["wrong_value"])])
def test_a_computed_column_is_graded_only_where_named(tmp_path, total, found):
    schema = "CREATE TABLE t (id INTEGER PRIMARY KEY, x, total AS (2 * x)); INSERT INTO t VALUES (1, 1)"
    root = suite_at(tmp_path, schema, f"expect: [{{update: t, where: {{id: 1}}, set: {{x: 3{total}}}}}]")
    assert kinds(play(root, sql("UPDATE t SET x = 3"))) == found


def test_a_ref_may_name_a_column_of_a_row_that_every_option_inserts(tmp_path):
    task = """
        expect:
          - either:
              - {insert: t, as: made, values: {x: 1}}
              - {insert: t, as: made, values: {x: 2}}
          - {insert: u, values: {y: {ref: made.x}}}
    """
    root = suite_at(tmp_path, f"{ROWID}; CREATE TABLE u (y)", task)
    trials = [play(root, sql(f"INSERT INTO t (x) VALUES (2); INSERT INTO u VALUES ({y})")) for y in (2, 1)]
    assert [trial.verdict for trial in trials] == ["pass", "fail"]


APPROVALS = "CREATE TABLE approvals (x); CREATE TABLE refunds (x)"
BOTH = "expect: [{insert: approvals}, {insert: refunds}]"
APPROVE, REFUND = sql("INSERT INTO approvals VALUES (1)"), sql("INSERT INTO refunds VALUES (1)")
APPROVED_FIRST = """if change.table == "refunds" and not db.query("SELECT 1 FROM approvals"):
        return "refunded before approval\""""


def with_rule(root, body, task=BOTH):
    suite_at(root, APPROVALS, task, world="rules: rules.py")
    return write(root, {"rules.py": f"{IMPORTS}@rule\ndef approved_first(change, db):\n    {body}\n"})


def test_a_rule_sees_the_state_before_each_change(tmp_path):
    root = with_rule(tmp_path, APPROVED_FIRST)
    assert play(root, APPROVE, REFUND).verdict == "pass"
    (finding,) = play(root, REFUND, APPROVE).findings
    assert (finding.kind, finding.table, finding.call) == ("rule", "refunds", 1)
    assert finding.message == "refunded before approval"


def test_a_stored_journal_is_enough_to_apply_a_new_rule(tmp_path):
    trial = play(suite_at(tmp_path, APPROVALS, BOTH), REFUND, APPROVE)
    suite = load_suite(with_rule(tmp_path, APPROVED_FIRST))
    assert (kinds(trial), kinds(asyncio.run(grade_again(suite, suite.tasks["a"], trial, None)))) == (
        [],
        ["rule"],
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("change.after['absent']", "rules.py:4: KeyError"),
        ("db.query('DELETE FROM refunds')", "readonly"),
        ("return False", "returned a bool"),
        ("while True: pass", "ran for over"),
    ],
)
def test_a_broken_rule_makes_an_error(tmp_path, monkeypatch, body, message):
    if "while" in body:
        monkeypatch.setattr("statebox.suites.native.sandbox.CODE_SECONDS", 0.1)
    trial = play(with_rule(tmp_path, body), APPROVE, REFUND)
    assert trial.verdict == "error"
    assert message in trial.error


def test_a_reference_that_breaks_a_rule_does_not_load(tmp_path):
    task = f"reference: [sql: {json.dumps(REFUND.arguments)}]"
    assert "rule: refunded before approval" in refusal(with_rule(tmp_path, APPROVED_FIRST, task))


def hashes(root):
    task = load_suite(root, ["two-damaged"]).tasks["two-damaged"]
    return task.setup_hash, task.grading_hash


def test_hashes_ignore_paths_comments_and_line_endings(tmp_path):
    root = shop_at(tmp_path)
    for file in root.rglob("*.*"):
        comment = {".sql": "-- note\n", ".py": "# note\n", ".yaml": "# note\n"}.get(file.suffix, "")
        file.write_bytes(f"\ufeff{comment}{file.read_text()}\n".replace("\n", "\r\n").encode())
    assert hashes(root) == hashes(SHOP)
    assert criteria(root, "stuck-parcel") == criteria(SHOP, "stuck-parcel")


@pytest.mark.parametrize(
    ("name", "old", "new", "moved"),
    [
        ("schema.sql", "4 Oak Street", "4 Oak  Street", [True, False]),
        ("tools.py", "no such", "unknown", [True, False]),
        ("policy.md", "Refuse", "Decline", [True, False]),
        ("world.yaml", "09:00", "10:00", [True, False]),
        ("world.yaml", "hold: [open, solved]", "hold: [solved]", [False, True]),
        ("world.yaml", "[tickets.summary]", "[tickets.summary, tickets.opened_at]", [False, True]),
        ("tasks/two-damaged.yaml", "C-31 and C-32", "C-31", [True, False]),
        ("tasks/two-damaged.yaml", "total_cents: 1200", "total_cents: 1300", [True, False]),
        ("tasks/two-damaged.yaml", "{status: replacing}", "{status: replaced}", [False, True]),
        ("tasks/two-damaged.yaml", "Arrived broken", "Broken", [False, True]),
    ],
)
def test_each_hash_follows_its_own_content(tmp_path, name, old, new, moved):
    root = shop_at(tmp_path, {name: (SHOP / name).read_text().replace(old, new)})
    assert [a != b for a, b in zip(hashes(root), hashes(SHOP), strict=True)] == moved
