import json
import os
import tracemalloc
from pathlib import Path

import pytest

import statebox
from statebox.episode.suite import Provenance
from statebox.grading.trace import CallRecord
from statebox.models.chat import Message, Usage
from statebox.runs.file import RunFile
from statebox.runs.info import Player, TaskInfo
from tests.reporting.runs import MODELS, command, run_of, trial, trials, write
from tests.shop import SHOP

SCORES = (
    "dependable",
    "solved",
    "retention",
    "pass_at",
    "pass_all",
    "cost_per_success",
    "cost_per_dependable",
)


def published_run(path, dependable, passes, cost):
    """507 tasks x 20 repeats with these totals."""
    each, extra = divmod(passes - 20 * dependable, 507 - dependable)
    counts = [20] * dependable + [each + 1] * extra + [each] * (507 - dependable - extra)
    outcomes = {f"t{i}": "P" * c + "F" * (20 - c) for i, c in enumerate(counts)}
    usage = {"agent": Usage(1, 10, cost=cost / 10_140)}
    return statebox.report(write(path, trials(outcomes, usage=usage, messages=[]), players=MODELS))


def test_two_passes_in_four(path):
    found = json.loads(command("report", run_of(path, {"a": "PFPF"}), "--json").stdout)
    assert found["pass_all"] == pytest.approx({"1": 1 / 2, "2": 1 / 6, "3": 0, "4": 0})
    assert found["pass_at"] == pytest.approx({"1": 1 / 2, "2": 5 / 6, "3": 1, "4": 1})
    counts = {name: found[name] for name in ("tasks", "trials", "errors", "dependable", "complete", "cost")}
    assert counts == {"tasks": 1, "trials": 4, "errors": 0, "dependable": 0, "complete": True, "cost": 0}
    assert found["official"] is None


def test_published_retention_and_cost_per_success(tmp_path):
    assert round(published_run(tmp_path / "a", 241, round(0.6650 * 10_140), 1).retention, 2) == 0.71
    priced = published_run(tmp_path / "b", 100, round(0.6536 * 10_140), 43.49 * 20)
    assert round(priced.cost_per_success, 3) == 0.131


def test_published_cost_per_dependable_task(path):
    found = published_run(path, 231, 7000, 1720.60)
    assert round(found.cost_per_dependable, 2) == 7.45
    assert "$1,720.60 in all" in str(found)
    assert "$7.45 per dependable task" in str(found)


@pytest.mark.parametrize("letters", ["PPPE", "PPP.", "...."])
def test_an_incomplete_run_has_no_score(path, letters):
    run_of(path, {"a": letters, "b": "...." if letters == "...." else "PPPP"})
    found, printed = statebox.report(path), command("report", path)
    assert not found.complete
    assert [getattr(found, name) for name in SCORES] == [None] * len(SCORES)
    assert printed.exit_code == command("report", path, "--json").exit_code == 3
    assert "INCOMPLETE" in printed.stdout
    assert "pass^" not in printed.stdout
    assert "Dependable" not in printed.stdout


def test_errors_are_named_and_are_no_failures(path):
    found = statebox.report(run_of(path, {"a": "PEEF"}))
    assert (found.passed, found.failed, found.errors) == (1, 1, 2)
    assert "2 errors: HTTP 503 from the provider" in str(found)


def test_a_run_in_progress_can_be_reported(path):
    run_of(path, {"a": "P.."})
    with RunFile.read(path) as stored:
        info = stored.info
    with RunFile.write(path, info) as running:
        running.add(trial("a", 2))
        assert (statebox.report(path).trials, statebox.report(path).missing) == (2, 1)


def test_a_stopped_run_names_the_same_dependable_tasks_and_withholds_the_rest(tmp_path):
    full = statebox.report(run_of(tmp_path / "full", {"a": "PPPP", "b": "PFPP", "c": "FPPP"}))
    stopped = statebox.report(
        run_of(tmp_path / "cut", {"a": "PPPP", "b": "PF--", "c": "F---"}, stop_early=True)
    )
    assert (stopped.exit_code, stopped.skipped, stopped.dependable) == (0, 5, full.dependable)
    assert [task for task, result in stopped.by_task.items() if result.dependable] == ["a"]
    assert stopped.pass_all == {4: full.pass_all[4]}
    for name in ("solved", "retention", "pass_at", "cost_per_trial", "cost_per_dependable", "latency"):
        assert getattr(full, name) is not None
        assert getattr(stopped, name) is None
    assert (stopped.failures.silent.trials, stopped.failures.silent.share) == (2, None)
    assert "withheld" in str(stopped)


