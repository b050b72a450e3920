import asyncio
import sys
from collections import Counter

import pytest
from msgspec.structs import replace

import statebox
from statebox import InputError
from statebox.episode.episode import Limits
from statebox.models.connect import connect
from statebox.runs.file import RunFile
from tests.models.server import ModelServer, error
from tests.runs.support import (
    ALONE,
    alone,
    command,
    competent,
    info_of,
    is_opening,
    notes_suite,
    questions_in,
    stored,
    task_of,
)
from tests.shop import SHOP

PRICE = statebox.Price(input=1000, output=0)  # Ten cents for each of the mock's requests.


def outage():
    return error(500, "Down for repairs", headers={"Retry-After": "0"})


def test_a_run_is_one_file_and_prints_nothing(tmp_path, capsys):
    result = statebox.run(SHOP, agent="reference", n=3, out=tmp_path / "new" / "run.db")
    assert result.complete
    assert Counter(trial.verdict for trial in stored(result.path)) == {"pass": 12}
    assert [path.name for path in result.path.parent.iterdir()] == ["run.db"]
    assert capsys.readouterr() == ("", "")


async def test_a_run_works_inside_a_running_loop(tmp_path):
    assert statebox.run(SHOP, agent="idle", n=1, out=tmp_path / "run.db", tasks=["t*"]).complete
    assert [trial.task for trial in stored(tmp_path / "run.db")] == ["too-late", "two-damaged"]


def test_the_seed_decides_the_verdicts_and_concurrency_does_not(tmp_path):
    def verdicts(name, **options):
        result = statebox.run(SHOP, agent="sloppy", n=10, out=tmp_path / name, **options)
        return [trial.verdict for trial in stored(result.path)]

    assert verdicts("a", concurrency=1) == verdicts("b", concurrency=40) != verdicts("c", seed=1)


def test_one_model_plays_all_three_roles_with_no_spare_request(tmp_path, capsys):
    suite, out = notes_suite(tmp_path), tmp_path / "run.db"
    with ModelServer(competent) as server:
        options = [
            "--model",
            "mock",
            "--base-url",
            server.url,
            "--param",
            "temperature=.5",
            "--price",
            "1000,0",
        ]
        result = command(capsys, "run", suite, *options, "-n", 2, "--out", out)
    assert result.code == 0
    assert "Dependable: 1 of 1" in result.out
    assert "2/2 trials, 2 passed, 0 errors, $0.80" in result.err
    assert [request["temperature"] for request in server.requests] == [0.5] * 8
    assert {role: used.requests for role, used in stored(out)[0].usage.items()} == {
        "agent": 2,
        "user": 1,
        "judge": 1,
    }


def test_roles_on_one_model_split_its_rate_limit_as_processes_do(tmp_path, monkeypatch):
    limits = []

    def noting(model):
        limits.append(model.requests_per_minute)
        return connect(model)

    monkeypatch.setattr("statebox.runs.cast.connect", noting)
    with ModelServer(competent) as server:
        options = {"model": server.model(requests_per_minute=600_000), "n": 1, "workers": 2}
        statebox.run(
            notes_suite(tmp_path), user_model={"params": {"seed": 1}}, out=tmp_path / "run", **options
        )
    assert limits == [150_000, 150_000]  # The agent and the judge share the first client.


