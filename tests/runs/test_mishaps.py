"""A full disk, a read-only folder, rival commands and tools that misbehave: a message, and nothing lost."""

import ctypes
import os
import resource
import shutil
import subprocess
import sys

import pytest

import statebox
from statebox import InputError
from statebox.episode.trial import Trial
from statebox.runs.file import RunFile
from tests.runs.support import command, info_of, spawn, stored
from tests.shop import SHOP, shop_with


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    run = statebox.run(SHOP, agent="sloppy", n=20, out=folder / "run.db")
    statebox.export(run, folder / "results.jsonl", format="thinkingbox")
    return folder


@pytest.fixture
def folder(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))
    return tmp_path / "work"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def under(restriction, *arguments):
    process = spawn(*arguments, preexec_fn=restriction)
    _, said = process.communicate()
    assert "Traceback" not in said
    return process.returncode, said


def room_for(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def without_privilege():
    """Root writes anywhere unless it gives up CAP_DAC_OVERRIDE."""
    if os.geteuid() == 0 and ctypes.CDLL(None).prctl(24, 1, 0, 0, 0):
        raise OSError("Cannot drop the capability")


WRITERS = {
    "export": ("export", "run.db", "--out", "results.jsonl"),
    "import": ("import", "results.jsonl", "--out", "new.db"),
    "regrade": ("regrade", "run.db", "--out", "new.db"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_every_file_as_it_was(folder, name):
    before = contents(folder)
    code, said = under(room_for(60_000), *WRITERS[name])
    assert (code, "disk is full" in said) == (3, True)
    assert contents(folder) == before


def test_a_full_disk_is_named_and_the_run_resumes(folder):
    kept = stored("run.db")
    code, said = under(room_for(300_000), "run", SHOP, "--agent", "sloppy", "-n", 40)
    assert (code, "disk is full" in said) == (3, True)
    assert 80 < len(stored("run.db")) < 160
    assert statebox.run(SHOP, agent="sloppy", n=40).complete
    assert [trial for trial in stored("run.db") if trial.repeat <= 20] == kept


def test_a_read_only_folder_can_be_read_and_is_named_by_whatever_writes(folder):
    before = contents(folder)
    folder.chmod(0o555)
    try:
        assert under(without_privilege, "export", "run.db")[0] == 0
        for line in (*WRITERS.values(), ("run", SHOP, "--agent", "sloppy", "-n", 21)):
            code, said = under(without_privilege, *line)
            assert code == 2
            assert "read-only" in said
    finally:
        folder.chmod(0o755)
    assert contents(folder) == before


def test_a_run_that_is_being_written_can_be_read_and_has_no_second_writer(folder, capsys):
    with RunFile.write(folder / "run.db", info_of("run.db")):
        assert "Another statebox command" in command(capsys, "run", SHOP, "--agent", "sloppy").err
        assert "already exists" in command(capsys, "import", "results.jsonl", "--out", "run.db").err
        assert "left as it is" in command(capsys, "export", "run.db", "--out", "run.db").err
        for line in (("report", "run.db"), ("show", "run.db"), WRITERS["export"], WRITERS["regrade"]):
            assert command(capsys, *line).code == 0
    assert len(stored("run.db")) == len(stored("new.db")) == 80


def test_a_file_that_is_being_drafted_has_no_second_writer(folder):
    with RunFile.draft(folder / "new.db", info_of("run.db")):
        with pytest.raises(InputError, match="Another statebox command"):
            statebox.run(SHOP, agent="idle", out="new.db")
        with pytest.raises(InputError, match="Another statebox command"):
            statebox.regrade("run.db", "new.db")


def test_a_reader_sees_one_moment_of_a_run(folder):
    with RunFile.write(folder / "new.db", info_of("run.db")) as writer:
        with RunFile.read(writer.path) as reader:
            writer.add(Trial(task="too-late", repeat=1, verdict="pass"))
            assert not list(reader.summaries())
        assert len(stored("new.db")) == 1


def test_the_log_of_a_killed_and_deleted_run_does_not_enter_the_next_file_of_that_name(folder):
    with RunFile.write(folder / "new.db", info_of("run.db")) as run:
        run.add(Trial(task="too-late", repeat=1, verdict="pass"))
        log = (folder / "new.db-wal").read_bytes()
    (folder / "new.db").unlink()
    (folder / "new.db-wal").write_bytes(log)
    assert stored(statebox.regrade("run.db", "new.db").path) == stored("run.db")


ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
BAD_TOOLS = f'''
@tool
def misbehave(db: Database, how: str) -> str:
    """Write, and then do worse."""
    import time
    db.query("UPDATE orders SET address = 'nowhere'")
    while how == "spin":
        pass
    if how == "sleep":
        time.sleep(10**6)
    if how == "query":
        db.query("{ENDLESS}")
    return "x" * 100_000_000
'''
BAD_AGENT = """
ways = ["sleep", "spin", "query"]
def agent(turn):
    if ways:
        turn.call("misbehave", {"how": ways.pop()})
    return "It has shipped."
"""


def test_tools_that_never_return_are_errors_and_the_command_ends(tmp_path):
    suite, out = shop_with(tmp_path, tools=BAD_TOOLS, bot=BAD_AGENT), tmp_path / "run.db"
    line = ["--agent", suite / "bot.py", "--task", "too-late", "-n", 4, "--tool-seconds", 0.3, "--workers", 1]
    running = spawn("run", suite, *line, "--out", out)
    shown, _ = running.communicate(timeout=120)
    assert running.returncode == 3
    assert "misbehave did not return within 0.3 s" in shown
    assert sorted(trial.stop for trial in stored(out)) == ["time_limit"] * 3 + ["user_left"]


def test_a_result_of_100_mb_is_refused_and_rolled_back(tmp_path):
    suite = shop_with(tmp_path, tools=BAD_TOOLS)
    options = {"tasks": ["too-late"], "n": 1, "out": tmp_path / "run.db"}
    run = statebox.run(suite, agent=lambda turn: turn.call("misbehave", {"how": "flood"}), **options)
    (trial,) = stored(run.path)
    assert "over 1,000,000 characters" in trial.messages[-1].content
    assert trial.journal == []
    assert run.path.stat().st_size < 100_000


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks count processes in Linux's way")
def test_provider_faults_and_kills_lose_double_and_misgrade_no_trial():
    line = [sys.executable, "-m", "benchmarks.faults", "-n", "4", "--kills", "3", "--no-memory"]
    done = subprocess.run(line, cwd=SHOP.parent.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
