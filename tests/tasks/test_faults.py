import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statebox import InputError
from statebox.suites.load import load_suite
from tests.tasks.worlds import SHOP, USER, refusal, shop_at

ORDER = "{update: orders, where: {id: A-17}, set: {status: x}}"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


def insert(values):
    return f"expect:\n- {{insert: refunds, values: {values}}}"


@pytest.mark.parametrize(
    ("task", "line", "message"),
    [
        ("expcet: []", 2, "Did you mean 'expect'?"),
        ("tags: [a]", 1, "neither `expect` nor steps"),
        ("reference: []", 2, "neither `expect` nor steps"),
        ("expect:", 2, "write [] for none"),
        ("expect: []\nexpect: []", 3, "repeated from line 2"),
        ("expect: [\n", 3, "not valid YAML"),
        ("expect:\n\t- a", 3, "Indent with spaces"),
        ("expect: []\n```", 3, "Remove the ```"),
        ("domain:\xa0a\nexpect: []", 3, "no-break space"),
        ("expect: []\ndomain: a\x07", 3, "control character"),
        ("expect: []\ndomain: “returns”", 3, "curly quotes"),
        ("expect: []\ndomain: order #A-17 is late", 3, "YAML drops #A-17"),
        ("given:\n  orders:\n  - id: A-17\n    address: #12", 5, "YAML drops #12"),
        pytest.param(
            f"domain: &a {'x' * 10**6}\ntags: [{'*a,' * 200}]", 3, "aliases repeat", id="long aliases"
        ),
        pytest.param(f"expect: [insert: {'x' * 10**6}]", 2, "over 250 characters", id="long name"),
        pytest.param(
            f"expect:\n- either: [[], [{'either: [[], []],' * 13}]]", 3, "over 4,096 outcomes", id="eithers"
        ),
        ("expect: []\n---\nexpect: []", 4, "second document"),
        ("expect: !!python/object:os.getcwd []", 2, "tag"),
        ("expect: &loop [*loop]", 2, "no &loop ends"),
        pytest.param("expect: " + "[" * 99 + "]" * 99, 2, "nest over 64", id="deep"),
        pytest.param("expect:\n" + "- " * 100_000, 3, "nest over 64", id="deeper"),
        pytest.param(BOMB, 14, "aliases repeat", id="aliases"),
        ("expect:\n- insert: refund", 3, "Did you mean 'refunds'?"),
        ("expect:\n- {insert: refunds, delete: refunds}", 3, "exactly one of"),
        ("expect:\n- {insert: refunds, set: {id: 1}}", 3, "unknown key 'set'"),
        (insert("{amount: 1}"), 3, "Did you mean 'amount_cents'?"),
        (insert("{amount_cents: $12}"), 3, "holds numbers"),
        (insert("{amount_cents: 99999999999999999999}"), 3, "too large"),
        (insert("{amount_cents: {oneof: [1]}}"), 3, "Did you mean 'one_of'?"),
        (insert("{amount_cents: {one_of: []}}"), 3, "is empty"),
        (insert("{amount_cents: {any: false}}"), 3, "only be true"),
        (insert("{amount_cents: {between: [1]}}"), 3, "two numbers"),
        (insert("{amount_cents: {between: [1, x]}}"), 3, "two numbers"),
        (insert("{amount_cents: {between: [2, 1]}}"), 3, "wrong way round"),
        (
            insert("{ticket_id: {ref: frist}}") + "\n- {insert: tickets, as: first}",
            3,
            "Did you mean 'first'?",
        ),
        (insert("{ticket_id: {ref: a}}") + "\n- {insert: orders, as: a}", 3, "refers to tickets"),
        (
            insert("{ticket_id: {ref: a}}") + "\n- either: [[{insert: tickets, as: a}], []]",
            3,
            "no insert here",
        ),
        ("expect:\n- {insert: tickets, as: a}\n- {insert: tickets, as: a}", 4, "already called 'a'"),
        ("expect:\n- {insert: tickets, values: {summary: x}}", 3, "the world ignores tickets.summary"),
        ("expect:\n- {delete: orders, where: {}}", 3, "ambiguous"),
        ("expect:\n- {delete: orders, where: {id: A-71}}", 3, "matches no starting row"),
        ("expect:\n- {delete: orders, where: {id: {any: true}}}", 3, "not matchers"),
        ("expect:\n- {update: orders, where: {id: A-17}}", 3, "needs `set`"),
        ("expect:\n- {update: orders, where: {id: A-17}, set: {id: B}}", 3, "a delete and an insert"),
        (f"expect:\n- {ORDER}\n- {ORDER}", 4, "line 3 already says"),
        (f"expect:\n- either: [[{ORDER}]]", 3, "two options"),
        ("given: {order: []}", 2, "Did you mean 'orders'?"),
        ("given:\n  orders:\n  - {status: x}", 4, "it lacks id"),
        ("given:\n  orders:\n  - {id: Z}", 4, "NOT NULL"),
        ("given:\n  orders:\n  - {id: A-17, address: 9 Elm Road, Leeds}", 4, "put that text in quotes"),
        (
            "given:\n  tickets:\n  - {order_id: A-17, summary: x}\n  - {order_id: Z, summary: x}",
            5,
            "no row of orders",
        ),
        ("given: {orders: absent.csv}", 2, "absent.csv is not beside"),
        ("reference:\n- get_ordre: {}", 3, "Did you mean 'get_order'?"),
        ("reference:\n- get_order: {order: A-17}", 3, "Did you mean 'order_id'?"),
        ("reference:\n- get_order:\n  order_id: A-17", 3, "Indent arguments"),
        (
            "reference:\n- say: Hi\n- get_order: {order_id: Z}",
            4,
            "step 2 of the reference, get_order, failed: no such",
        ),
        ("tools: [refund]\nreference:\n- get_order: {order_id: A-17}", 4, "not among this task's"),
        (f"expect: [{ORDER}]\nreference:\n- say: Hi", 4, "does not pass its own task"),
        ("reply: {mentions: [shipped]}\nreference:\n- say: Hi", 4, "no `say` step mentions 'shipped'"),
        ("expect: []\nreply:\n  questions: {Is it polite: maybe}", 4, "yes or no"),
    ],
)
def test_a_fault_in_a_task_names_its_line_and_a_fix(tmp_path, task, line, message):
    refused = refusal(shop_at(tmp_path, {"tasks/a.yaml": USER + task}))
    assert f"a.yaml:{line}: " in refused
    assert message in refused


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("ignore", "ignored", 5, "Did you mean 'ignore'?"),
        ("schema.sql", "shema.sql", 1, "Did you mean 'schema.sql'?"),
        ("tools: tools.py\n", "", 1, "needs `tools`"),
        ("2026-03-02T09:00:00Z", "02/03/2026", 4, "Write an instant"),
        ("tickets.summary", "tickets.sumary", 5, "Did you mean 'summary'?"),
        ("ignore: [tickets.summary]", "unordered: [tickets]", 5, "table.column"),
        ("ignore: [tickets.summary]", "generated: [refunds.ticket_id]", 5, "follows tickets.id"),
        ("tickets.summary", "*.summary", 5, "starts with * in quotes"),
        ("tickets.summary", "'*.sumary'", 5, "Did you mean 'summary'?"),
        ("tickets.status", "ticket.status", 7, "Did you mean 'tickets'?"),
    ],
)
def test_a_fault_in_the_world_names_its_line_and_a_fix(tmp_path, old, new, line, message):
    refused = refusal(shop_at(tmp_path, {"world.yaml": (SHOP / "world.yaml").read_text().replace(old, new)}))
    assert f"world.yaml:{line}: " in refused
    assert message in refused


