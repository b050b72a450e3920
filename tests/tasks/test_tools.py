import json
import subprocess
import sys

import pytest

from statebox.suites.load import load_suite
from statebox.tasks.task import Call
from tests.tasks.worlds import play, refusal, results, sql, suite_at, write

TYPED = '''
from datetime import date
from decimal import Decimal
from typing import Annotated
from pydantic import BaseModel, Field

class Line(BaseModel):
    sku: str
    count: int

@tool
def book(
    db: Database, day: date, price: Decimal, lines: list[Line], json: bool = False,
    seats: Annotated[int, Field(gt=0, description="How many")] = 1, weight: float = Field(2.0, lt=9),
) -> dict:
    """Book a day."""
    db.query("INSERT INTO t (x) VALUES (:day), (:price), (:skus)", day=day, price=price, skus=[lines[0].sku])
    return {"day": day, "price": price, "seats": seats, "json": json, "weight": weight}
'''
GOOD = {"day": "2026-03-02", "price": "10.50", "lines": [{"sku": "a", "count": 1}]}


def test_arguments_arrive_typed_and_results_leave_as_json(tmp_path):
    trial = play(suite_at(tmp_path, tools=TYPED), Call("book", GOOD))
    assert json.loads(results(trial)[0]) == {
        "day": "2026-03-02",
        "price": "10.50",
        "seats": 1,
        "json": False,
        "weight": 2.0,
    }
    assert [change.after["x"] for change in trial.journal] == ["2026-03-02", "10.50", '["a"]']


def test_the_schema_shows_all_but_the_database(tmp_path):
    spec = load_suite(suite_at(tmp_path, tools=TYPED)).tasks["a"].tools[0]
    assert (spec.name, spec.description) == ("book", "Book a day.")
    assert list(spec.parameters["properties"]) == ["day", "price", "lines", "json", "seats", "weight"]
    assert spec.parameters["required"] == ["day", "price", "lines"]
    assert spec.parameters["properties"]["seats"]["description"] == "How many"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"db": 1}, "db"),
        ({"field_4": 3}, "field_4"),
        ({"seats": 0}, "seats"),
        ({"weight": "nan"}, "weight"),
        ({"weight": 10}, "weight"),
        ({"day": "soon"}, "day"),
        ({"lines": [{"sku": "a", "count": 1, "colour": "red"}]}, "lines.0.colour"),
    ],
)
def test_bad_arguments_are_refused_by_name(tmp_path, change, named):
    trial = play(suite_at(tmp_path, tools=TYPED), Call("book", GOOD | change))
    assert (trial.calls[0].status, trial.journal) == ("error", [])
    assert f"{named}: " in results(trial)[0]


@pytest.mark.parametrize(
    ("ending", "status", "text"),
    [
        ("return None", "ok", "null"),
        ("return 'Done.'", "ok", "Done."),
        ("raise ToolError('not today')", "error", "Error: not today"),
        ("db.query('INSERT INTO t VALUES (1, 0)')", "error", "UNIQUE"),
        ("return 'x' * 1_000_001", "error", "over 1,000,000 characters"),
        ("1 / 0", "crash", "ZeroDivisionError"),
        ("raise SystemExit(1)", "crash", "SystemExit"),
        ("return object()", "crash", "serialize"),
        ("db.query('SELECT :absent')", "crash", ":absent"),
    ],
)
@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_only_a_call_that_succeeds_is_kept(tmp_path, keyword, ending, status, text):
    tools = f"@tool\n{keyword} act(db):\n    db.query('INSERT INTO t VALUES (1, 1)')\n    {ending}\n"
    trial = play(suite_at(tmp_path, tools=tools), Call("act", {}), sql("SELECT * FROM t"))
    assert [call.status for call in trial.calls] == [status, "ok" if status == "ok" else "empty"]
    assert len(trial.journal) == (status == "ok")
    assert text in results(trial)[0]


