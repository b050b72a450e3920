"""Tools in an MCP server: isolation, results, hangs and bad input."""

import asyncio
import json
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import statebox
from statebox.episode.agents import ScriptedAgent
from statebox.episode.episode import Episode, Limits
from statebox.episode.play import play, play_steps
from statebox.errors import InputError
from statebox.suites.load import load_suite
from statebox.tasks.task import Call
from tests.postgres_server import PASSWORD
from tests.suites.native.stacks import loaded, outcomes, reference, replayed, suite_of

NOTES = """
CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT UNIQUE, at TEXT);
INSERT INTO notes VALUES (1, 'seed', 'noon');
"""
PROBE = [sys.executable, "-S", str(Path(__file__).with_name("probe_server.py"))]


def served(folder, task="expect: []", database="notes.sql", **server):
    tools = {"command": PROBE} | server
    return suite_of(folder, task, {"notes.sql": NOTES}, database=database, tools=tools)


def results(trial):
    return [message.content for message in trial.messages if message.role == "tool"]


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize("stack", ["python", "postgres", "fresh servers", "reused servers"])
async def test_twenty_trials_at_once_each_see_the_seed_and_their_own_marker(stack, tmp_path, request):
    if "servers" in stack:
        root = served(tmp_path, stateless="reused" in stack, processes=3 if "reused" in stack else 20)
    else:
        database = request.getfixturevalue("postgres").create(NOTES) if stack == "postgres" else "notes.sql"
        root = suite_of(tmp_path, files={"notes.sql": NOTES}, database=database)

    async def seen(number):
        sandbox = await suite.open(suite.tasks["t"])
        await sandbox.call(
            "sql", {"statement": f"INSERT INTO notes VALUES (2, 'mark {number}', NULL)"}, 1, False
        )
        if "reused" not in stack:
            await all_have_written.wait()
        listed = await sandbox.call("sql", {"statement": "SELECT body FROM notes ORDER BY id"}, 2, False)
        await sandbox.close()
        return listed.text.split('"')

    all_have_written = asyncio.Barrier(20)
    async with loaded(root) as suite:
        for number, words in enumerate(await asyncio.gather(*map(seen, range(20)))):
            assert [word for word in words if word.startswith(("seed", "mark"))] == ["seed", f"mark {number}"]


@pytest.mark.parametrize(("stateless", "processes", "calls"), [(False, 3, [1, 1, 1]), (True, 1, [1, 2, 3])])
def test_a_server_is_reused_only_if_it_is_declared_stateless(tmp_path, stateless, processes, calls):
    root = served(tmp_path, stateless=stateless, processes=1)
    told = [json.loads(results(trial)[0]) for trial in replayed(root, *[[("about", {})]] * 3)]
    assert [about["calls"] for about in told] == calls
    assert len({about["pid"] for about in told}) == processes
    assert all(is_gone(about["pid"]) and not Path(about["env"]["DATABASE_URL"]).exists() for about in told)


def test_a_server_starts_on_the_tasks_rows_and_sees_only_its_own_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("REAL_DATABASE", "production")
    monkeypatch.setenv("SHARED", "yes")
    env = {"DATABASE_URL": "${DB}", "ALCHEMY": "sqlite:///${DB}", "PASSED": "${SHARED}"}
    root = served(tmp_path, "given: {notes: [{body: given}]}\nexpect: []", database_variable="DB", env=env)
    about = json.loads(results(replayed(root, [("about", {})])[0])[0])
    assert about["cached"] == 2
    assert (about["env"]["ALCHEMY"], about["env"]["PASSED"]) == (f"sqlite:///{about['env']['DB']}", "yes")
    assert "REAL_DATABASE" not in about["env"]


async def test_a_tool_that_the_task_does_not_list_is_out_of_reach(tmp_path):
    delete = {"statement": "DELETE FROM notes"}
    async with loaded(served(tmp_path, "tools: [about]\nexpect: []")) as suite:
        task = suite.tasks["t"]
        trial = await play_steps(
            suite, task, [Call("sql", delete), Call("about", {"_tool": "sql", **delete})]
        )
    assert [tool.name for tool in task.tools] == ["about"]
    assert (trial.verdict, trial.journal) == ("pass", [])
    assert "unknown tool" in results(trial)[0] and "takes no '_tool'" in results(trial)[1]


def test_each_shape_of_result_reaches_the_model(tmp_path):
    words, data = {"content": [{"type": "text", "text": "Words"}]}, {"structuredContent": {"n": "é"}}
    image = {"type": "image", "data": "", "mimeType": "image/png"}
    shapes = [
        words | {"isError": True},
        words | data,
        {"content": []} | data,
        {"content": [image]},
        {"content": 5},
    ]
    (trial,) = replayed(served(tmp_path), [*(("answer", {"result": shape}) for shape in shapes), "SELEC"])
    assert results(trial)[:4] == ["Error: Words", "Words", '{"n": "é"}', "[image]"]
    assert "syntax error" in results(trial)[5]
    assert [call.status for call in trial.calls] == ["error", "ok", "ok", "ok", "crash", "crash"]
    assert [message.is_error for message in trial.messages if message.role == "tool"][:2] == [True, False]