def test_faults_in_several_tasks_are_named_together(tmp_path):
    refused = refusal(shop_at(tmp_path, {f"tasks/bad-{n:02}.yaml": f"{USER}expcet: []" for n in range(12)}))
    assert [f"bad-{n:02}.yaml:2" in refused for n in range(12)] == [True] * 10 + [False] * 2


def test_stray_files_are_skipped_and_misnamed_ones_are_not(tmp_path):
    strays = {f"tasks/{name}": "\0" for name in ("Thumbs.db", "~$a.yaml", "a.yaml~", "__MACOSX/._a.yaml")}
    root = shop_at(tmp_path, {**strays, "tasks/b.YAML": f"{USER}expect: []  # 1 comment"})
    assert set(load_suite(root).tasks) == {"b", *load_suite(SHOP).tasks}
    (root / "tasks/b.YAML").rename(root / "tasks/b.yaml.txt")
    assert "Take .txt off" in refusal(root)
    (root / "world.yaml").rename(root / "world.yaml.txt")
    assert "Give world.yaml.txt exactly that name" in refusal(root)


@pytest.mark.parametrize("name", ["world.yaml", "tasks/too-late.yaml", "schema.sql", "tools.py", "policy.md"])
@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_file_in_another_encoding_is_named(tmp_path, name, encoding):
    path = shop_at(tmp_path) / name
    path.write_text(f"{path.read_text()}\n# café", encoding=encoding)
    assert re.search(rf"{path.name}:\d+: this is not UTF-8", refusal(tmp_path))


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.sampled_from(["world.yaml", "tasks/two-damaged.yaml", "schema.sql"]), st.data())
def test_no_slip_of_the_keyboard_gives_a_traceback(tmp_path_factory, name, data):
    text = (SHOP / name).read_text()
    start = data.draw(st.integers(0, len(text)))
    typed = data.draw(st.text("{}[]:,-&*!?'\"#\n .~1e\0", max_size=3))
    text = text[:start] + typed + text[start + data.draw(st.integers(0, 12)) :]
    root = shop_at(tmp_path_factory.getbasetemp() / "slips", {name: text})
    with suppress(InputError):
        assert list(load_suite(root, ["two-damaged"]).tasks) == ["two-damaged"]
