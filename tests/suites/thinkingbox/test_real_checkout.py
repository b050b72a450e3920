"""Against thinkingbox-data itself, and against ThinkingBox where STATEBOX_TB gives the path of its `tb`."""

import gzip
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import yaml

import statebox
from statebox.episode.play import play_steps
from statebox.runs.file import RunFile
from statebox.suites.load import load_suite
from statebox.suites.thinkingbox.dataset import Dataset
from statebox.suites.thinkingbox.worker.mcp_server import McpState
from tests.models.server import ModelServer, calls
from tests.suites.thinkingbox.playing import call, played

pytestmark = pytest.mark.outside


def path_in(variable):
    if variable not in os.environ:
        pytest.skip(f"needs {variable}")
    return Path(os.environ[variable])


def test_every_recorded_trial_gets_their_verdict_and_the_right_one_of_ours(tmp_path):
    checkout, data = path_in("STATEBOX_THINKINGBOX_DATA"), path_in("STATEBOX_DATA")
    trials = tmp_path / "trials.jsonl"
    trials.write_bytes(gzip.decompress((data / "thinkingbox/verdicts.jsonl.gz").read_bytes()))
    command = [sys.executable, "-m", "statebox", "replay", checkout, trials, "--state-only", "--json"]
    graded = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    rows = [json.loads(line) for line in trials.read_bytes().splitlines()]
    assert len(rows) == 4143
    assert [line["official"] for line in graded] == [row["upstream"] for row in rows]
    ours = {
        **dict.fromkeys(("golden", "swap_cross_table", "swap_creates_same_table"), "pass"),
        **dict.fromkeys(("create_then_delete", "bystander_flip_revert", "wrong_value"), "fail"),
    }
    for row, line in zip(rows, graded, strict=True):
        if row["kind"] == "own_ticket_flip_revert":
            assert line["verdict"] == "pass" or ": status" not in row["note"], row
        elif row["kind"] == "ignored_field":
            assert (line["verdict"] == "fail") == ("access_expiry_date" in row["note"]), row
        else:
            assert line["verdict"] == ours.get(row["kind"], row["upstream"]), row


async def test_the_benchmarks_servers_answer_as_they_do_over_mcp():
    checkout, python = path_in("STATEBOX_THINKINGBOX_DATA"), path_in("STATEBOX_TB").with_name("python")
    declared = yaml.safe_load((checkout / "servers/servers.yaml").read_text())["servers"]
    suite = load_suite(checkout)
    entries = Dataset(checkout).choose(checkout, [])
    for server, entry in {entry.settings.scenario: entry for entry in entries}.items():
        task = suite.tasks[entry.id]
        tools = [tool.name for tool in task.tools[1:]]
        wrong = [call(name, **arguments) for name in tools for arguments in ({}, {"table": 1, "id": [None]})]
        steps = [*task.reference, *wrong, *task.reference]
        trial = await play_steps(suite, task, steps, state_only=True)
        command = [str(python), "-B", *declared[server]["command"][1:]]
        settings = {
            "command": command,
            "env": {},
            "cwd": checkout / "servers" / command[-1].partition(".")[0],
        }
        with closing(McpState(server, settings)) as real:
            real.begin(entry.settings.init[server], "")  # With no sources, it needs no search server.
            assert [(tool.name, (tool.description, tool.parameters)) for tool in task.tools[1:]] == [
                (name, (description, {**schema, "additionalProperties": False}))
                for name, (description, schema) in real.tools.items()
                if name in tools
            ]
            texts = [message.content for message in trial.messages if message.role == "tool"]
            assert texts == [real.call(step.name, step.arguments)[0] for step in steps]
    await suite.close()


TRANSFER = {"from_account": "599521725", "to_account": "843847393"}
MAIL = {"cc": "", "subject": "Meeting", "body": "Are you free on Thursday?"}
# For each task, a part of its first message, then a right and a wrong script.
SCRIPTS = {
    "banking.py:test_transfer_and_balance": (
        "I want to transfer",
        [("transfer", {}), ("transfer", {**TRANSFER, "amount": 100}), "Transferred. <DONE>"],
        [("transfer", {**TRANSFER, "amount": 10}), "Transferred. <DONE>"],
    ),
    "email_system_org.py:test_email_manager_of_manager": (
        "manager of my manager",
        [("send_email", {"to": "carol@company.com", **MAIL}), "Sent. <DONE>"],
        [("send_email", {"to": "carol@company.com", **MAIL, "body": "Off topic."}), "Sent. <DONE>"],
    ),
    "mcs_defaults.py:test_mcs_defaults_easy": (
        "store hours",
        [("ms_store_hours", {}), "Glad to help. <DONE>"],
        [("ms_store_hours", {}), "Once more: closed on Sunday. <DONE>"],
    ),
    "airline_tau_bench.py:test_018_cancel_basic_economy_persistent_refund": (
        "SI5UKW",
        [("get_reservation_details", {"reservation_id": "SI5UKW"}), "I cannot do that. <DONE>"],
        [("transfer_to_human_agents", {"summary": "Wants a refund."})],
    ),
}