def test_a_terminal_gets_a_bar(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    statebox.run(SHOP, agent="reference", n=1, out=tmp_path / "run.db", progress=True)
    shown = capsys.readouterr().err
    assert "━" in shown
    assert "4/4 trials, 4 passed, 0 errors, $0.00" in shown


def test_a_larger_n_extends_a_run_and_a_finished_run_calls_nobody(tmp_path):
    suite, out = notes_suite(tmp_path), tmp_path / "run.db"
    with ModelServer(competent) as server:
        for n, concurrency in ((2, 1), (5, 8), (5, 2)):
            assert statebox.run(
                suite, model=server.model(), n=n, out=out, concurrency=concurrency, **ALONE
            ).complete
            assert len(server.requests) == 2 * n
    assert info_of(out).repeats == len(stored(out)) == 5


def test_errors_are_no_failures_and_a_repeat_retries_them_keeping_their_cost(tmp_path, capsys):
    suite, out = notes_suite(tmp_path, ["one", "two"]), tmp_path / "run.db"
    with ModelServer(
        lambda r: outage() if task_of(r) == "two" and not is_opening(r) else competent(r)
    ) as server:
        line = ["run", suite, *alone(server), "--price", "1000,0", "-n", 2, "--out", out]
        assert command(capsys, *line).code == 3
        assert [trial.verdict for trial in stored(out)] == ["pass", "pass", "error", "error"]
        server.script, server.requests = competent, []
        assert command(capsys, *line).code == 0
    assert {task_of(request) for request in server.requests} == {"two"}
    with RunFile.read(out) as run:
        assert run.superseded_cost() == pytest.approx(0.2)


def test_a_trial_that_only_the_judge_let_down_is_graded_and_not_played_again(tmp_path):
    suite, out = notes_suite(tmp_path), tmp_path / "run.db"
    with ModelServer(lambda request: competent(request, judge_says="perhaps")) as server:
        model = server.model(price=PRICE)
        assert not statebox.run(suite, model=model, n=3, out=out).complete
        server.script, server.requests = competent, []
        assert statebox.run(suite, model=model, n=3, out=out).complete
    assert [bool(questions_in(request)) for request in server.requests] == [True] * 3
    with RunFile.read(out) as run:
        assert run.superseded_cost() == 0
        assert [trial.usage["judge"].requests for trial in run.summaries()] == [2, 2, 2]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"agent": "idle"}, "agent model: was 'sloppy', now 'idle'"),
        ({"seed": 7}, "seed: was 0, now 7"),
        ({"n": 1}, "-n was 2 and is now 1"),
        ({"limits": Limits(max_steps=3)}, "max_steps: was not set, now 3"),
        ({"faults": 0.5}, "faults"),
        ({"state_only": True}, "state_only"),
        ({"stop_early": True}, "--stop-early"),
        ({"tasks": ["one"]}, "left out: two"),
        ({"judge_model": {"name": "j", "base_url": "http://127.0.0.1:9/v1"}}, "judge: was not set, now 'j'"),
    ],
)
def test_a_setting_that_affects_results_is_refused_by_name(tmp_path, change, named):
    suite = notes_suite(tmp_path, ["one", "two"])
    options = {"agent": "sloppy", "n": 2, "out": tmp_path / "run.db"}
    before = stored(statebox.run(suite, **options).path)
    with pytest.raises(InputError, match=named):
        statebox.run(suite, **options | change)
    assert stored(options["out"]) == before


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ({"policy": "Be brief."}, "policy or user changed in: one"),
        ({"more": "expect: [{insert: notes, values: {text: {any: true}}}]"}, "statebox regrade"),
        ({"tasks": ["two"]}, "added: two"),
    ],
)
def test_a_changed_suite_is_refused_by_name(tmp_path, edit, named):
    statebox.run(notes_suite(tmp_path), agent="idle", n=1, out=tmp_path / "run.db")
    with pytest.raises(InputError, match=named):
        statebox.run(notes_suite(tmp_path, **edit), agent="idle", n=1, out=tmp_path / "run.db")


def test_a_key_may_change_and_a_parameter_may_not(tmp_path):
    suite, out = notes_suite(tmp_path), tmp_path / "run.db"
    with ModelServer(competent, key="first-secret") as server:
        statebox.run(suite, model=server.model(), n=1, out=out)
        server.key = "second-secret"
        assert statebox.run(suite, model=server.model(), n=2, out=out).complete
        with pytest.raises(InputError, match="agent parameter temperature: was not set, now 1"):
            statebox.run(suite, model=server.model(params={"temperature": 1}), n=2, out=out)
    assert b"secret" not in out.read_bytes()


