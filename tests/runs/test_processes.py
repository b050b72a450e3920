"""Real processes: kills, interrupts, workers, a frozen interpreter and memory."""

import asyncio
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

import statebox
from statebox import InputError
from statebox.runs.file import RunFile
from statebox.runs.growth import wanted_processes
from tests.models.server import ModelServer, calls
from tests.runs.support import (
    ALONE,
    alone,
    command,
    competent,
    is_opening,
    notes_suite,
    python,
    spawn,
    stored,
    until,
)
from tests.shop import SHOP, shop_with


class Turnstile:
    """Lets a number of trials through and keeps the rest waiting for their first answer."""

    def __init__(self, allowed):
        self.allowed, self.held = allowed, 0

    async def __call__(self, request):
        if is_opening(request):
            self.held += self.allowed == 0
            while self.allowed == 0:
                await asyncio.sleep(0.01)
            self.allowed -= 1
        return competent(request)


def count(path):
    with suppress(InputError), RunFile.read(path) as run:
        return sum(1 for _ in run.summaries())
    return 0


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_interrupt_then_crash_then_resume_repeats_no_finished_trial(tmp_path, capsys):
    out, gate = tmp_path / "run.db", Turnstile(6)
    with ModelServer(gate) as server:
        line = ["run", notes_suite(tmp_path), *alone(server), "-n", 10, "--concurrency", 1, "--out", out]
        first = spawn(*line, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        until(lambda: gate.held)
        assert count(out) == 6  # It can be read while it runs.
        rival = command(capsys, *line)
        assert rival.code == 2
        assert "Another statebox command" in rival.err

        first.send_signal(signal.SIGINT)
        _, said = first.communicate()
        assert first.returncode == 130
        assert "Repeat the command" in said
        assert "Traceback" not in said
        finished = stored(out)
        assert [trial.verdict for trial in finished] == ["pass"] * 6

        second = spawn(*line)
        until(lambda: gate.held == 2)
        second.kill()
        second.communicate()

        server.script, server.requests = competent, []
        assert command(capsys, *line).code == 0
    assert len(server.requests) == 2 * 4
    assert [trial.repeat for trial in stored(out)] == list(range(1, 11))
    assert stored(out)[:6] == finished
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes", "run.db"]


def test_a_kill_amid_writes_loses_no_stored_trial_and_leaves_no_worker(tmp_path):
    out = tmp_path / "run.db"
    running = spawn("run", SHOP, "--agent", "sloppy", "-n", 100, "--workers", 2, "--out", out)
    until(lambda: count(out) > 20)
    family = psutil.Process(running.pid).children(recursive=True)
    workers = [each for each in family if "statebox.runs.worker" in " ".join(each.cmdline())]
    running.kill()
    running.communicate()
    assert len(workers) == 1
    until(lambda: all(map(is_gone, family)))
    kept = stored(out)
    assert statebox.run(SHOP, agent="sloppy", n=100, out=out).complete
    after = {(trial.task, trial.repeat): trial for trial in stored(out)}
    assert len(after) == 400
    assert all(after[trial.task, trial.repeat] == trial for trial in kept)


class Census:
    """An agent that first asks which process it is in. Trials are slow until a worker has played one."""

    def __init__(self):
        self.pids, self.live, self.most_live = set(), 0, 0
        self.hold_workers = False

    async def __call__(self, request):
        results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        if not results:
            self.live += 1
            self.most_live = max(self.most_live, self.live)
            return calls(("whoami", {}))
        if len(results) == 1:
            self.pids.add(pid := int(results[0]))
            await asyncio.sleep(1.5 if len(self.pids) < 2 else 0)
            if self.hold_workers and pid != psutil.Process().pid:
                await asyncio.Event().wait()
            return calls(("write_note", {"text": "one"}))
        self.live -= 1
        return "Done."


def test_workers_share_one_concurrency_limit_and_need_no_main_guard(tmp_path):
    script = """
import sys, statebox
print("script body")
options = dict(user_model="scripted", judge_model="none", n=100, concurrency=4, workers=2)
print(statebox.run("notes", model="mock", base_url=sys.argv[1], **options).complete)
"""
    notes_suite(tmp_path)
    with ModelServer(census := Census()) as server:
        result = python(script, server.url, cwd=tmp_path)
    assert (result.stdout + result.stderr).count("script body") == 1
    assert result.stdout.endswith("True\n")
    assert (len(census.pids), census.most_live, len(server.requests)) == (2, 4, 300)
    assert {trial.verdict for trial in stored(tmp_path / "run.db")} == {"pass"}


def test_a_worker_joins_midway_and_its_loss_loses_no_trial(tmp_path, monkeypatch):
    monkeypatch.setattr("statebox.runs.growth.wanted_processes", lambda *_: 2)  # As on a busy machine.
    census, out = Census(), tmp_path / "run.db"
    census.hold_workers = True
    with ModelServer(census) as server, ThreadPoolExecutor() as pool:
        options = {"model": server.model(), "n": 100, "concurrency": 4, "out": out, **ALONE}
        running = pool.submit(statebox.run, notes_suite(tmp_path), **options)
        (worker,) = until(lambda: census.pids - {psutil.Process().pid})
        psutil.Process(worker).kill()
        assert running.result().complete
    assert [trial.verdict for trial in stored(out)] == ["pass"] * 100


@pytest.mark.parametrize(
    ("processes", "busy", "seconds_left", "load_seconds", "wanted"),
    [(1, 0.95, 60, 1, 2), (4, 0.95, 60, 1, 6), (1, 0.3, 600, 1, 1), (1, 0.95, 2, 0, 1), (1, 0.95, 60, 30, 1)],
)
def test_workers_start_only_when_busy_with_enough_left(processes, busy, seconds_left, load_seconds, wanted):
    assert wanted_processes(processes, 6, busy, seconds_left, load_seconds) == wanted


def test_a_tool_that_freezes_python_ends_the_command_and_is_named(tmp_path):
    tools = "import re\n@tool\ndef search(db: Database) -> None:\n    re.match('(a+)+$', 'a' * 60 + '!')"
    suite, out = shop_with(tmp_path, tools=tools), tmp_path / "run.db"
    with ModelServer(["It is too late.", calls(("search", {}))]) as server:
        line = ["--task", "too-late", "--concurrency", 1, "--tool-seconds", 0.1, "--out", out]
        running = spawn("run", suite, *alone(server), *line)
        _, said = running.communicate(timeout=120)
    assert running.returncode == -signal.SIGKILL
    assert "froze Python" in said
    assert re.search(r'tools.py", line \d+ in search', said)
    assert len(stored(out)) == 1


def test_a_suspended_process_is_not_taken_for_a_frozen_one(tmp_path):
    script = """
import os, subprocess, time
from statebox.runs.sentinel import ended_if_frozen
with ended_if_frozen(0):
    subprocess.run(f"kill -STOP {os.getpid()}; sleep 6; kill -CONT {os.getpid()}", shell=True)
    time.sleep(7)
"""
    assert python(script, cwd=tmp_path).returncode == 0


def test_memory_does_not_grow_with_the_number_of_trials(tmp_path):
    script = """
import psutil, resource, sys, statebox
for n in (200, 2000):
    statebox.run("notes", agent="reference", n=n, workers=1)
    statebox.report("run.db")
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (2**20 if psutil.MACOS else 2**10))
"""
    task = notes_suite(tmp_path) / "tasks" / "one.yaml"
    task.write_text(task.read_text() + "  - read_manual: {}\n")
    result = python(script, cwd=tmp_path)
    few, many = map(int, result.stdout.split())
    assert (tmp_path / "run.db").stat().st_size > 32_000_000
    (tmp_path / "run.db").unlink()
    assert many - few < 20
