"""The wheel in a fresh environment, away from the checkout. It needs a package index: `make test-install`."""

import json
import os
import shlex
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

from tests.models.server import ModelServer
from tests.runs.support import alone, competent, notes_suite, stored

ROOT = Path(__file__).parents[2]
CALL = """
import asyncio, multiprocessing, statebox
print("started")
multiprocessing.set_start_method("spawn")

def play():
    statebox.run("notes", agent="reference", n=4, workers=2, out="python.db")
"""


def succeed(*line, **options):
    done = subprocess.run(line, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel that is made from it."""
    folder = tmp_path_factory.mktemp("dist")
    succeed(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(built, tmp_path_factory):
    home = tmp_path_factory.mktemp("an environment")
    venv.create(home, with_pip=True)
    programs = home / ("Scripts" if os.name == "nt" else "bin")
    succeed(programs / "python", "-m", "pip", "install", built[1])
    return programs


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_the_archives_hold_the_package_and_nothing_else(built):
    with tarfile.open(built[0]) as sdist, zipfile.ZipFile(built[1]) as wheel:
        tops = {name.split("/")[1] for name in sdist.getnames()}
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert tops == {"src", "pyproject.toml", "README.md", "CHANGELOG.md", "LICENSE", "PKG-INFO", ".gitignore"}
    files = (path.relative_to(ROOT / "src") for path in (ROOT / "src").rglob("*") if path.is_file())
    assert shipped == {path.as_posix() for path in files if "__pycache__" not in path.parts}
    assert "statebox/py.typed" in shipped


def test_the_core_is_small(programs):
    listed = json.loads(succeed(programs / "python", "-m", "pip", "list", "--format", "json"))
    assert len({package["name"] for package in listed} - {"pip", "setuptools"}) < 40
    files = next(programs.parent.rglob("site-packages")).rglob("*")
    assert sum(path.stat().st_size for path in files if path.is_file()) < 150e6


def test_the_demo_and_a_new_suite_work(programs):
    assert "pass^k" in succeed(programs / "statebox", "demo")
    succeed(programs / "statebox", "init", "gym")
    succeed(programs / "statebox", "check", "gym")


def test_a_model_is_run_by_workers_and_reported(programs, tmp_path):
    suite = notes_suite(tmp_path, ("one", "two"))
    with ModelServer(competent) as server:
        succeed(programs / "statebox", "run", suite, *alone(server), "--workers", "2")
    report = json.loads(succeed(programs / "statebox", "report", "run.db", "--json", "--html", "page.html"))
    assert (report["trials"], report["dependable"]) == (40, 2)
    assert "<html" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        ("script.py", "if __name__ == '__main__': play()"),
        ("script.py", "play()"),
        ("-", "play()"),
        ("-", "async def cell(): play()\nasyncio.run(cell())"),
    ],
    ids=["a script", "with no guard", "standard input", "a running loop"],
)
def test_workers_start_from(programs, tmp_path, source, ending):
    notes_suite(tmp_path)
    Path("script.py").write_text(CALL + ending)
    assert succeed(programs / "python", source, input=CALL + ending) == "started\n"
    assert [trial.verdict for trial in stored(Path("python.db"))] == ["pass"] * 4


# Last, because it adds to the environment.
def test_a_missing_extra_names_a_command_that_installs_it(programs, tmp_path):
    line = [programs / "statebox", "init", "crm", "--database", f"postgresql:///crm?host={tmp_path}"]
    refused = subprocess.run(line, capture_output=True, text=True)
    assert refused.returncode == 2 and "`postgres` extra" in refused.stderr
    succeed(*shlex.split(refused.stderr.partition("Run: ")[2].replace("\\", "/")))
    succeed(programs / "python", "-c", "import psycopg")