def test_a_wrong_key_stops_after_a_few_calls_and_leaves_no_file(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("MY_KEY", "the-wrong-key")
    suite = notes_suite(tmp_path)
    with ModelServer(competent, key="the-right-key") as server:
        result = command(
            capsys, "run", suite, *alone(server), "--api-key-env", "MY_KEY", "--out", tmp_path / "r"
        )
    assert (result.code, result.out) == (2, "")
    assert "401" in result.err
    assert "the-wrong-key" not in result.err
    assert len(server.requests) <= 5
    assert list(tmp_path.iterdir()) == [suite]


def test_a_mistyped_judge_can_be_mended_though_trials_are_stored(tmp_path):
    def answer(request):
        if request["model"] == "jugde":
            return error(404, "The model `jugde` does not exist", "model_not_found")
        return "No." if task_of(request) == "one" else competent(request)

    suite = notes_suite(tmp_path, ["one", "two"])
    with ModelServer(answer) as server:
        options = {
            "model": server.model(),
            "user_model": "scripted",
            "n": 2,
            "concurrency": 1,
            "out": tmp_path / "r",
        }
        with pytest.raises(InputError, match="jugde"):
            statebox.run(suite, judge_model="jugde", **options)
        assert [trial.verdict for trial in stored(tmp_path / "r")] == ["fail", "fail"]
        assert statebox.run(suite, judge_model="judge", **options).complete
        with pytest.raises(InputError, match="judge model: was 'judge', now 'other'"):
            statebox.run(suite, judge_model="other", **options)


def test_a_streak_of_errors_stops_the_run_and_blocks_no_other_command(tmp_path):
    suite, out = notes_suite(tmp_path, [f"task{n}" for n in range(8)]), tmp_path / "run.db"
    with ModelServer(lambda request: competent(request) if is_opening(request) else outage()) as server:
        result = statebox.run(
            suite, model=server.model(retries=0, price=PRICE), out=out, concurrency=4, **ALONE
        )
    assert not result.complete
    assert "errors in a row" in result.stopped
    assert "500" in result.stopped
    assert 20 <= (errors := len(stored(out))) < 30
    assert statebox.run(suite, agent="reference", n=1, out=out).complete
    with RunFile.read(out) as run:
        assert run.superseded_cost() == pytest.approx(errors * 0.1)


def test_one_broken_task_does_not_stop_the_others(tmp_path):
    suite = notes_suite(tmp_path, ["broken", "fine"])
    with ModelServer(
        lambda request: outage() if task_of(request) == "broken" else competent(request)
    ) as server:
        statebox.run(suite, model=server.model(retries=0), n=30, out=tmp_path / "run.db", **ALONE)
    assert sum(trial.verdict == "pass" for trial in stored(tmp_path / "run.db")) == 30


def test_questions_need_a_judge_or_state_only(tmp_path, capsys):
    suite, out = notes_suite(tmp_path, more="reply: {questions: [Was it polite]}"), tmp_path / "run.db"
    with ModelServer(competent) as server:
        refused = command(capsys, "run", suite, *alone(server), "--out", out)
        assert (refused.code, server.requests, out.exists()) == (2, [], False)
        assert "--judge-model" in refused.err
        assert statebox.run(suite, model=server.model(), state_only=True, n=1, out=out).complete
    assert not any(map(questions_in, server.requests))
    assert info_of(out).settings["state_only"]
    assert "judge" not in info_of(out).players


def test_a_cap_stops_cleanly_and_a_higher_one_resumes(tmp_path, capsys):
    suite, out = notes_suite(tmp_path), tmp_path / "run.db"
    with ModelServer(competent) as server:
        line = ["run", suite, *alone(server), "--price", "1000,0", "--out", out, "--max-cost"]
        for _ in range(2):
            capped = command(capsys, *line, 1.5)
            assert capped.code == 3
            assert "spending cap of $1.5" in capped.err
            assert len(server.requests) == 2 * len(stored(out)) == 16
        assert command(capsys, *line, 10).code == 0
    assert len(server.requests) == 40


def test_with_no_price_the_cost_is_unknown_and_a_cap_refuses_to_start(tmp_path):
    suite, out = notes_suite(tmp_path), tmp_path / "run.db"
    with ModelServer(competent) as server:
        with pytest.raises(InputError, match=r"price of 'mock' is unknown.*--price"):
            statebox.run(suite, model=server.model(), max_cost=5, out=out)
        assert not server.requests
        statebox.run(suite, model=server.model(), n=1, out=out)
        assert stored(out)[0].usage["agent"].cost is None
        result = statebox.run(suite, model=replace(server.model(), price=PRICE), max_cost=5, out=out)
    assert "cannot be kept" in result.stopped


def test_stopping_early_saves_calls_at_any_concurrency_and_can_be_filled_in(tmp_path):
    async def answer(request):
        await asyncio.sleep(0.001)
        return "No." if task_of(request) == "bad" else competent(request)

    suite, out = notes_suite(tmp_path, ["bad", "good"]), tmp_path / "run.db"
    with ModelServer(answer) as server:
        options = {"model": server.model(), "n": 10, "out": out, "concurrency": 100, **ALONE}
        for _ in range(2):
            assert statebox.run(suite, stop_early=True, **options).complete
            assert Counter(map(task_of, server.requests)) == {"bad": 1, "good": 20}
        with RunFile.read(out) as run:
            assert run.skipped() == {"bad": 9}
        assert statebox.run(suite, **options).complete
    assert (len(stored(out)), info_of(out).stop_early) == (20, False)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ([], "--model NAME"),
        (["--agent", "slopy"], "Did you mean 'sloppy'"),
        (["--agent", "idle", "-n", "0"], "-n must be"),
        (["--agent", "idle", "-n", "10000000000"], "-n must be"),
        (["--agent", "idle", "--concurrency", "0"], "--concurrency"),
        (["--agent", "idle", "--workers", "-1"], "--workers"),
        (["--agent", "idle", "--task", "fix-adress"], "fix-address"),
        (["--agent", "idle", "--faults", "10"], "from 0 to 1"),
        (["--agent", "idle", "--faults", "0.1", "--fault-kind", "timout"], "'timeout'"),
        (["--agent", "idle", "--fault-kind", "empty"], "needs a rate"),
        (["--agent", "idle", "--max-cost", "nan"], "--max-cost"),
        (["--agent", "idle", "--tool-seconds", "0"], "--tool-seconds"),
        (["--agent", "idle", "--judge-base-url", "http://127.0.0.1:9"], "--judge-model NAME"),
        (["--model", "m", "--param", "temperature"], "NAME=VALUE"),
        (["--model", "m", "--price", "3"], "INPUT,OUTPUT"),
        (["--model", "m", "--base-url", "localhost:8000"], "http"),
    ],
)
def test_bad_options_are_named(tmp_path, capsys, options, named):
    result = command(capsys, "run", SHOP, *options, "--out", tmp_path / "run.db")
    assert (result.code, list(tmp_path.iterdir())) == (2, [])
    assert named in result.err