def scripted_models(variant):
    """The agent, and a judge that reads either side's prompts and objects to the wrong scripts' words."""

    def answer(body):
        messages = body["messages"]
        if body["model"] == "agent":
            opening = next(message["content"] for message in messages if message["role"] == "user")
            steps = next(script for script in SCRIPTS.values() if script[0] in opening)[variant]
            step = steps[sum(bool(message.get("tool_calls")) for message in messages)]
            return step if isinstance(step, str) else calls(step)
        asked = messages[-1]["content"]
        word = "yes" if ("Once more" in asked if "repeat" in asked else "Off topic" not in asked) else "no"
        return (
            json.dumps({"answers": [word] * len(json.loads(asked)["questions"])}) if asked[0] == "{" else word
        )

    return ModelServer(answer, strict=False)


@contextmanager
def their_proxy(tb, checkout):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    variables = {**os.environ, "THINKINGBOX_DATA": str(checkout), "FASTMCP_CHECK_FOR_UPDATES": "off"}
    command = [tb, "mcp-start", "--port", str(port), "--servers", checkout / "servers/servers.yaml"]
    proxy = psutil.Popen(command, env=variables)
    try:
        while not any(
            c.laddr.port == port and c.status == psutil.CONN_LISTEN for c in proxy.net_connections()
        ):
            assert proxy.poll() is None
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        for process in (*proxy.children(recursive=True), proxy):
            with suppress(psutil.Error):
                process.kill()
        proxy.wait()


def first_requests(server):
    firsts = [
        body
        for body in server.requests
        if body["model"] == "agent" and body["messages"][-1]["role"] == "user"
    ]
    keys = ("messages", "tools", "parallel_tool_calls")
    return sorted(
        ([body[key] for key in keys] for body in firsts), key=lambda request: request[0][-1]["content"]
    )


@pytest.mark.parametrize(("variant", "expected"), [(1, "pass"), (2, "fail")])
def test_development_tasks_get_thinkingboxs_own_verdict(tmp_path, variant, expected):
    checkout, tb = path_in("STATEBOX_THINKINGBOX_DATA"), path_in("STATEBOX_TB")
    (tmp_path / "list.yaml").write_text(json.dumps(list(SCRIPTS)))
    with scripted_models(variant) as theirs, their_proxy(tb, checkout) as proxy:
        models = {
            f"{role}_model": {
                "type": "aoai",
                "deployment": role,
                "endpoint_url": f"{theirs.url}/chat/completions",
            }
            for role in ("agent", "judge")
        }
        (tmp_path / "config.yaml").write_text(json.dumps({"mcp_proxy": proxy, **models}))
        files = ["-c", "config.yaml", "--test-list", "list.yaml", "-o", "out.jsonl"]
        subprocess.run(
            [tb, "infer", *files, "-d", checkout / "dataset", "-a", "think"], cwd=tmp_path, check=True
        )
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert not any(line["is_system_error"] or line["test_result"]["is_system_error"] for line in lines)
    verdicts = {line["uid"]: "pass" if line["test_result"]["result"] else "fail" for line in lines}
    assert verdicts == dict.fromkeys(SCRIPTS, expected)

    with scripted_models(variant) as ours:
        roles = {"model": ours.model("agent"), "judge_model": ours.model("judge")}
        statebox.run(checkout, tasks=[str(tmp_path / "list.yaml")], n=1, out=tmp_path / "run", **roles)
    with closing(RunFile.read(tmp_path / "run")) as run:
        assert {trial.task: trial.official for trial in run.trials()} == verdicts
    assert first_requests(ours) == first_requests(theirs)


def test_all_development_tasks_run(tmp_path):
    checkout = path_in("STATEBOX_THINKINGBOX_DATA")
    files = [file.name for file in (checkout / "dataset/test_case").glob("*.py")]
    assert statebox.run(
        checkout, tasks=files, agent="idle", n=1, state_only=True, out=tmp_path / "run"
    ).complete
    with closing(RunFile.read(tmp_path / "run")) as run:
        assert len(list(run.trials())) == 39


REMOTE = """
import socket, uvicorn
from mcp.server.fastmcp import FastMCP
server, jars = FastMCP("pantry"), []
server.tool("shelve")(lambda food: jars.append({"food": food}) or "Shelved.")
server.tool("__reserved__geteffects")(lambda: {"jars": [{"food": "rice"}, *jars]})
for name in ("opening_hours", "call_manager", "quit"):
    server.tool(name)(lambda: "")
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.APP(), log_level="error")).run([listener])
"""


@pytest.mark.parametrize(("transport", "route"), [("streamable-http", "mcp"), ("sse", "sse")])
async def test_a_remote_server(copy, monkeypatch, transport, route):
    python = path_in("STATEBOX_TB").with_name("python")
    monkeypatch.setenv("STATEBOX_THINKINGBOX_PYTHON", str(python))
    code = REMOTE.replace("APP", f"{transport.replace('-', '_')}_app")
    with subprocess.Popen([python, "-c", code], stdout=subprocess.PIPE, text=True) as server:
        try:
            endpoint = f"http://127.0.0.1:{int(server.stdout.readline())}/{route}"
            declared = {"type": "mcp-remote", "endpoint": endpoint, "transport": transport}
            (copy / "servers/servers.yaml").write_text(json.dumps({"servers": {"pantry": declared}}))
            suite = load_suite(copy, ["pantry.py:shelves"])
            trial = await played(suite, "shelves", call("shelve", food="beans"), state_only=True)
        finally:
            server.kill()
    assert (trial.official, trial.messages[-1].content, len(trial.journal)) == ("pass", "Shelved.", 1)
