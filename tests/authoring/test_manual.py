"""The examples in the manual, run as they are printed."""

import re
import shlex
from contextlib import closing
from pathlib import Path

import apsw

import statebox
from statebox.tasks.task import Call
from tests.tasks.worlds import SHOP, command, kinds, play, shop_at

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def shell(block):
    for line in block.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line)
        if program == "rm":
            Path(*arguments).unlink()
        else:
            command(*arguments)


def test_an_own_database_becomes_a_graded_run_in_under_40_lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (schema,), (start, finish), (recorded,) = (blocks("authoring.md", kind) for kind in ("sql", "sh", "yaml"))
    tools = blocks("authoring.md", "python")[0]
    with closing(apsw.Connection("hotel.db")) as db:
        db.execute(schema)
    shell(start)
    Path("hotel/tools.py").write_text(tools)
    shell(finish)
    assert Path("hotel/tasks/cancel.yaml").read_text() == recorded
    assert statebox.report("hotel-run.db").trials == 20
    assert (start + tools + finish).count("\n") < 40


def test_the_python_example_records_a_tight_task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("authoring.md", "python")[1], {})
    assert not statebox.check("gym", ["downgrade"]).problems


def test_the_formats_examples_make_one_suite(tmp_path):
    world, task, _ = blocks("suites.md", "yaml")[:3]
    tools, rules = blocks("suites.md", "python")[:2]
    files = {
        "world.yaml": f"{world}rules: rules.py",
        "rules.py": rules,
        "tasks/a.yaml": task,
        "more.py": tools,
    }
    files["tools.py"] = (SHOP / "tools.py").read_text().replace(
        "@tool\ndef refund", "def old"
    ) + "from more import refund"
    root = shop_at(tmp_path, files)
    ticket = Call("open_ticket", {"order_id": "A-17", "summary": "x"})
    hold, solve = (
        Call("set_ticket_status", {"ticket_id": 1, "status": status}) for status in ("hold", "solved")
    )
    refund = Call("refund", {"ticket_id": 1, "amount": "59.00"})
    for path in (root / "tasks").glob("*-*.yaml"):
        path.unlink()
    assert kinds(play(root, ticket, refund, solve)) == ["reply"]
    assert kinds(play(root, ticket, hold, refund, solve)) == ["reply", "rule"]
