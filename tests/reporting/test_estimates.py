from itertools import combinations
from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from statebox.reporting import estimates
from statebox.reporting.estimates import Tally
from statebox.reporting.scores import full_scores

TASKS, REPEATS = 100, 20
# True pass rates of tasks, as the two parameters of a beta distribution.
POPULATIONS = {
    "uniform": (1, 1),
    "bell": (5, 5),
    "easy": (8, 1),
    "u-shaped": (0.3, 0.3),
    "mostly 0 or 1": (0.05, 0.03),
    "mostly 1": (0.3, 0.04),
}
tallies = st.integers(1, 7).flatmap(lambda n: st.builds(Tally, st.integers(0, n), st.just(n)))


def coverage(a, b, k, every, simulations=2500):
    """How often the interval for pass^k (`every`) or pass@k holds the truth, and that truth."""
    dice = np.random.default_rng(k)
    moment = prod(((a if every else b) + i) / (a + b + i) for i in range(k))
    truth = moment if every else 1 - moment
    chances = [estimates.all_of(hits, REPEATS, k)[-1] for hits in range(REPEATS + 1)]
    values = chances if every else [1 - chance for chance in reversed(chances)]
    held = 0
    for passes in dice.binomial(REPEATS, dice.beta(a, b, (simulations, TASKS))):
        _, (low, high) = estimates.mean_with_interval(
            values, np.bincount(passes, minlength=REPEATS + 1).tolist()
        )
        held += low <= truth <= high
    return held / simulations, truth


def simulated_pairs(a, b, repeats, drop=0.0, simulations=1000):
    dice = np.random.default_rng(repeats)
    for rates in dice.beta(a, b, (simulations, TASKS)):
        passes = zip(*(dice.binomial(repeats, r).tolist() for r in (rates, rates * (1 - drop))), strict=True)
        yield [(Tally(old, repeats), Tally(new, repeats)) for old, new in passes]


@pytest.mark.parametrize("population", POPULATIONS)
def test_intervals_cover_the_truth_93_to_97_percent_of_the_time(population):
    for k, every in ((1, True), (5, True), (20, True), (5, False), (20, False)):
        covered, truth = coverage(*POPULATIONS[population], k, every)
        # Within a few tasks of 0 or 1 the counts are too coarse for 95%, and the interval errs wide.
        most = 0.97 if 0.05 < truth < 0.95 else 1
        assert 0.93 <= covered <= most, (k, every, truth)


def test_intervals_err_wide_where_rare_tasks_decide_the_figure():
    covered, truth = coverage(0.5, 4, k=5, every=True)
    assert truth < 0.01
    assert covered >= 0.95


@pytest.mark.parametrize(
    ("population", "repeats"), [("uniform", 20), ("easy", 4), ("mostly 0 or 1", 20), ("bell", 1)]
)
def test_equal_agents_are_seldom_called_different(population, repeats):
    different = regressions = 0
    for pairs in simulated_pairs(*POPULATIONS[population], repeats):
        _, (low, high) = estimates.rate_difference(pairs)
        different += not low <= 0 <= high
        regressions += (
            high < 0 or estimates.fell_overall(pairs) or bool(estimates.collapsed(dict(enumerate(pairs))))
        )
    assert different <= 60
    assert regressions <= 60


def test_an_agent_that_fails_a_tenth_more_is_found_out():
    found = [estimates.rate_difference(p)[1][1] < 0 for p in simulated_pairs(1, 1, 20, 0.1, simulations=100)]
    assert sum(found) >= 90


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(tallies, min_size=1, max_size=6))
def test_estimators_equal_counting_every_draw(tasks):
    scores = full_scores(tasks)
    assert list(scores.pass_all) == list(range(1, min(task.trials for task in tasks) + 1))
    for k in scores.pass_all:
        draws = [list(combinations([i < c for i in range(n)], k)) for c, n in tasks]
        for rule, values, intervals in (
            (all, scores.pass_all, scores.pass_all_interval),
            (any, scores.pass_at, scores.pass_at_interval),
        ):
            assert values[k] == pytest.approx(np.mean([np.mean(list(map(rule, drawn))) for drawn in draws]))
            assert 0 <= intervals[k][0] <= values[k] <= intervals[k][1] <= 1


@pytest.mark.parametrize(("passed", "tasks"), [(0, 4), (4, 4), (10, 50), (241, 507)])
def test_on_yes_or_no_figures_the_interval_is_wilsons(passed, tasks):
    wilson = stats.binomtest(passed, tasks).proportion_ci(method="wilson")
    assert estimates.mean_with_interval([1, 0], [passed, tasks - passed])[1] == pytest.approx(tuple(wilson))


@pytest.mark.parametrize("tasks", [2, 5, 100, 5000])
def test_the_interval_of_a_difference_is_students(tasks):
    differences = np.random.default_rng(0).uniform(-0.02, 0.03, tasks).tolist()
    expected = stats.ttest_1samp(differences, 0).confidence_interval()
    assert estimates.difference_with_interval(differences, 0)[1] == pytest.approx(tuple(expected))


def test_a_task_collapses_by_fishers_test_corrected_for_the_number_of_tasks():
    pairs = {(old, new): (Tally(old, 12), Tally(new, 9)) for old in range(13) for new in range(10)}
    expected = [
        (old, new)
        for old, new in pairs
        if stats.hypergeom.cdf(new, 21, old + new, 9) < estimates.TAIL / len(pairs)
    ]
    assert expected
    assert estimates.collapsed(pairs) == expected
