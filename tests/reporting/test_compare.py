import json

import pytest

import statebox
from statebox.models.chat import Usage
from statebox.runs.info import TaskInfo
from tests.reporting.runs import MODELS, command, run_of, trials, write
from tests.tasks.worlds import shop_at

PERFECT = {f"t{n}": "P" * 20 for n in range(10)}


@pytest.fixture
def compared(tmp_path):
    def compare(old, new, shared=False, **info):
        runs = run_of(tmp_path / "old.db", old), run_of(tmp_path / "new.db", new, **info)
        return statebox.compare(*runs, shared=shared)

    return compare


def test_tasks_that_moved_are_named(compared):
    old = {"broke": "PP", "mended": "PF", "lost": "FP", "won": "FF", "same": "PP"}
    new = {"same": "PP", "won": "PF", "lost": "FF", "mended": "PP", "broke": "FP"}
    (moved,) = compared(old, new).differences
    assert (moved.stopped_being_dependable, moved.became_dependable) == (["broke"], ["mended"])
    assert (moved.coverage_lost, moved.coverage_gained) == (["lost"], ["won"])
    assert (moved.verdict, moved.regression, moved.pass_rate.difference) == ("unclear", False, 0)


def test_pairing_finds_a_drop_that_the_spread_of_tasks_would_hide(compared, tmp_path):
    old = {f"t{n}": "P" * n + "F" * (20 - n) for n in range(3, 21)}
    new = {task: letters[3:] + "FFF" for task, letters in old.items()}
    found = compared(old, new)
    (drop,) = found.differences
    assert found.runs[0].pass_at_interval[1][0] < found.runs[1].pass_at_interval[1][1]
    assert (drop.verdict, drop.regression, drop.pass_rate.difference) == ("worse", True, pytest.approx(-0.15))
    assert statebox.compare(tmp_path / "new.db", tmp_path / "old.db").differences[0].verdict == "better"


def test_one_broken_task_is_a_regression(compared):
    (drop,) = compared(PERFECT, PERFECT | {"t3": "F" * 20}).differences
    assert (drop.verdict, drop.regression, drop.collapsed) == ("unclear", True, ["t3"])


def test_one_unlucky_trial_is_not(compared):
    assert not compared(PERFECT, PERFECT | {"t3": "P" * 19 + "F"}).differences[0].regression


def test_two_perfect_runs_are_not_certainly_equal(compared):
    (same,) = compared(PERFECT, PERFECT).differences
    assert same.pass_rate.interval[0] < 0 < same.pass_rate.interval[1]


def test_outages_are_incomplete_and_no_regression(compared, tmp_path):
    found = compared({"a": "P" * 20}, {"a": "P" * 14 + "E" * 6})
    assert (found.differences[0].verdict, found.differences[0].regression) == ("incomplete", None)
    assert (found.runs[1].rank, found.runs[1].pass_all) == (None, None)
    assert command("compare", tmp_path / "old.db", tmp_path / "new.db").exit_code == 3
    assert command("report", tmp_path / "new.db", "--baseline", tmp_path / "old.db").exit_code == 3


def test_other_tasks_are_refused_unless_asked(compared, tmp_path):
    with pytest.raises(statebox.InputError, match=r"different suites.*--shared"):
        compared({"a": "PP", "b": "FF"}, {"a": "PP", "c": "EE"})
    found = json.loads(
        command("compare", tmp_path / "old.db", tmp_path / "new.db", "--shared", "--json").stdout
    )
    assert (found["tasks"], found["complete"], found["runs"][0]["pass_at"]["1"]) == (1, True, 1)


@pytest.mark.parametrize("changed", [TaskInfo("a", "", (), "new", "g"), TaskInfo("a", "", (), "s", "new")])
def test_an_edited_task_makes_another_suite(tmp_path, changed):
    old = run_of(tmp_path / "old.db", {"a": "P"}, tasks=(TaskInfo("a", "", (), "s", "g"),))
    new = run_of(tmp_path / "new.db", {"a": "P"}, tasks=(changed,))
    with pytest.raises(statebox.InputError, match="differ in the"):
        statebox.compare(old, new)
    assert "Not like for like" in str(statebox.compare(old, new, shared=True))


def test_runs_that_cannot_be_compared(compared, tmp_path):
    with pytest.raises(statebox.InputError, match="no task in common"):
        compared({"a": "P"}, {"b": "P"}, shared=True)
    with pytest.raises(statebox.InputError, match="at least two"):
        statebox.compare(tmp_path / "old.db")
    with pytest.raises(statebox.InputError, match="'shop' and 'airline'"):
        statebox.compare(tmp_path / "old.db", run_of(tmp_path / "other.db", {"a": "P"}, suite="airline"))


def test_a_stopped_run_is_compared_on_dependable_tasks_alone(compared):
    (drop,) = compared(PERFECT, dict.fromkeys(PERFECT, "PF" + "-" * 18), stop_early=True).differences
    assert (drop.verdict, drop.pass_all.difference) == ("worse", -1)
    assert (drop.pass_rate, drop.coverage_lost) == (None, None)


def test_other_repeats_meet_at_the_smaller_number(compared):
    found = compared({"a": "PPPF", "b": "PPPP"}, {"a": "PP", "b": "PP"})
    assert (found.k, found.differences[0].pass_all.difference) == (2, 0.25)


def test_leaderboard_and_cost_frontier(tmp_path):
    offers = {"cheap": ("PF", 1), "overpriced": ("PF", 2), "best": ("PP", 9), "unpriced": ("FF", None)}
    runs = [
        write(
            tmp_path / name, trials({"a": letters}, usage={"agent": Usage(1, 1, cost=cost)}), players=MODELS
        )
        for name, (letters, cost) in offers.items()
    ]
    found = statebox.compare(*runs)
    assert [(run.rank, run.on_frontier) for run in found.runs] == [
        (2, True),
        (2, False),
        (1, True),
        (4, None),
    ]
    assert command("compare", *runs).stdout == f"{found}\n"
    assert str(found).index("best") < str(found).index("cheap")


def test_a_refusal_names_the_part_of_the_world_that_differs(tmp_path):
    root = shop_at(tmp_path / "shop")
    old = statebox.run(root, agent="reference", n=1, out=tmp_path / "old.db").path
    (root / "policy.md").write_text("Be brief.")
    new = statebox.run(root, agent="reference", n=1, out=tmp_path / "new.db").path
    with pytest.raises(statebox.InputError, match=r"What differs: the policy\."):
        statebox.compare(old, new)


def test_starts_that_differ_only_in_ignored_rows_compare(tmp_path):
    def run(name, likeness):
        return run_of(tmp_path / name, {"a": "P"}, tasks=(TaskInfo("a", setup_hash=name, likeness=likeness),))

    assert not statebox.compare(run("old", "same"), run("new", "same")).notes
    with pytest.raises(statebox.InputError, match="starting state"):
        statebox.compare(run("one", None), run("two", None))
