import csv
import gzip
import io
import json
import os
import subprocess
from pathlib import Path

import pytest

import statebox
from statebox import InputError
from statebox.episode.trial import Trial
from statebox.runs.file import RunFile
from statebox.runs.info import RunInfo, TaskInfo
from tests.runs.support import command, info_of, stored
from tests.shop import SHOP


def imported(tmp_path, content, name="results"):
    data = content if isinstance(content, bytes) else json.dumps(content, indent=2).encode()
    (tmp_path / name).write_bytes(data)
    return stored(statebox.import_run(tmp_path / name, tmp_path / "run").path)


def scores(capsys, run):
    return json.loads(command(capsys, "report", run, "--json").out)


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def tau(trial, reward, **more):
    call = {"id": "c", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    traj = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Error: not found"},
        {"role": "user", "content": "###STOP###"},
    ]
    return {"task_id": 7, "trial": trial, "reward": reward, "info": {}, "traj": traj} | more


def box(repetition, test, **more):
    messages = [
        {"T": "Text", "role": "assistant", "content": "Hmm.", "metadata": {"tag": "think"}},
        {
            "T": "ParallelToolCall",
            "tool_calls": [{"T": "ToolCall", "name": "find", "arguments": {}, "id": "c"}],
        },
        {"T": "ToolResponse", "name": "find", "content": "[]", "id": "c"},
    ]
    usage = [{"input_tokens": 50, "input_tokens_details": {"cached_tokens": 5}, "output_tokens": 7}] * 2
    head = {"uid": "a.py:test", "messages": messages, "test_result": test, "usage": usage}
    return head | {"metadata": {"repetition": repetition}} | more


def simulation(trial, reward, ending="user_stop"):
    messages = [
        {"role": "user", "content": None, "tool_calls": [{"id": "u", "name": "reboot", "arguments": {}}]},
        {"role": "tool", "id": "u", "content": "No power", "requestor": "user", "error": True},
        {
            "role": "assistant",
            "content": "Plug it in.",
            "usage": {"prompt_tokens": 9, "completion_tokens": 2},
        },
    ]
    head = {
        "task_id": "t",
        "trial": trial,
        "termination_reason": ending,
        "agent_cost": 0.25,
        "user_cost": 0.0,
    }
    return head | {"reward_info": {"reward": reward}, "messages": messages, "duration": 3.0}


def tau2(trials, *simulations):
    agent = {"implementation": "llm_agent", "llm": "big", "llm_args": {"temperature": 0, "api_key": "secret"}}
    info = {"num_trials": trials, "agent_info": agent, "environment_info": {"domain_name": "telecom"}}
    return {"info": info, "tasks": [{"id": "t"}], "simulations": list(simulations)}


def test_two_passes_in_four_with_a_half_reward(tmp_path, capsys):
    results = [tau(0, 1.0), tau(1, 0.5), tau(2, 1.0), tau(3, 0.0)]
    trial = imported(tmp_path, gzip.compress(json.dumps(results).encode()))[0]
    found = scores(capsys, tmp_path / "run")
    assert (found["pass_all"]["2"], found["pass_at"]["2"]) == pytest.approx((1 / 6, 5 / 6))
    assert found["cost"] is None
    assert [(call.name, call.status) for call in trial.calls] == [("find", "error")]
    assert (trial.stop, trial.journal) == ("user_left", None)


def test_a_crash_in_tau_bench_is_an_error(tmp_path):
    (trial,) = imported(tmp_path, [tau(0, 0.0, info={"error": "rate limit"}, traj=[])])
    assert (trial.verdict, trial.error) == ("error", "rate limit")


