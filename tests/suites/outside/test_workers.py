import asyncio
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from statebox.errors import InputError, TrialError
from statebox.suites.outside.environment import environment
from statebox.suites.outside.workers import Workers

HERE = str(Path(__file__).parent)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STATEBOX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield environment("bare", [])


@pytest.fixture
async def workers(python):
    workers = Workers(python, "host:Host", variables={"PYTHONPATH": HERE}, stall_seconds=0.5)
    yield workers
    await workers.close()


def until(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def gone(pid_file):
    def ended(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return until(lambda: all(ended(int(pid)) for pid in pid_file.read_text().split()))


async def test_trials_share_a_worker_but_no_state_whatever_tools_print(workers):
    sessions = await asyncio.gather(*(workers.open(start) for start in range(50)))
    assert await asyncio.gather(*(session.act("add", 5) for session in sessions)) == list(range(5, 55))


async def test_a_worker_gets_neither_our_keys_nor_our_dependencies(workers, monkeypatch):
    monkeypatch.setenv("ANY_NAME_AT_ALL", "secret")
    monkeypatch.setenv("SHOP_URL", "wanted")
    monkeypatch.setenv("STATEBOX_PASS_ENV", "OTHER, SHOP_URL")
    variables = await workers.ask("variables")
    assert "secret" not in variables.values()
    assert variables["SHOP_URL"] == "wanted"
    assert not await workers.ask("can_import", "msgspec")


async def test_errors_keep_their_audience(workers):
    with pytest.raises(InputError, match="mend this"):
        await workers.ask("refuse")
    with pytest.raises(TrialError, match="ZeroDivisionError"):
        await workers.ask("crash")


async def test_a_hung_tool_holds_up_no_other_trial_and_dies_with_its_child(workers, tmp_path):
    stuck, waiting, idle = [await workers.open(0) for _ in range(3)]
    for session in (stuck, waiting, idle):
        await session.act("add", 1)
    hanging = asyncio.create_task(stuck.act("hang", str(tmp_path / "pids")))
    await asyncio.sleep(0)
    assert await waiting.act("add", 2) == 3
    assert until((tmp_path / "pids").exists)
    hanging.cancel()
    await asyncio.wait([hanging])
    assert gone(tmp_path / "pids")
    assert await idle.act("add", 4) == 5
    assert await stuck.act("add", 0) == 1


async def test_only_a_tool_may_keep_a_worker_silent(workers, monkeypatch):
    workers.stall_seconds = 60
    session = await workers.open(1)
    with monkeypatch.context() as patch:
        patch.setattr("statebox.suites.outside.process.ANSWER_SECONDS", 0.1)
        await session.act("nap", 0.5)
        with pytest.raises(TrialError, match=r"no answer in 0\.1 s"):
            await workers.ask("sleep")
    assert await session.act("add", 1) == 2


async def test_a_crash_errs_its_own_trial_and_those_that_cannot_be_played_again(workers):
    culprit, other, random = [await workers.open(10) for _ in range(3)]
    await random.act("draw")
    crash, total = await asyncio.gather(culprit.act("die"), other.act("add", 1), return_exceptions=True)
    assert isinstance(crash, TrialError)
    assert "code 7" in str(crash) and "last words" in str(crash)
    assert total == 11
    with pytest.raises(TrialError, match="answered otherwise"):
        await random.act("add", 1)


def test_a_hung_worker_and_its_child_die_when_we_are_killed(python, tmp_path):
    script = f"""
import asyncio
from statebox.suites.outside.workers import Workers
async def main():
    session = await Workers({str(python)!r}, "host:Host", variables={{"PYTHONPATH": {HERE!r}}}).open(0)
    await session.act("hang", {str(tmp_path / "pids")!r})
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        started = until((tmp_path / "pids").exists)
        parent.kill()
    assert started and gone(tmp_path / "pids")
