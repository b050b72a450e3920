import io
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import statebox
from statebox.authoring.console import converse
from statebox.authoring.record import begin
from statebox.suites.load import load_suite
from statebox.tasks.task import Call, Say
from tests.models.server import ModelServer, calls
from tests.tasks.worlds import SHOP, USER, command, criteria, kinds, play, shop_at, sql, suite_at

MOVE = 'set_address order_id=A-17 address="9 Elm Road"'
MOVED = Call("set_address", {"order_id": "A-17", "address": "9 Elm Road"})


def reference(root, task):
    return load_suite(root, [task]).tasks[task].reference


def test_piped_lines_become_a_tight_task_with_refs(tmp_path):
    root = shop_at(tmp_path)
    lines = [
        "\ufeff# two tickets",
        "open_ticket order_id=C-31 summary=broken",
        "- open_ticket: {order_id: C-32, summary: broken}",
        "",
        'refund {"ticket_id": 2, "amount_cents": 3400}',
        "say: That's 3400 cents: enjoy.",
    ]
    arguments = ["record", root, "new", "--like", "two-damaged", "--mention", "3400"]
    printed = command(*arguments, stdin="\r\n".join(lines))
    assert printed.strip() == str(root / "tasks" / "new.yaml")
    assert "{ticket_id: {ref: tickets_2}, amount_cents: 3400}" in (root / "tasks" / "new.yaml").read_text()
    first, second, refund, words = reference(root, "new")
    assert words == Say("That's 3400 cents: enjoy.")
    assert kinds(play(root, second, first, refund, words, task="new")) == ["wrong_value"]
    assert not statebox.check(root, ["new"]).problems


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(
        ["no", "null", "~", "", " a", "01", "1e3", "tRUE", "12:30", "a, b", "<<", "[1]", "a\nb", "-.5"]
    )
    | st.text(st.characters(exclude_categories=["Cs"]), max_size=8)
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
)
def test_any_value_is_written_so_that_it_loads_back(tmp_path_factory, value):
    tools = "@tool\ndef put(db, x: str | int | float):\n    db.query('INSERT INTO t (x) VALUES (:x)', x=x)\n"
    root = suite_at(tmp_path_factory.mktemp("values"), tools=tools)
    assert "expect:" in statebox.record(root, "b", [{"put": {"x": value}}], opens="Hi").read_text("utf-8")
    written = criteria(root, "b").expect[0].values["x"].value
    assert written == (pytest.approx(value, 1e-14, 1e-9) if isinstance(value, float) else value)
    assert reference(root, "b") == (Call("put", {"x": value}),)


@pytest.mark.parametrize(("rowid", "spelt_out"), [(3, True), (1, False)])
def test_rows_with_no_key(tmp_path, rowid, spelt_out):
    root = suite_at(tmp_path, "CREATE TABLE t (x); INSERT INTO t VALUES (1), (1), (x'00ff')")
    delete = sql(f"DELETE FROM t WHERE rowid = {rowid}")
    path = statebox.record(root, "b", [{"sql": delete.arguments}], opens="Hi")
    assert ("expect:" in path.read_text()) == spelt_out
    assert [play(root, *steps, task="b").verdict for steps in ([delete], [])] == ["pass", "fail"]


def test_a_draft_is_appended_to(tmp_path):
    draft = f"# mine\ngiven:\n  orders: [{{id: A-17, address: Elsewhere}}]\n{USER.strip()}"
    root = shop_at(tmp_path, {"tasks/draft.yaml": draft})
    assert statebox.record(root, "draft", [MOVE]).read_text().startswith(f"{draft}\nexpect:")
    assert criteria(root, "draft").expect[0].before["address"] == "Elsewhere"


@pytest.mark.parametrize(
    ("name", "steps", "options", "message"),
    [
        ("too-late", [MOVE], {}, "nothing is overwritten"),
        ("../out", [MOVE], {"opens": "Hi"}, "cannot name a task"),
        ("new", [MOVE], {}, "Give --opens"),
        ("new", [MOVE], {"like": "to-late"}, "Did you mean 'too-late'"),
        ("new", [], {"opens": "Hi"}, "No step"),
        ("new", [MOVE, "get_order order_id=Z"], {"opens": "Hi"}, "<input>:2: get_order failed"),
        ("new", ["say caf\udce9"], {"opens": "Hi"}, "not UTF-8"),
        ("new", ["get_ordre"], {"opens": "Hi"}, "Did you mean 'get_order'"),
        ("new", ["set_address order_id=A-17 address=9 Elm"], {"opens": "Hi"}, "Quote spaces"),
        ("new", [MOVE], {"opens": "Hi", "mentions": ["Elm"]}, "No step says 'Elm'"),
    ],
)
def test_a_bad_recording_writes_nothing(tmp_path, name, steps, options, message):
    root = shop_at(tmp_path / "shop")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.yaml")}
    with pytest.raises(statebox.InputError, match=message):
        statebox.record(root, name, steps, **options)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.yaml")} == before