def test_thinkingbox_results(tmp_path):
    trials = imported(
        tmp_path,
        lines(
            box(0, {"result": True, "reward": 1.0}),
            box(1, {"result": True, "reward": 0.5}),
            box(
                2, {"result": False, "reward": 0.0, "line_content": "assert paid"}, finish_reason="user_limit"
            ),
            box(3, {"result": False, "reward": 0.0, "is_system_error": True, "tb": "KeyError"}),
            box(None, None, is_system_error=True, metadata={"error": {"message": "HTTP 500"}}),
        ),
    )
    assert [trial.verdict for trial in trials] == ["pass", "fail", "fail", "error", "error"]
    assert (trials[2].stop, trials[2].official_reason, trials[4].error) == (
        "turn_limit",
        "assert paid",
        "HTTP 500",
    )
    used = trials[0].usage["agent"]
    assert (used.requests, used.input_tokens, used.cached_tokens, used.cost) == (2, 100, 10, None)
    assert [message.content for message in trials[0].messages] == ["", "[]"]
    assert trials[0].calls[0].status == "empty"


def test_a_thinkingbox_result_in_yaml(tmp_path):
    (trial,) = imported(tmp_path, b"uid: a.py:test\nmessages: []\ntest_result: {result: true, reward: 1.0}\n")
    assert (trial.task, trial.repeat, trial.verdict) == ("a.py:test", 1, "pass")


def test_tau2_results_with_an_outage_and_a_trial_that_is_missing(tmp_path):
    results = tau2(
        4, simulation(0, 1.0), simulation(1, 0.0, "max_steps"), simulation(2, 0, "infrastructure_error")
    )
    trials = imported(tmp_path, results)
    assert [trial.verdict for trial in trials] == ["pass", "fail", "error", "error"]
    assert [(call.name, call.status, call.by_user) for call in trials[0].calls] == [("reboot", "error", True)]
    assert {role: used.cost for role, used in trials[0].usage.items()} == {"agent": 0.25, "user": None}
    info = info_of(tmp_path / "run")
    assert (info.players["agent"].params, info.tasks[0].domain) == ({"temperature": 0}, "telecom")


def test_tau2_results_as_a_folder(tmp_path):
    (tmp_path / "simulations").mkdir()
    (tmp_path / "simulations" / "x.json").write_text(json.dumps(simulation(0, 1.0), indent=2))
    (tmp_path / "results.json").write_text(
        json.dumps({k: v for k, v in tau2(1).items() if k != "simulations"})
    )
    assert [trial.verdict for trial in stored(statebox.import_run(tmp_path, tmp_path / "run").path)] == [
        "pass"
    ]


PASSED = {"result": True, "reward": 1.0}
BAD_FILES = {
    "trial 0 a second time": [tau(0, 1.0), tau(0, 0.0)],
    "line 2: task 'a.py:test' has its trial 0 a second": lines(box(0, PASSED), box(0, PASSED)),
    "line 2: the file is cut off": lines(box(0, PASSED), box(1, PASSED))[:-20],
    "line 1: the file is cut off": json.dumps([tau(0, 1.0)]).encode()[:-20],
    "cut off or damaged": gzip.compress(lines(box(0, PASSED)))[:-20],
    "line 2 is no thinkingbox result": lines(box(0, PASSED), tau(0, 1.0)),
    "entry 1 is not as tau-bench writes it.*reward": [tau(0, "high")],
    "number must be from 0": [tau(-2, 1.0)],
    "finite": [tau(0, float("nan"))],
    "no result file": {"hello": 1},
    "is no result file": b"task,reward\n1,1\n",
    "no trials": [],
    "this is not JSON": b'[{"task_id": 1, "reward": 1},]',
    "half a character": [tau(0, 1.0, task_id="\ud83d")],
    "input_tokens": lines(box(0, PASSED, usage=[{"input_tokens": 10**30}])),
    "agent_cost": tau2(1, simulation(0, 1.0) | {"agent_cost": float("nan")}),
    "month": b"uid: a\nmessages: 2026-13-01",
    "no &a ends": b"uid: a\nmessages: &a [*a]",
}


@pytest.mark.parametrize("named", BAD_FILES)
def test_a_bad_file_is_named_and_leaves_no_run(tmp_path, named):
    with pytest.raises(InputError, match=f"results.*{named}"):
        imported(tmp_path, BAD_FILES[named])
    assert [path.name for path in tmp_path.iterdir()] == ["results"]


