"""The ways to end that every command shares."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import statebox
from tests.runs.support import command, notes_suite, spawn, until
from tests.shop import SHOP

posix = pytest.mark.skipif(sys.platform == "win32", reason="It needs POSIX pipes and signals.")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return statebox.run(SHOP, agent="idle", n=1, out=tmp_path_factory.mktemp("run") / "run.db").path


def ended(*words, **options):
    line = [sys.executable, "-m", "statebox", *map(str, words)]
    return subprocess.run(line, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)


def suite_with(folder, code, tasks=("one",)):
    suite = notes_suite(folder, tasks)
    with (suite / "tools.py").open("a") as tools:
        tools.write(code)
    return suite


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["rnu"], "Did you mean 'run'?"),
        (["run", SHOP, "--modle", "m"], "'--model'"),
        (["run", SHOP, "-n", "many"], "See `statebox run --help`."),
        (["run", SHOP, "--param", "hot"], "NAME=VALUE"),
        (["gate"], "See `statebox gate --help`."),
        (["report", "run.db", "--baseline", ""], "'--baseline': It is empty."),
        (["check", "~no-such-person/suite"], "no home folder"),
        (["serve", SHOP, "--verdicts", "absent/log.jsonl"], "log.jsonl: No such file or directory."),
        (["demo", "postgresql://ann:hunter22@db/crm"], "ann:***@db"),
        (["run", SHOP, "--out", "caf\udce9.db"], "is not text"),
        (["demo", "\x1b[2J"], r"\x1b[2J"),
    ],
)
def test_bad_usage_ends_with_2_and_its_cause(capsys, words, said):
    done = command(capsys, *words)
    assert (done.code, done.out) == (2, "")
    assert done.err.startswith("error: ") and said in done.err


def test_a_crash_is_not_taken_for_a_failed_check(capsys, monkeypatch):
    monkeypatch.setattr("statebox.authoring.demo.demo", lambda: 1 / 0)
    done = command(capsys, "demo")
    assert done.code == 3 and "ZeroDivisionError" in done.err


@posix
@pytest.mark.parametrize("name", ["report", "export"])
def test_a_closed_pipe_ends_quietly(run, name):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        done = ended(name, run, stdout=pipe)
    assert (done.returncode, done.stderr) == (141, b"")


@posix
def test_closed_streams_change_no_exit_code(run):
    done = ended("report", run, "--require", "pass@1>0.9", preexec_fn=lambda: os.closerange(0, 3))
    assert done.returncode == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs /dev/full.")
@pytest.mark.parametrize("name", ["report", "export"])
def test_a_full_disk_ends_with_3_and_one_line(run, name):
    with Path("/dev/full").open("w") as disk:
        done = ended(name, run, stdout=disk)
    assert (done.returncode, done.stderr) == (3, b"error: No space left on device.\n")


@posix
def test_being_terminated_is_an_interruption(tmp_path):
    waiting = tmp_path / "waiting"
    suite = suite_with(tmp_path, f"import time\nopen({str(waiting)!r}, 'w')\nwhile True: time.sleep(0.01)")
    with spawn("check", suite) as check:
        until(waiting.exists)
        check.send_signal(signal.SIGTERM)
        assert check.communicate(timeout=60) == ("", "Interrupted.\n")
    assert check.returncode == 130


def test_json_is_whole_beside_a_suites_prints_and_on_an_ascii_terminal(tmp_path):
    suite = suite_with(tmp_path, "print('loading')", tasks=())
    (suite / "tasks/café.yaml").write_text("user: {opens: Hello}\nexpect: []")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = ended("check", suite, "--json", env=ascii_only)
    assert json.loads(done.stdout)["problems"][0]["task"] == "café"
    assert b"loading" in done.stderr
    assert rb"caf\xe9" in ended("check", suite, env=ascii_only).stdout