def test_the_prompt_survives_slips_and_keeps_only_what_stands(tmp_path, monkeypatch, capsys):
    root = shop_at(tmp_path)
    lines = ["/done", "nonsense", "get_order order_id=Z", MOVE, "send_replacement order_id=B-20", "/undo"]
    lines += ["/sql DELETE FROM orders", "/sql SELEC", "/sql SELECT address FROM orders", "/done"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
    with closing(begin(root, "new", "Hi", None, None, (), None)) as recording:
        converse(recording)
    assert reference(root, "new") == (MOVED,)
    assert criteria(root, "new").expect == criteria(root, "fix-address").expect
    told = capsys.readouterr().err
    assert 'updated orders ["A-17"]: address = "9 Elm Road"' in told
    assert '{"address": "9 Elm Road"}' in told


def test_a_stored_trial_becomes_a_task(tmp_path):
    root, run = shop_at(tmp_path / "shop"), tmp_path / "run.db"
    statebox.run(root, agent="reference", n=1, out=run, tasks=["fix-address"], workers=1)
    statebox.record(root, "picked", like="fix-address", run=run)
    assert reference(root, "picked") == (*reference(SHOP, "fix-address"), Say("Done."))
    with pytest.raises(statebox.InputError, match="no repeat 2"):
        statebox.record(root, "other", like="fix-address", run=run, repeat=2)
    (root / "policy.md").write_text("Anything goes.")
    with pytest.raises(statebox.InputError, match="differ from those in"):
        statebox.record(root, "other", like="fix-address", run=run)


def test_a_stored_trials_failed_calls_are_left_out(tmp_path):
    root, run = shop_at(tmp_path / "shop"), tmp_path / "run.db"
    replies = [calls(("get_order", {"order_id": "Z"}), (MOVED.name, MOVED.arguments)), "Moved."]
    with ModelServer(replies) as server:
        roles = {"model": server.model(), "user_model": "scripted", "judge_model": "none"}
        statebox.run(root, n=1, out=run, tasks=["fix-address"], workers=1, **roles)
    statebox.record(root, "picked", like="fix-address", run=run)
    assert reference(root, "picked") == (MOVED, Say("Moved."))


def test_a_write_whose_reply_was_lost_is_recorded(tmp_path):
    root, run = shop_at(tmp_path / "shop"), tmp_path / "run.db"
    faults = {"faults": 1.0, "fault_kinds": ["lost_reply"]}
    statebox.run(root, agent="reference", n=1, out=run, tasks=["fix-address"], **faults)
    statebox.record(root, "picked", like="fix-address", run=run, mentions="Done")
    assert MOVED in reference(root, "picked")


def test_a_value_in_braces_may_hold_spaces(tmp_path):
    root = shop_at(tmp_path)
    steps = ["open_ticket order_id=C-31 summary=broken", "refund ticket_id={new: tickets.id} amount_cents=5"]
    statebox.record(root, "new", steps, like="two-damaged")
    assert reference(root, "new")[1] == Call(
        "refund", {"ticket_id": {"new": "tickets.id"}, "amount_cents": 5}
    )


def test_a_task_that_doing_nothing_would_pass_is_refused_until_it_has_a_mention(tmp_path):
    root = shop_at(tmp_path)
    with pytest.raises(statebox.InputError, match="Add --mention"):
        statebox.record(root, "new", ["say I cannot."], opens="Hi")
    assert statebox.record(root, "new", ["say I cannot."], opens="Hi", mentions="cannot").is_file()


@pytest.mark.parametrize(("opens", "warns"), [("Move A-17.", True), ("Move A-17 to 9 elm road.", False)])
def test_pinned_words_that_the_agent_is_never_told_get_a_warning(tmp_path, capsys, opens, warns):
    statebox.record(shop_at(tmp_path), "new", [MOVE], opens=opens)
    assert ("exact words in orders.address" in capsys.readouterr().err) == warns