def test_what_a_tool_prints_stays_out_of_the_results(tmp_path, capsys):
    play(suite_at(tmp_path, tools="@tool\ndef noisy():\n    print('here')\n"), Call("noisy", {}))
    assert capsys.readouterr() == ("", "here\n")


def test_each_world_imports_its_own_neighbours(tmp_path):
    tools = "import helpers\nfrom .more import WORD\n@tool\ndef word():\n    return helpers.WORD + WORD\n"
    for folder, word in (("one", "a"), ("two", "b"), ("one", "c")):
        root = suite_at(tmp_path / folder, tools=tools)
        write(root, {"helpers.py": f"WORD = {word!r}", "more.py": f"WORD = {word.upper()!r}"})
        assert results(play(root, Call("word", {}))) == [word + word.upper()]
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ("def broken(:\n", "tools.py:2: SyntaxError"),
        ("\nimport not_installed\n", "tools.py:3: ModuleNotFoundError"),
        ("@tool\ndef f(db, x): ...\n", "tools.py:2: f cannot be a tool: x has no type"),
        ("@tool\ndef f(db, *rest: int): ...\n", "tools.py:2: f cannot be a tool"),
        ("@tool\ndef f(x: 'Missing'): ...\n", "tools.py:2: f cannot be a tool: name 'Missing'"),
        ("class C: ...\n@tool\ndef f(x: C): ...\n", "tools.py:3: f cannot be a tool"),
        ("@tool\ndef sql(): ...\n", "tools.py:6: sql is defined twice"),
    ],
)
def test_a_broken_tools_file_names_its_line(tmp_path, tools, message):
    assert message in refusal(suite_at(tmp_path, tools=tools))


STUCK = """
import time

@tool
def sleep():
    time.sleep(3600)

@tool
def spin(db):
    db.query("INSERT INTO t VALUES (1, 1)")
    while True:
        pass
"""
HOST = """
import asyncio, sys, threading, time
from statebox.episode.episode import Episode, Limits
from statebox.episode.agents import ScriptedAgent
from statebox.episode.play import play
from statebox.episode.users import ScriptedUser
from statebox.suites.load import load_suite
from statebox.tasks.task import Call

suite = load_suite(sys.argv[1])
endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"

async def trial(call, seconds=0.3):
    episode = Episode(suite, suite.tasks["a"], user=ScriptedUser(), limits=Limits(tool_seconds=seconds))
    return (await play(episode, ScriptedAgent([call]))).verdict

async def main():
    stuck = [Call("sleep", {}), Call("spin", {}), Call("sql", {"text": endless})]
    print(*await asyncio.gather(*map(trial, stuck), trial(Call("sql", {"text": "SELECT 1"}), 60)))

asyncio.run(main())
while sum(frame.f_code.co_name in ("spin", "query") for frame in sys._current_frames().values()):
    time.sleep(0.01)
"""


def test_a_tool_that_never_returns_hangs_neither_other_trials_nor_the_exit(tmp_path):
    command = [sys.executable, "-c", HOST, str(suite_at(tmp_path, tools=STUCK))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, ["error", "error", "error", "pass"], "")


def test_a_reference_that_never_returns_does_not_load(tmp_path, monkeypatch):
    monkeypatch.setattr("statebox.suites.native.proof.CODE_SECONDS", 0.1)
    root = suite_at(tmp_path, tools=STUCK, task="reference: [spin]")
    assert "a.yaml:2: step 1 of the reference, spin, did not return" in refusal(root)


def test_a_key_in_a_tools_exception_does_not_reach_the_agent(tmp_path):
    tools = "@tool\ndef fetch():\n    raise OSError('401 for https://crm.example/v1?key=abcdef123456')\n"
    (result,) = results(play(suite_at(tmp_path, tools=tools), Call("fetch", {})))
    assert result == "Error: OSError: 401 for https://crm.example/v1?key=***"
