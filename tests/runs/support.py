"""A small suite whose tasks a mock model can play, and ways to call the command."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from statebox.cli.main import main
from statebox.runs.file import RunFile
from tests.models.server import calls

_TOOLS = '''
import os
from statebox import Database, tool

@tool
def write_note(db: Database, text: str) -> list:
    """Write a note."""
    return db.query("INSERT INTO notes (text) VALUES (:text) RETURNING *", text=text)

@tool
def whoami(db: Database) -> int:
    """The process that runs the tools."""
    print("a tool that prints")
    return os.getpid()

@tool
def read_manual(db: Database) -> str:
    """100 KB, of which a third is noise."""
    return os.urandom(16_000).hex() + "." * 68_000
'''


def notes_suite(folder, tasks=("one",), more="", policy="Write what you are told."):
    """Each task wants one note that holds its own name, which is also the user's first message."""
    root = folder / "notes"
    (root / "tasks").mkdir(parents=True, exist_ok=True)
    (root / "world.yaml").write_text("database: schema.sql\ntools: tools.py\npolicy: policy.md\n")
    (root / "schema.sql").write_text("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT);")
    (root / "tools.py").write_text(_TOOLS)
    (root / "policy.md").write_text(policy)
    for task in tasks:
        (root / "tasks" / f"{task}.yaml").write_text(
            f"user: {{opens: {task}}}\n{more}\nreference:\n  - write_note: {{text: {task}}}\n"
        )
    return root


def task_of(request):
    return next(message["content"] for message in request["messages"] if message["role"] == "user")


def is_opening(request):
    return "tools" in request and request["messages"][-1]["role"] == "user"


def questions_in(request):
    text = request["messages"][-1]["content"] or ""
    return json.loads(text)["questions"] if text.startswith('{"evidence"') else None


def competent(request, judge_says="yes"):
    """Plays the agent, the user and the judge of `notes_suite`."""
    if questions := questions_in(request):
        return json.dumps({"answers": [judge_says] * len(questions)})
    if "tools" not in request:
        return "[[LEAVE]]"
    return calls(("write_note", {"text": task_of(request)})) if is_opening(request) else "I wrote it."


ALONE = {"user_model": "scripted", "judge_model": "none"}


def alone(server):
    """Options for a model that plays only the agent."""
    return ["--model", "mock", "--base-url", server.url, "--user-model", "scripted", "--judge-model", "none"]


def stored(path):
    with RunFile.read(Path(path)) as run:
        return list(run.trials())


def info_of(path):
    with RunFile.read(Path(path)) as run:
        return run.info


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def command(capsys, *arguments):
    capsys.readouterr()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["statebox", *map(str, arguments)])
        main()
    return Outcome(ended.value.code or 0, *capsys.readouterr())


def spawn(*arguments, **options):
    line = [sys.executable, "-m", "statebox", *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def python(script, *arguments, cwd):
    (cwd / "script.py").write_text(script)
    line = [sys.executable, "script.py", *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, env=os.environ, capture_output=True, text=True, timeout=120)


def until(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found