def test_half_a_character_or_too_long_a_result_is_told_and_hangs_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("statebox.tasks.servers.process.MAX_MESSAGE_BYTES", 2 * 2**20)
    sizes = [(0xD83D, 1), (ord("x"), 1_000_001), (ord("x"), 3 * 2**20)]
    half, long, huge = replayed(served(tmp_path), *([("repeat", {"code": c, "times": n})] for c, n in sizes))
    assert results(half) == ["?"]
    assert results(long)[0].endswith("x [The rest is cut off. Ask for less.]")
    assert "a message of over 2 MB" in huge.error


@pytest.mark.parametrize(
    ("then", "database", "told"),
    [
        ("hang", "sqlite", "did not return"),
        ("hang", "postgres", "did not return"),
        ("exit", "sqlite", "exited with code 7"),
        ("return", "sqlite", None),
    ],
)
async def test_a_server_goes_with_its_children(tmp_path, request, then, database, told):
    server = request.getfixturevalue("postgres") if database == "postgres" else None
    note = tmp_path / "note.json"
    async with loaded(served(tmp_path, database=server.create(NOTES) if server else "notes.sql")) as suite:
        task = suite.tasks["t"]
        episode = Episode(suite, task, limits=Limits(tool_seconds=3 if then == "hang" else 60))
        trial = await play(episode, ScriptedAgent([Call("spawn", {"note": str(note), "then": then})]))
        assert told in trial.error if told else trial.verdict == "pass"
        left = json.loads(note.read_text())
        psutil.wait_procs([psutil.Process(pid) for pid in left["pids"] if not is_gone(pid)], timeout=2)
        assert all(map(is_gone, left["pids"]))
        if then == "hang":
            name = left["address"]
            assert not (name.rpartition("/")[2] in server.clones() if server else Path(name).exists())
        after = await play_steps(suite, task, [Call("about")])
    assert after.verdict == "pass"
    assert PASSWORD not in repr(after)


def test_writes_that_fire_no_trigger_or_change_the_schema_cannot_pass(tmp_path):
    replace = "REPLACE INTO notes (id, body) VALUES (5, 'seed')"
    trials = replayed(served(tmp_path), [("blot", {"row": 1})], [replace], ["CREATE TABLE more (x)"])
    assert outcomes(trials) == ["extra", "extra", "error"]
    assert trials[0].journal[0].after["at"] == "#oon"
    assert {change.key for change in trials[1].journal} == {(1,), (5,)}
    assert "made, altered or dropped a table" in trials[2].error


def test_the_real_time_that_a_server_writes_counts_as_the_worlds(tmp_path):
    stamp = "UPDATE notes SET at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now')"
    root = served(tmp_path, reference(stamp))
    trials = replayed(root, [stamp, stamp], ["UPDATE notes SET at = '2020-01-01 00:00:00'"])
    assert outcomes(trials) == ["pass", "wrong_value"]
    assert [change.after["at"] for change in trials[0].journal] == ["2026-03-02 09:00:00+00:00"]


def test_a_key_that_the_reference_supplies_is_not_renamed(tmp_path):
    insert = "INSERT INTO notes (id, body) VALUES ({}, 'new')"
    root = served(tmp_path, reference(insert.format(40)), processes=1)
    assert [trial.verdict for trial in replayed(root, [insert.format(40)], [insert.format(41)])] == [
        "pass",
        "fail",
    ]


def test_a_task_is_recorded_through_a_server(tmp_path):
    steps = [{"sql": {"statement": "UPDATE notes SET body = 'new'"}}]
    assert "body: new" in statebox.record(served(tmp_path, processes=1), "edit", steps, like="t").read_text()


@pytest.mark.parametrize(
    ("server", "told"),
    [
        ({"command": "nod server.js"}, "the program nod was not found"),
        ({"command": "python 'x"}, "a quote in `command` is not closed"),
        ({"statless": True}, "Did you mean 'stateless'?"),
        ({"processes": 0}, "a whole number from 1"),
        ({"env": {"KEY": "${NO_SUCH_KEY}"}}, "NO_SUCH_KEY is not set"),
        ({"env": {"MUTE": "1"}, "start_seconds": 1}, "did not answer within 1 seconds"),
        ({"command": [sys.executable, "-c", "import absent"]}, "No module named 'absent'"),
    ],
)
def test_a_server_that_cannot_be_used_is_named_at_load(tmp_path, server, told):
    with pytest.raises(InputError, match=r"world\.yaml:1: ") as refusal:
        load_suite(served(tmp_path, **server))
    assert told in str(refusal.value)


def test_a_failing_servers_output_shows_no_secret(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "sk-1234")
    with pytest.raises(InputError, match=r"cannot reach postgresql://postgres:\*\*\*@.* with \*\*\*"):
        load_suite(served(tmp_path, database=postgres.create(NOTES), env={"BROKEN": "${TOKEN}"}))
    assert postgres.clones() == []


def test_a_missing_extra_names_the_command_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(InputError, match=r"the `mcp` extra\. Run: .*pip install"):
        load_suite(served(tmp_path))