def test_repeats_skipped_for_a_failure_that_is_gone_are_missing(path):
    assert statebox.report(run_of(path, {"a": "PP--"}, stop_early=True)).missing == 2


def test_figures_by_domain_and_tag(path):
    tasks = (
        TaskInfo("a", "retail", ("refund",)),
        TaskInfo("b", "retail"),
        TaskInfo("c", "travel", ("refund",)),
    )
    found = statebox.report(run_of(path, {"a": "PP", "b": "PF", "c": "FF"}, tasks=tasks))
    assert {name: group.pass_at[1] for name, group in found.by_domain.items()} == {
        "retail": 0.75,
        "travel": 0,
    }
    refund = found.by_tag["refund"]
    assert (refund.tasks, refund.dependable) == (2, 1)
    assert refund.pass_all_interval[2][0] < 0.5 < refund.pass_all_interval[2][1]
    assert str(found).index("travel") < str(found).index("retail")


def test_cost_is_split_by_role_and_counts_attempts_that_were_run_again(path):
    usage = {"agent": Usage(3, 1000, 800, 50, 20, cost=0.5), "user": Usage(1, 100, 0, 5, cost=0.25)}
    attempts = [trial("a", 1, "error", usage=usage), *trials({"a": "PP"}, usage=usage)]
    found = statebox.report(write(path, attempts, players=MODELS))
    assert (found.cost, found.retried_cost, found.cost_per_success) == (2.25, 0.75, 0.75)
    agent = found.usage["agent"]
    assert (agent.cost, agent.cached_tokens, agent.reasoning_tokens) == (1, 1600, 40)
    assert (found.latency.median, found.latency.p95) == (1.5, 2)


@pytest.mark.parametrize("usage", [{"agent": Usage(1, 10, cost=None), "user": Usage(1, 10, cost=1.0)}, {}])
def test_an_unknown_cost_is_never_zero(path, usage):
    found = statebox.report(write(path, trials({"a": "PP"}, usage=usage), players=MODELS))
    assert (found.cost, found.cost_per_success, found.cost_per_dependable) == (None, None, None)
    assert "Cost unknown" in str(found)


def test_stops_spoilt_trials_and_crashes_are_counted(path):
    stored = [
        trial("a", 1, "fail", flags=("user_left_early", "user_recited_brief")),
        trial("a", 2, "fail", stop="step_limit", calls=[CallRecord("refund", "crash")] * 2),
        trial("a", 3),
    ]
    found = statebox.report(write(path, stored))
    assert (found.stops, found.user_ended, found.user_spoilt) == ({"user_left": 2, "step_limit": 1}, 2, 1)
    assert "2 tool crashes: refund 2" in str(found)
    assert "spoilt 1 trial: left early 1, recited its brief 1" in str(found)


def test_the_benchmarks_verdict_is_counted_apart(path):
    stored = [*trials({"a": "PF", "b": "FF"}, official="pass"), *trials({"c": "PF"}, official="fail")]
    found = statebox.report(write(path, stored))
    official = found.official
    assert (found.dependable, official.dependable, official.passed) == (0, 2, 4)
    assert (official.disagreements, official.only_official_passes, official.only_we_pass) == (4, 3, 1)
    assert "differ on 4 trials" in str(found)


def test_an_error_of_the_benchmarks_grader_leaves_the_run_incomplete(path):
    found = statebox.report(write(path, [trial(official="error", official_reason="its test raised")]))
    assert (found.complete, found.error_messages, found.official.pass_at) == (
        False,
        {"its test raised": 1},
        None,
    )


def test_stopping_on_our_verdict_leaves_the_benchmarks_dependable_tasks_unknown(path):
    write(path, trials({"a": "F"}, official="pass"), [("a", 2)], repeats=2, stop_early=True)
    found = statebox.report(path)
    assert (found.dependable, found.official.dependable) == (0, None)