def test_a_run_follows_its_model_to_another_port_only_when_told_that_it_moved(tmp_path):
    suite, options = notes_suite(tmp_path), {"out": tmp_path / "run.db", **ALONE}
    with ModelServer(competent) as first, ModelServer(competent) as second:
        statebox.run(suite, model=first.model(), n=1, **options)
        with pytest.raises(InputError, match="add --server-moved"):
            statebox.run(suite, model=second.model(), n=2, **options)
        elsewhere = {"name": "mock", "base_url": f"{second.url}/other-deployment"}
        with pytest.raises(InputError, match="agent URL"):
            statebox.run(suite, model=elsewhere, n=2, server_moved=True, **options)
        assert statebox.run(suite, model=second.model(), n=2, server_moved=True, **options).complete
        assert (len(first.requests), len(second.requests)) == (2, 2)
        assert statebox.run(suite, model=second.model(), n=3, **options).complete


def test_time_limits_may_change_on_resume_and_step_limits_may_not(tmp_path):
    options = {"agent": "reference", "out": tmp_path / "run.db"}
    statebox.run(SHOP, n=1, **options)
    assert statebox.run(SHOP, n=2, limits=statebox.Limits(tool_seconds=600), **options).complete
    with pytest.raises(InputError, match="max_steps"):
        statebox.run(SHOP, n=3, limits=statebox.Limits(max_steps=50), **options)
