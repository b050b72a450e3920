import os
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import statebox
from statebox.episode.trial import Trial
from statebox.runs.file import RunFile
from statebox.runs.info import RunInfo, TaskInfo
from statebox.runs.ledger import Ledger
from statebox.runs.rows import pack
from statebox.runs.schedule import Schedule, cache_order
from statebox.tasks.task import Task, UserBrief
from tests.runs.support import stored


def stopping_early(folder, tasks, repeats):
    listed = tuple(map(TaskInfo, tasks))
    info = RunInfo(
        suite="s", tasks=listed, repeats=repeats, players={}, stop_early=True, version="", started=""
    )
    return RunFile.create(folder / "run", info)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    outcomes=st.lists(
        st.lists(st.sampled_from(["pass"] * 4 + ["fail", "error"]), min_size=5, max_size=5),
        min_size=1,
        max_size=3,
    ),
    concurrency=st.integers(1, 20),
    seed=st.integers(),
)
def test_stopping_early_keeps_its_promises_in_any_order(tmp_path_factory, outcomes, concurrency, seed):
    chance = Random(seed)
    planned = {str(task): verdicts for task, verdicts in enumerate(outcomes)}
    live, passes, failed = [], Counter(), set()
    with stopping_early(tmp_path_factory.mktemp("run"), planned, 5) as run:
        ledger = Ledger(run, list(planned))
        while True:
            while len(live) < concurrency and (started := ledger.start(chance.randrange(3))):
                live.append(started)
                assert started[0] not in failed
                assert sum(task == started[0] for task, _ in live) <= passes[started[0]] + 1
            if not live:
                break
            task, repeat = live.pop(chance.randrange(len(live)))
            if chance.randrange(10) == 5:
                ledger.put_back(task, repeat)
                continue
            verdict = planned[task][repeat - 1]
            ledger.finish(pack(Trial(task=task, repeat=repeat, verdict=verdict)))
            passes[task] += verdict == "pass"
            failed |= {task} if verdict == "fail" else set()
        assert failed == {task for task, verdicts in planned.items() if "fail" in verdicts}
        assert Counter(trial.task for trial in run.summaries()) + Counter(run.skipped()) == dict.fromkeys(
            planned, 5
        )
        assert ledger.complete == all("fail" in v or "error" not in v for v in planned.values())


def one_at_a_time(run, trials):
    ledger, played = Ledger(run, [task.id for task in run.info.tasks]), []
    while started := ledger.start():
        played.append(ledger.finish(pack(trials[started])))
    assert ledger.complete
    return played


def test_with_an_official_verdict_a_task_stops_only_when_both_have_failed(tmp_path):
    pairs = [("fail", "pass"), ("fail", "pass"), ("pass", "fail"), ("pass", "pass")]
    trials = {("t", n): Trial(task="t", repeat=n, verdict=v, official=o) for n, (v, o) in enumerate(pairs, 1)}
    with stopping_early(tmp_path, ["t"], 4) as run:
        assert len(one_at_a_time(run, trials)) == 3


@pytest.mark.outside
@pytest.mark.skipif("STATEBOX_DATA" not in os.environ, reason="needs STATEBOX_DATA")
def test_the_tau_bench_trials_need_93_of_200(tmp_path):
    results = Path(os.environ["STATEBOX_DATA"], "tau-bench", "gpt-4o-airline.json.gz")
    trials = {(t.task, t.repeat): t for t in stored(statebox.import_run(results, tmp_path / "all").path)}

    def dependable(some):
        return {task for task, n in Counter(t.task for t in some if t.verdict == "pass").items() if n == 4}

    with stopping_early(tmp_path, dict.fromkeys(task for task, _ in trials), 4) as run:
        played = one_at_a_time(run, trials)
    assert len(played) == 93
    assert dependable(played) == dependable(trials.values())
    assert len(dependable(played)) == 10


def test_trials_that_share_a_prefix_run_together_and_a_process_keeps_its_task():
    def task(id, policy):
        return Task(id=id, system=(policy,), tools=(), user=UserBrief("Hi"), setup_hash="", grading_hash="")

    schedule = Schedule(cache_order([task("a", "shop"), task("b", "bank"), task("c", "shop")]), 2)
    started = [schedule.start(lane) for lane in "xyxyyx"]
    assert started == [("a", 1), ("c", 1), ("a", 2), ("c", 2), ("b", 1), ("b", 2)]
