"""Small suites on Postgres or with an MCP server, written for one test."""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import yaml

import statebox
from statebox.episode.play import play_steps
from statebox.runs.concurrent import closed_after
from statebox.suites.load import load_suite
from statebox.tasks.task import Call

EXAMPLES = Path(__file__).parents[3] / "examples"
SHOP = EXAMPLES / "shop"
POSTGRES_SHOP = (EXAMPLES / "shop-mcp" / "postgres.sql").read_text()
SQL_TOOL = """
from statebox import Database, tool

@tool
def sql(db: Database, statement: str) -> list:
    return db.query(statement)
"""


def shop_with(folder, **settings):
    """A copy of the shop, with these keys of its world.yaml replaced."""
    root = shutil.copytree(SHOP, folder / "shop")
    world = yaml.load((root / "world.yaml").read_text(), yaml.BaseLoader)
    (root / "world.yaml").write_text(json.dumps(world | settings))
    return root


def assert_shop_verdicts(root):
    lines = (SHOP / "trials.jsonl").read_text().splitlines()
    right = [json.loads(line)["right"] for line in lines]
    trials = statebox.replay(root, SHOP / "trials.jsonl")
    assert len(trials) == 19
    found = [(trial.verdict, {finding.kind for finding in trial.findings}) for trial in trials]
    assert found == [(line["verdict"], set(line["kinds"])) for line in right]


def suite_of(folder, task="expect: []", files=(), **world):
    """A suite with the one task `t`. Unless `tools` says otherwise, its one tool runs any SQL."""
    (folder / "tasks").mkdir(exist_ok=True)
    (folder / "tasks" / "t.yaml").write_text(f"user: {{opens: Hello}}\n{task}")
    for name, text in {"tools.py": SQL_TOOL, **dict(files)}.items():
        (folder / name).write_text(text)
    world = {"tools": "tools.py", "now": "2026-03-02T09:00:00Z"} | world
    (folder / "world.yaml").write_text(
        "".join(f"{key}: {json.dumps(value)}\n" for key, value in world.items())
    )
    return folder


def reference(*statements):
    return "reference:\n" + "".join(f"  - sql: {json.dumps({'statement': text})}\n" for text in statements)


def replayed(root, *trials):
    """Each trial is a list of calls, as SQL for the tool `sql` or as (name, arguments)."""

    async def play_all():
        async with loaded(root) as suite:
            plays = [play_steps(suite, suite.tasks["t"], map(step, calls)) for calls in trials]
            return await asyncio.gather(*plays)

    def step(call):
        return Call("sql", {"statement": call}) if isinstance(call, str) else Call(*call)

    return asyncio.run(play_all())


@asynccontextmanager
async def loaded(root):
    suite = load_suite(root)
    async with closed_after(suite):
        yield suite


def outcomes(trials):
    """`pass`, `error`, or the kinds of a failed trial's findings."""
    return [" ".join(sorted({finding.kind for finding in t.findings})) or t.verdict for t in trials]