def test_each_departure_from_a_protocol_is_listed(tmp_path):
    rules = {"kind": "bench", "official_user_model": "Small-Model", "official_judge_model": "judge-1"}
    players = {**MODELS, "judge": Player("vendor:judge-1")}
    kept = run_of(
        tmp_path / "a", {"a": "PP"}, provenance=Provenance(**rules, official_repeats=2), players=players
    )
    assert "followed the official protocol" in str(statebox.report(kept))
    source = Provenance(**rules, official_repeats=20, departures=("Search ranks otherwise.",))
    settings = {"limits": {"max_steps": 5}, "faults": {"rate": 0.1}, "state_only": True}
    found = statebox.report(run_of(tmp_path / "b", {"a": "PP"}, provenance=source, settings=settings))
    topics = (
        "Repeats: 2",
        "agent is scripted",
        "user is",
        "judge is absent",
        "steps",
        "Faults",
        "Replies",
        "Search",
    )
    assert not found.protocol.followed
    for topic, departure in zip(topics, found.protocol.departures, strict=True):
        assert topic in departure
        assert departure in str(found)


def test_an_import_with_uneven_repeats_and_no_usage(path):
    stored = trials({"a": "PPPP", "b": "PF"}, journal=None, findings=(), seconds=None, stop=None)
    found = statebox.report(write(path, stored, players=MODELS, imported_from="tau-bench"))
    assert (found.complete, found.pass_all) == (True, {1: 0.75, 2: 0.5})
    assert (found.cost, found.latency, found.failures, found.usage["agent"].input_tokens) == (None,) * 4
    assert "at least 2 repeats" in str(found)


@pytest.mark.outside
@pytest.mark.skipif("STATEBOX_DATA" not in os.environ, reason="STATEBOX_DATA is not set")
def test_tau_benchs_published_figures(path):
    statebox.import_run(Path(os.environ["STATEBOX_DATA"], "tau-bench", "gpt-4o-airline.json.gz"), out=path)
    found = statebox.report(path, html=path.with_suffix(".html"))
    assert found.pass_all == pytest.approx({1: 0.420, 2: 0.273, 3: 0.220, 4: 0.200}, abs=5e-4)
    assert (found.pass_at[4], found.dependable, found.cost) == (pytest.approx(0.72), 10, None)


def test_a_real_run_fits_a_screen_and_says_that_it_is_scripted(path):
    statebox.run(SHOP, agent="sloppy", n=20, out=path)
    text = command("report", path).stdout
    assert text == f"{statebox.report(path)}\n"
    assert "agent sloppy (scripted), user scripted" in text
    assert "20 of 20 shows a pass rate of at least 86%" in text
    assert len(text.splitlines()) <= 40


def test_lists_are_cut_unless_all_is_asked_for(path):
    run_of(path, {f"task-{n}": "F" for n in range(9)})
    assert "task-8" not in command("report", path).stdout
    assert "task-8" in command("report", path, "--all").stdout


@pytest.mark.parametrize("content", [b"", b"notes, not a run"])
def test_a_file_that_is_no_run_is_named_and_left_alone(path, content):
    path.write_bytes(content)
    for read in (statebox.report, statebox.show, lambda run: statebox.compare(run, run)):
        with pytest.raises(statebox.InputError, match=path.name):
            read(path)
    assert path.read_bytes() == content


def test_memory_does_not_follow_the_size_of_transcripts(path):
    long = [Message("user", f"{n} " * 1000) for n in range(50)]
    write(path, trials({f"t{n}": "PF" * 10 for n in range(10)}, messages=long))
    statebox.report(path, html=path.with_suffix(".html"))  # Imports are not what is measured.
    tracemalloc.start()
    try:
        statebox.report(path)
        figures = tracemalloc.get_traced_memory()[1]
        statebox.report(path, html=path.with_suffix(".html"))
        page = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    transcripts = 200 * sum(len(message.content) for message in long)
    assert figures < transcripts / 20
    assert page < transcripts / 2


def test_intervals_run_the_same_way_as_their_curves(path):
    found = statebox.report(run_of(path, {f"t{n}": "P" * n + "F" * (20 - n) for n in range(10, 15)}))
    for intervals, falls in ((found.pass_all_interval, True), (found.pass_at_interval, False)):
        for bounds in zip(*intervals.values(), strict=True):
            assert list(bounds) == sorted(bounds, reverse=falls)


def test_a_user_that_never_ends_a_conversation_is_named(path):
    stored = trials({"a": "FF"}, stop="turn_limit")
    assert "--user-model" in str(statebox.report(write(path, stored, players=MODELS)))