def test_an_imported_run_is_not_overwritten_resumed_or_regraded(tmp_path):
    imported(tmp_path, [tau(0, 1.0)])
    run = tmp_path / "run"
    with pytest.raises(InputError, match="already exists"):
        statebox.import_run(tmp_path / "results", run)
    with pytest.raises(InputError, match="imported"):
        statebox.run(SHOP, agent="idle", out=run)
    with pytest.raises(InputError, match="no journal"):
        statebox.regrade(run, tmp_path / "new")
    with pytest.raises(InputError, match="left as it is"):
        statebox.export(run, run)
    assert len(stored(run)) == 1


@pytest.fixture(scope="module")
def sloppy(tmp_path_factory):
    return statebox.run(SHOP, agent="sloppy", n=10, out=tmp_path_factory.mktemp("run") / "run.db").path


def test_exported_lines_replay_to_the_same_findings(sloppy, tmp_path):
    assert statebox.export(sloppy, tmp_path / "trials.jsonl") == 40
    replayed = statebox.replay(SHOP, tmp_path / "trials.jsonl")
    assert [result.findings for result in replayed] == [trial.findings for trial in stored(sloppy)]
    assert {result.verdict for result in replayed} == {"pass", "fail"}


def test_a_thinkingbox_export_imports_to_the_same_trials(sloppy, tmp_path, capsys):
    def essence(trial):
        return trial.task, trial.repeat, trial.verdict, trial.stop, [(c.name, c.status) for c in trial.calls]

    again = imported(tmp_path, command(capsys, "export", sloppy, "--format", "thinkingbox").out.encode())
    assert list(map(essence, again)) == list(map(essence, stored(sloppy)))


def test_a_run_that_stopped_early_is_not_given_to_a_tool_that_would_misread_it(tmp_path):
    run = statebox.run(SHOP, agent="idle", n=2, stop_early=True, out=tmp_path / "run")
    with pytest.raises(InputError, match="bias"):
        statebox.export(run, format="thinkingbox")


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1+1", " \r\n=1+1"])
def test_no_cell_is_a_formula(tmp_path, text):
    info = RunInfo(suite="s", tasks=(TaskInfo(text),), repeats=1, players={}, version="", started="")
    with RunFile.create(tmp_path / "run", info) as run:
        run.add(Trial(task=text, repeat=1, verdict="error", error=text + ' "é";\x1b' + "x" * 50_000))
    statebox.export(tmp_path / "run", tmp_path / "trials.csv")
    (row,) = csv.DictReader(io.StringIO((tmp_path / "trials.csv").read_text("utf-8-sig")))
    assert row["task"] == f"'{text.strip()}"
    assert row["error"].startswith(f'\'{text.strip()} "é";\\x1b')
    assert len(row["error"]) < 32_767


@pytest.mark.outside
@pytest.mark.skipif("STATEBOX_DATA" not in os.environ, reason="needs STATEBOX_DATA")
def test_tau_bench_s_published_figures(tmp_path, capsys):
    results = Path(os.environ["STATEBOX_DATA"], "tau-bench", "gpt-4o-airline.json.gz")
    assert command(capsys, "import", results, "--out", tmp_path / "run").code == 0
    published = {"1": 0.420, "2": 0.273, "3": 0.220, "4": 0.200}
    assert scores(capsys, tmp_path / "run")["pass_all"] == pytest.approx(published, abs=0.0005)


@pytest.mark.outside
@pytest.mark.skipif("STATEBOX_TB" not in os.environ, reason="needs STATEBOX_TB, the path of `tb`")
def test_thinkingbox_s_own_agg_reads_the_export(sloppy, tmp_path):
    statebox.export(sloppy, tmp_path / "results.jsonl", format="thinkingbox")
    line = [os.environ["STATEBOX_TB"], "agg", tmp_path / "results.jsonl", "--output-format", "json"]
    metrics = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)["metrics"]
    assert metrics["total_runs"] == 40
    assert metrics["mean_pass"] == pytest.approx(sum(t.verdict == "pass" for t in stored(sloppy)) / 40)
