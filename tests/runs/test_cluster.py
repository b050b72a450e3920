"""A real Dask cluster of separate processes, on loopback and with no dashboard."""

import asyncio
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import Client

import statebox
from statebox.errors import InputError
from statebox.models.settings import Model
from statebox.runs.cluster import dispatch
from statebox.runs.cluster.outpost import statebox_open
from statebox.runs.cluster.parcel import Parcel
from statebox.runs.file import RunFile
from tests.models.server import ModelServer, calls
from tests.runs.support import ALONE, competent, is_opening, notes_suite, stored, task_of, until
from tests.shop import SHOP

KEY = "key-that-must-stay-out-of-logs"
TASKS = ("one", "two", "three")


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "scheduler.json"
        self.processes = []
        self._start("scheduler", "--port", "0")
        self.workers = [self.add_worker(), self.add_worker()]

    def add_worker(self):
        return self._start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", self.folder)

    def _start(self, role, *options):
        line = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--scheduler-file", self.file, *options]
        line += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (self.folder / "log").open("a") as log:
            self.processes.append(subprocess.Popen(line, cwd=self.folder, stdout=log, stderr=log))
        return self.processes[-1]

    def log(self):
        return (self.folder / "log").read_text()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        until(lambda: cluster.log().count("Registered to") == 2)
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


def verdicts(path):
    return sorted((t.task, t.repeat, t.verdict, t.findings) for t in stored(path))


