"""Small suites written to a folder, and trials played on them."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from statebox import InputError
from statebox.episode.play import play_steps
from statebox.suites.load import load_suite
from statebox.tasks.task import Call

SHOP = Path(__file__).parents[2] / "examples" / "shop"
USER = "user: {opens: Hello}\n"
IMPORTS = "from statebox import Change, Database, ToolError, rule, tool\n"
SQL_TOOL = """
@tool
def sql(db: Database, text: str) -> list:
    return db.query(text)
"""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(dedent(text), encoding="utf-8")
    return root


def suite_at(
    root, schema="CREATE TABLE t (id INTEGER PRIMARY KEY, x);", task="expect: []", tools="", world=""
):
    """A suite with the task `a` and a tool `sql` that runs any statement."""
    files = {
        "world.yaml": "database: schema.sql\ntools: tools.py\n" + dedent(world),
        "schema.sql": schema,
        "tools.py": IMPORTS + dedent(tools) + SQL_TOOL,
        "tasks/a.yaml": USER + dedent(task),
    }
    return write(root, files)


def shop_at(root, files=None):
    shutil.copytree(SHOP, root, dirs_exist_ok=True)
    return write(root, files or {})


def refusal(root):
    with pytest.raises(InputError) as caught:
        load_suite(root)
    return str(caught.value)


def command(*arguments, stdin=""):
    """What a `statebox` command that succeeds prints."""
    words = [sys.executable, "-m", "statebox", *map(str, arguments)]
    done = subprocess.run(words, input=stdin, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sql(text):
    return Call("sql", {"text": text})


def play(root, *steps, task="a"):
    suite = load_suite(root)
    return asyncio.run(play_steps(suite, suite.tasks[task], steps))


def results(trial):
    return [message.content for message in trial.messages if message.role == "tool"]


def kinds(trial):
    return sorted({finding.kind for finding in trial.findings})


def criteria(root, task="a"):
    suite = load_suite(root, [task])
    return asyncio.run(suite.criteria(suite.tasks[task]))


def starting_rows(root, table, task="a"):
    suite = load_suite(root, [task])
    return asyncio.run(suite.starting_rows(suite.tasks[task], table, 100))
