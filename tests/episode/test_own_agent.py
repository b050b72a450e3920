import asyncio
import dataclasses
import errno
import json
import pickle
import sys
import threading

import psutil
import pytest
from mcp import Client

import statebox
from statebox.episode.episode import Limits
from statebox.errors import InputError, TrialError
from tests.runs.support import command, info_of, stored, until
from tests.shop import SHOP

MOVE = {"order_id": "A-17", "address": "9 Elm Road"}


@pytest.fixture
def play(tmp_path):
    def play(agent=None, task="fix-address", **options):
        statebox.run(SHOP, agent=agent, tasks=[task], **{"n": 1, "out": tmp_path / "run.db", **options})
        return stored(tmp_path / "run.db")[0]

    return play


def asks_first(turn):
    turn.memory["turns"] = turn.memory.get("turns", 0) + 1
    if turn.memory["turns"] == 1:
        return "What is your new address?"
    assert turn.call("no_such_tool").is_error
    address = turn.messages[-1]["content"].removeprefix("new address: ")
    assert not turn.call("set_address", json.dumps({**MOVE, "address": address})).is_error
    return "Done."


async def all_at_once(turn):
    await asyncio.gather(turn.acall("no_such_tool"), turn.acall("set_address", MOVE))
    return "Done."


async def over_mcp(turn):
    async with Client(turn.mcp_url) as client:
        assert (await client.call_tool("no_such_tool")).is_error
        await client.call_tool("set_address", MOVE)
    return "Done."


@pytest.mark.parametrize(
    "agent",
    [
        asks_first,
        all_at_once,
        over_mcp,
        lambda turn: all_at_once(turn),
        lambda t: asyncio.run(all_at_once(t)),
    ],
)
def test_calls_go_through_the_episode_and_each_trial_starts_afresh(play, agent, tmp_path):
    play(agent, n=4)
    for trial in stored(tmp_path / "run.db"):
        assert (trial.verdict, trial.findings) == ("pass", ())
        assert [(call.name, call.changes) for call in trial.calls] == [
            ("no_such_tool", 0),
            ("set_address", 1),
        ]
        assert [change.call for change in trial.journal] == [2]
        assert trial.messages[-1].content == "Done."
        assert trial.usage["agent"].cost is None
    assert not info_of(tmp_path / "run.db").players["agent"].scripted


def test_a_turn_holds_nothing_private(play):
    handed = []

    def agent(turn):
        handed.extend([pickle.dumps(turn), repr(dataclasses.asdict(turn)).encode()])
        turn.tools[0].parameters.clear()

    play(agent, n=2, concurrency=1)
    assert handed[1].split(b"_key")[0] == handed[3].split(b"_key")[0]
    for text in handed:
        assert b"old flat" in text
        assert not any(secret in text for secret in (b"A-17", b"Elm", b"fix-address"))


def test_a_loop_that_swallows_exceptions_still_ends_at_the_step_limit(play):
    def agent(turn):
        try:
            while True:
                try:  # noqa: SIM105
                    turn.call("get_order", {"order_id": "A-17"})
                except Exception:
                    pass
        finally:
            turn.report_usage(cost=0.5)

    trial = play(agent, limits=Limits(max_steps=3))
    assert (trial.verdict, trial.stop, len(trial.calls)) == ("fail", "step_limit", 3)
    assert trial.usage["agent"].cost == 0.5


def test_an_agent_that_hangs_is_an_error_and_its_late_call_is_refused(play):
    released, heard = threading.Event(), []

    def agent(turn):
        released.wait()
        try:
            turn.call("set_address", MOVE)
        except BaseException as error:
            heard.append(type(error).__name__)

    trial = play(agent, limits=Limits(trial_seconds=0.2))
    released.set()
    assert (trial.verdict, trial.stop) == ("error", "time_limit")
    assert until(lambda: heard) == ["TrialOver"]


def refused(status, words="No."):
    error = RuntimeError(words)
    error.status_code = status
    return error


def wrapped(cause):
    error = RuntimeError("The graph failed.")
    error.__cause__ = cause
    return ExceptionGroup("in a task group", [error])


@pytest.mark.parametrize(
    ("error", "verdict", "stop"),
    [
        (KeyError("order"), "fail", "agent_crashed"),
        (SystemExit(0), "fail", "agent_crashed"),
        (StopIteration(), "fail", "agent_crashed"),
        (asyncio.CancelledError(), "fail", "agent_crashed"),
        (refused(400), "fail", "agent_crashed"),
        (refused(400, "context_length_exceeded"), "fail", "context_limit"),
        (refused(429), "error", "error"),
        (wrapped(refused(500)), "error", "error"),
        (wrapped(ConnectionResetError()), "error", "error"),
        (TrialError("The search index is down."), "error", "error"),
    ],
)
def test_a_crash_fails_even_with_the_work_done_and_an_outage_does_not(play, error, verdict, stop):
    def agent(turn):
        turn.call("set_address", MOVE)
        raise error

    trial = play(agent)
    assert (trial.verdict, trial.stop, len(trial.journal)) == (verdict, stop, 1)
    assert [finding.kind for finding in trial.findings] == (["unfinished"] if verdict == "fail" else [])


def test_a_crash_names_its_line_hides_keys_and_keeps_other_findings(play, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "not-a-real-key")

    def agent(turn):
        turn.call("set_address", {**MOVE, "address": "Elsewhere"})
        raise ValueError("bad header not-a-real-key")

    wrong, crash = play(agent).findings
    assert wrong.kind == "wrong_value"
    assert "ValueError: bad header *** (test_own_agent.py:" in crash.message