def test_a_killed_worker_loses_no_trial_and_counts_none_twice(cluster, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MOCK_KEY", KEY)
    released, pids = threading.Event(), set()

    async def model(request):
        """Asks which process plays, then waits for the kill. It gets task two wrong."""
        if is_opening(request):
            return calls(("whoami", {}))
        if len(request["messages"]) > 4:
            return "Done."
        pids.add(int(request["messages"][-1]["content"]))
        while len(pids) > 1 and not released.is_set():
            await asyncio.sleep(0.01)
        await asyncio.sleep(0 if released.is_set() else 1)
        return calls(("write_note", {"text": task_of(request).replace("two", "2")}))

    with ModelServer(model, key=KEY) as server, ThreadPoolExecutor() as pool:
        settings = {"name": "mock", "base_url": server.url, "api_key_env": "MOCK_KEY"}
        options = {
            "suite": notes_suite(tmp_path, TASKS),
            "model": settings,
            **ALONE,
            "n": 40,
            "concurrency": 4,
        }
        running = pool.submit(
            statebox.run, **options, out=tmp_path / "many.db", scheduler=cluster.file, progress=True
        )
        try:
            until(lambda: len(pids) == 2 or running.done())
            victim = cluster.workers.pop()
            (orphan,) = (child for child in psutil.Process(victim.pid).children() if child.pid in pids)
            victim.kill()
        finally:
            released.set()
        assert running.result().complete
        statebox.run(**options, out=tmp_path / "one.db", workers=1)
    assert re.search(r"starts its [1-4] trials again", capsys.readouterr().err)
    assert verdicts(tmp_path / "many.db") == verdicts(tmp_path / "one.db")
    assert {verdict for _, _, verdict, _ in verdicts(tmp_path / "many.db")} == {"pass", "fail"}
    with RunFile.read(tmp_path / "many.db") as run:
        assert not list(run.superseded())
    until(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)
    assert KEY not in cluster.log()


def test_the_cap_stops_a_run_that_then_resumes_and_a_wrong_key_ends_one(cluster, tmp_path):
    suite = notes_suite(tmp_path, TASKS)
    with ModelServer(competent, key=KEY) as server:
        priced = server.model(price=statebox.Price(5000, 0))  # A dollar a trial.
        options = {**ALONE, "n": 4, "out": tmp_path / "run.db"}
        stopped = statebox.run(suite, model=priced, max_cost=3, scheduler=cluster.file, **options).stopped
        assert "spending cap" in stopped
        assert len(stored(tmp_path / "run.db")) == 3
        with pytest.raises(InputError, match="401"):
            statebox.run(suite, model=server.model(api_key=KEY + "-old"), scheduler=cluster.file, **options)
        assert statebox.run(suite, model=priced, workers=1, **options).complete
    assert KEY not in cluster.log()


def test_the_suite_the_agent_and_named_variables_travel_and_hidden_files_do_not(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setenv("SENT", KEY)
    monkeypatch.setenv("KEPT", "here")
    suite = notes_suite(tmp_path, TASKS)
    (suite / ".env").write_text("KEY=1")
    (suite / "bot.py").write_text(
        "import os\n"
        "def agent(turn):\n"
        "    folder = os.path.dirname(__file__)\n"
        '    return f\'{os.listdir(folder)} {folder} {len(os.environ["SENT"])} {os.getenv("KEPT")}\'\n'
    )
    options = {
        "scheduler": cluster.file,
        "send_env": ["SENT"],
        "stop_early": True,
        "out": tmp_path / "run.db",
    }
    assert statebox.run(suite, agent=str(suite / "bot.py"), **options).complete
    said = [trial.messages[-1].content for trial in stored(tmp_path / "run.db")]
    assert len(said) == len(TASKS)
    assert said[0].endswith(f" {len(KEY)} None")
    assert "world.yaml" in said[0]
    assert ".env" not in said[0]
    assert str(suite) not in said[0]
    assert KEY not in cluster.log()


def test_an_agent_s_packages_travel_and_the_scheduler_does_not_think_itself_idle(cluster, tmp_path):
    (tmp_path / "voice").mkdir()
    (tmp_path / "voice" / "speech.py").write_text("REPLY = 'Sent along.'")
    (tmp_path / "bot.py").write_text("from voice.speech import REPLY\nagent = lambda turn: REPLY")
    options = {"n": 1, "out": tmp_path / "run.db", "scheduler": cluster.file}
    with Client(scheduler_file=str(cluster.file)) as client:

        def activity():
            """What Dask's idle time-out watches."""
            return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.transition_counter)

        before = activity()
        statebox.run(notes_suite(tmp_path), agent=str(tmp_path / "bot.py"), **options)
        assert activity() > before
    assert stored(tmp_path / "run.db")[0].messages[-1].content == "Sent along."


def test_a_failed_call_logs_no_key(cluster):
    parcel = Parcel(Model("mock", api_key=KEY), {"SENT": KEY}, b"", frozenset())
    with Client(scheduler_file=str(cluster.file)) as client, pytest.raises(TypeError):
        client.run(statebox_open, parcel)
    until(lambda: "Run Failed" in cluster.log())
    assert KEY not in cluster.log()


def test_a_suite_that_no_worker_can_load_is_named(cluster, tmp_path):
    suite = notes_suite(tmp_path)
    (suite / "policy.md").rename(tmp_path / "policy.md")
    (suite / "world.yaml").write_text("database: schema.sql\ntools: tools.py\npolicy: ../policy.md\n")
    with pytest.raises(InputError, match=r"No worker can play this run.*policy\.md.*--shared-files"):
        statebox.run(suite, agent="reference", n=1, out=tmp_path / "run.db", scheduler=cluster.file)
    options = {"scheduler": cluster.file, "shared_files": True}
    assert statebox.run(suite, agent="reference", n=1, out=tmp_path / "run.db", **options).complete


def test_bad_options_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        for options, says in [
            ({"scheduler": address}, "Cannot reach a Dask scheduler"),
            ({"scheduler": tmp_path / "none.json"}, "missing or holds no address"),
            ({"scheduler": SHOP / "policy.md"}, "missing or holds no address"),
            ({"scheduler": address.replace("//", f"//me:{KEY}@")}, f"^(?!.*{KEY})Cannot reach"),
            ({"scheduler": " "}, "is empty"),
            ({"scheduler": address, "workers": 2}, "one machine"),
            ({"scheduler": address, "send_env": [f"NAME={KEY}"]}, "one of them is not"),
            ({"scheduler": address, "agent": lambda turn: ""}, "module:name"),
            ({"shared_files": True}, "Add --scheduler"),
        ]:
            with pytest.raises(InputError, match=says):
                statebox.run(SHOP, **{"agent": "idle", "out": tmp_path / "run.db", **options})
