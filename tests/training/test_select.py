import json
import random
from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta

import statebox
from statebox import InputError
from statebox.episode.trial import Trial
from statebox.runs.bands import BANDS, EDGES, band_of, kept_counts
from statebox.runs.schedule import Schedule
from tests.shop import SHOP, shop_with
from tests.training.support import command, made_up_run


def every_count(path, n):
    return made_up_run(path, {f"t{c}": "p" * c + "f" * (n - c) for c in range(n + 1)})


@pytest.mark.parametrize(("n", "fewest", "most"), [(20, 2, 18), (8, 1, 7)])
def test_the_kept_counts_are_the_published_ones(tmp_path, n, fewest, most):
    selection = statebox.select(every_count(tmp_path / "run.db", n))
    assert selection.kept == [f"t{c}" for c in range(fewest, most + 1)]
    assert selection.dropped == {f"t{c}": "too hard" for c in range(fewest)} | {
        f"t{c}": "too easy" for c in range(most + 1, n + 1)
    }


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(3, 200).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_bands_agree_with_scipy(counts):
    passes, trials = counts
    below = [0, *beta.cdf(EDGES, passes + 0.5, trials - passes + 0.5), 1]
    masses = [round(below[i + 1] - below[i], 10) for i in range(5)]
    band = masses.index(max(masses))
    assert band_of(passes, trials) == BANDS[band]
    assert (passes in kept_counts(trials)) == (0 < band < 4)


def test_errors_count_neither_way(tmp_path):
    run = made_up_run(tmp_path / "run.db", {"few": "pfeeeeee", "sure": "pppppppe", "mixed": "ppfeeeee"})
    selection = statebox.select(run)
    assert (selection.kept, selection.dropped) == (["mixed"], {"few": "too few trials", "sure": "too easy"})


def test_a_stronger_model_must_have_solved_the_task(tmp_path):
    base = made_up_run(tmp_path / "base.db", dict.fromkeys("abc", "ppff"))
    strong = made_up_run(tmp_path / "strong.db", {"a": "fp", "b": "fe"})
    selection = statebox.select(base, stronger=strong)
    assert selection.kept == ["a"]
    assert set(selection.dropped.values()) == {"not solved by the stronger model"}
    with pytest.raises(InputError, match="none of these tasks"):
        statebox.select(base, stronger=made_up_run(tmp_path / "other.db", {"z": "p"}))


def test_a_run_that_stopped_at_failures_is_refused(tmp_path):
    with pytest.raises(InputError, match="without --stop-early"):
        statebox.select(made_up_run(tmp_path / "run.db", {"a": "pppf"}, stop_early=True))


def test_an_empty_pool_is_not_written(tmp_path):
    with pytest.raises(InputError, match=r"too hard 1.*warm-up"):
        statebox.select(made_up_run(tmp_path / "run.db", {"a": "f" * 8}), tmp_path / "pool.json")
    assert not (tmp_path / "pool.json").exists()


def probed(outcomes, n, at_once):
    """How many trials each task had when the schedule let it go."""
    schedule, live = Schedule(outcomes, n, probe=True), deque()
    played = dict.fromkeys(outcomes, 0)
    while True:
        while len(live) < at_once and (trial := schedule.start()):
            live.append(trial)
        if not live:
            return played
        task, repeat = live.popleft()
        played[task] += 1
        schedule.finish(
            Trial(task=task, repeat=repeat, verdict="pass" if outcomes[task][repeat - 1] else "fail")
        )
        schedule.give_up(task)


@pytest.mark.parametrize("at_once", [1, 64])
def test_probing_picks_the_same_pool_with_half_the_trials(tmp_path, at_once):
    chance = random.Random(0)
    rates = [(i + 0.5) / 1000 for i in range(1000)]
    outcomes = {f"t{i}": [chance.random() < rate for _ in range(20)] for i, rate in enumerate(rates)}
    played = probed(outcomes, 20, at_once)
    assert sum(played.values()) / (20 * len(outcomes)) <= 0.53
    sample = list(outcomes)[::5]
    letters = {t: "".join("fp"[passed] for passed in outcomes[t][: played[t]]) for t in sample}
    selection = statebox.select(made_up_run(tmp_path / "run.db", letters, probe=True))
    assert selection.kept == [task for task in sample if 2 <= sum(outcomes[task]) <= 18]


def test_a_probing_run_resumes_gives_no_score_and_can_be_finished(tmp_path):
    out = tmp_path / "run.db"
    assert statebox.run(SHOP, agent="sloppy", probe=True, out=out).complete
    early = statebox.select(out)
    assert statebox.run(SHOP, agent="sloppy", probe=True, out=out).complete
    assert statebox.select(out) == early
    with pytest.raises(InputError, match="would bias"):
        statebox.report(out)
    statebox.run(SHOP, agent="sloppy", out=out)
    whole = statebox.select(out)
    assert early.kept == whole.kept != []
    assert early.trials < whole.trials == statebox.report(out).trials == 80
    with pytest.raises(InputError, match="--probe was off"):
        statebox.run(SHOP, agent="sloppy", probe=True, out=out)


@pytest.mark.parametrize("options", [{"n": 2}, {"stop_early": True}])
def test_probing_that_could_not_select_is_refused(tmp_path, options):
    with pytest.raises(InputError, match="--probe needs"):
        statebox.run(SHOP, agent="sloppy", probe=True, out=tmp_path / "run.db", **options)


def test_the_pool_is_fixed_and_says_where_it_came_from(tmp_path):
    shop, pool = shop_with(tmp_path), tmp_path / "pool.json"
    run = statebox.run(shop, agent="sloppy", out=tmp_path / "run.db")
    done = command("select", run.path, "--out", pool, "--json")
    kept, stored = json.loads(done.stdout)["kept"], json.loads(pool.read_text())
    assert [task["id"] for task in stored["tasks"]] == kept
    assert stored["probed"]["players"]["agent"] == {"name": "sloppy", "scripted": True}
    statebox.select(run, pool)
    with pytest.raises(InputError, match="stays fixed"):
        statebox.select(every_count(tmp_path / "other.db", 8), pool)

    pool.write_bytes(b"\xef\xbb\xbf" + pool.read_bytes().replace(b"\n", b"\r\n"))
    with statebox.Environment(pool) as environment:
        assert environment.tasks == kept
    (shop / "policy.md").write_text("Do as you like.")
    with pytest.raises(InputError, match="have changed"):
        statebox.Environment(pool)


def test_an_imported_run_gives_a_pool_once_its_suite_is_named(tmp_path):
    played = statebox.run(SHOP, agent="sloppy", out=tmp_path / "run.db")
    statebox.export(played, tmp_path / "theirs.jsonl", format="thinkingbox")
    imported = statebox.import_run(tmp_path / "theirs.jsonl", tmp_path / "imported.db").path
    assert statebox.select(imported, tmp_path / "a.json").kept == statebox.select(played).kept
    with pytest.raises(InputError, match="--suite"):
        statebox.Environment(tmp_path / "a.json")
    statebox.select(imported, tmp_path / "b.json", suite=SHOP)
    statebox.Environment(tmp_path / "b.json").close()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"format": 1, "tasks": []}', "is empty"),
        ("", "is no pool"),
        ('{"format": 2, "tasks": []}', "no pool"),
    ],
)
def test_a_bad_pool_is_named_before_anything_is_loaded(tmp_path, text, complaint):
    (tmp_path / "pool.json").write_text(text)
    with pytest.raises(InputError, match=complaint):
        statebox.train(tmp_path / "pool.json", model="none", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