@pytest.mark.parametrize(
    ("reports", "cost"),
    [
        ([{"cost": 0.25}, {"cost": 0.5}], 0.75),
        ([{"cost": 0.25}, None], None),
        ([None, {"cost": 0.25}], None),
        ([{"cost": 0.25}, {"input_tokens": 5}], None),
        ([{"cost": 0}, {"input_tokens": 5, "model": "my-own-model"}], None),
    ],
)
def test_cost_is_known_only_if_every_turn_told_it(play, reports, cost, tmp_path):
    def agent(turn):
        if report := reports[turn.memory.get("turns", 0)]:
            turn.report_usage(**report)
        return asks_first(turn)

    assert play(agent).usage["agent"].cost == cost
    assert statebox.report(tmp_path / "run.db").cost == cost


async def blocks(turn):
    return turn.call("get_order")


def has_no_key(turn):
    raise refused(401)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"agent": "no_such_module:agent"}, "no module 'no_such_module'"),
        ({"agent": "json:dump_s"}, "Did you mean 'dumps'"),
        ({"agent": "json:dump"}, "one argument"),
        ({"agent": "nowhere/agent.py:agent"}, "agent.py"),
        ({"agent": blocks}, "acall"),
        ({"agent": has_no_key}, "refuses its key"),
        ({"agent": lambda turn: {"text": "Hi"}}, "not a dict"),
        ({"agent": lambda turn: turn.report_usage(-1)}, "0 or more"),
        ({"agent": asks_first, "workers": 2}, "module:name"),
        ({"agent_command": "no-such-program --fast"}, "no program 'no-such-program'"),
        ({"agent_command": "python 'open"}, "cannot be read"),
        ({"agent": "idle", "agent_command": "python"}, "not both"),
    ],
)
def test_what_the_author_must_mend_stops_the_run(play, options, says):
    with pytest.raises(InputError, match=says):
        play(**options)


def test_a_module_plays_in_workers_and_an_edited_one_cannot_resume(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    file = tmp_path / "support_bot.py"
    file.write_text(f"def reply(turn):\n    print('hello')\n    turn.call('set_address', {MOVE})\n")
    line = ["run", SHOP, "--task", "fix-address", "--agent", "support_bot:reply", "--workers", 2]
    outcome = command(capsys, *line, "-n", 3)
    assert (outcome.code, "hello" in outcome.out) == (0, False)
    assert [trial.verdict for trial in stored(tmp_path / "run.db")] == ["pass"] * 3
    file.write_text(file.read_text() + "    return 'Done.'\n")
    outcome = command(capsys, *line, "-n", 4)
    assert outcome.code == 2
    assert "agent parameter code" in outcome.err
    file.write_text("import no_such_library\n")
    assert "support_bot.py:1: ModuleNotFoundError" in command(capsys, "run", SHOP, "--agent", file).err


def program(code):
    return {"agent_command": [sys.executable, "-c", f"import json, sys; turn = json.load(sys.stdin)\n{code}"]}


@pytest.mark.parametrize(
    ("code", "verdict", "says"),
    [
        ("print('It has shipped.')", "pass", ""),
        ("print('log'); print(json.dumps({'reply': 'It has shipped.'}))", "pass", ""),
        ("print('It has shipped.'); sys.exit('no luck')", "fail", "code 1\n  no luck"),
        ("sys.exit(75)", "error", "outage"),
    ],
)
def test_a_command_speaks_by_its_output_and_exit_code(play, code, verdict, says, tmp_path):
    trial = play(task="too-late", **program(code))
    assert trial.verdict == verdict
    assert says in (trial.error or "".join(finding.message for finding in trial.findings))
    assert "json" not in info_of(tmp_path / "run.db").players["agent"].name


def test_a_command_keeps_its_memory_and_leaves_no_child_behind(play):
    code = """
import subprocess
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
reply = str(turn["memory"]["child"]) if turn["memory"] else "What is your order number?"
print(json.dumps({"reply": reply, "memory": {"child": child.pid}, "usage": [{"cost": 1}]}))
"""
    trial = play(**program(code))
    assert trial.usage["agent"].cost == 2
    child = int(trial.messages[-1].content)
    until(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE)


def test_an_edit_to_a_file_that_the_agent_imports_is_no_resume(play, tmp_path):
    (tmp_path / "mind").mkdir()
    (tmp_path / "mind" / "turns.py").write_text("from .words import REPLY")
    (tmp_path / "mind" / "words.py").write_text("REPLY = 'Done.'")
    (tmp_path / "bot.py").write_text("def agent(turn):\n    from mind import turns\n    return turns.REPLY")
    play(str(tmp_path / "bot.py"))
    (tmp_path / "unused.py").write_text("")
    play(str(tmp_path / "bot.py"))
    (tmp_path / "mind" / "words.py").write_text("REPLY = 'No.'")
    with pytest.raises(InputError, match="agent parameter code"):
        play(str(tmp_path / "bot.py"))


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "full"), OSError(errno.EMFILE, "many"), MemoryError()]
)
def test_a_machine_that_runs_out_is_no_failure_of_the_agent(play, error):
    def agent(turn):
        raise error

    assert play(agent).verdict == "error"


def test_a_command_that_is_killed_from_outside_is_an_error(play):
    assert play(agent_command=[sys.executable, "-c", "import os; os.kill(os.getpid(), 9)"]).verdict == "error"
