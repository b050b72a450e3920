import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

import statebox
from statebox.refining.agreement import kappa
from tests.models.server import ModelServer, says
from tests.refining.support import STAGES, complaints_file, is_scoring, orders, quoted, scripted, stage_of
from tests.runs.support import command

PRICE = {"input": 1, "output": 10}
CALL = (100 * 1 + 10 * 10) / 1e6


def known_scores(request, attempt):
    """Good from the third attempt. The writer passes itself at the second, and as a critic at the fourth."""
    if request["model"] == "writer":
        return 9 if attempt >= (4 if "harsh" in orders(request) else 2) else 4 + attempt
    if request["model"] == "judge" and attempt == 2:
        return 8 if stage_of(request) == "connect" else 6
    return 8 if attempt >= 3 else 3 + attempt


def study(server, folder, *complaints, **options):
    options = {
        "condition": "all",
        "model": {"name": "writer", "price": PRICE},
        "evaluator_model": {"name": "second", "price": PRICE},
        "judge_model": {"name": "judge", "price": PRICE},
    } | options
    source = complaints_file(folder, *complaints)
    return statebox.refine(source, base_url=server.url, out=folder / "study.db", **options)


def test_each_condition_gives_exactly_the_expected_figures(tmp_path):
    with ModelServer(scripted(known_scores)) as server:
        found = study(server, tmp_path)
    expected = {"baseline": (1, 0), "threshold": (2, 2), "critical": (4, 8), "external": (3, 8)}
    for name, (iterations, accepted) in expected.items():
        figures = found.conditions[name]
        calls = 8 * iterations * 2
        assert (figures.replies, figures.accepted, figures.requests) == (8, accepted, calls)
        assert (figures.iterations.value, figures.tokens) == (iterations, calls * 110)
        assert figures.success_rate.value == accepted / 8
        if accepted:
            assert figures.tokens_per_accepted.value == calls * 110 / accepted
            assert figures.cost_per_accepted.value == pytest.approx(calls * CALL / accepted)
        else:
            assert (figures.tokens_per_accepted, figures.cost_per_accepted) == (None, None)
    assert len(server.requests) == 8 * 2 * (1 + 2 + 4 + 3) + 32
    assert found.cost == pytest.approx(len(server.requests) * CALL)
    by_stage = found.conditions["threshold"].by_stage
    assert {stage: f.success_rate.value for stage, f in by_stage.items()} == dict(
        zip(STAGES, (0, 0, 0, 1), strict=True)
    )
    # The cheaper condition passes all its own replies, and does not win by that.
    assert found.conditions["threshold"].own_success_rate.value == 1
    assert statebox.report(found.run).by_domain["threshold"].dependable == 0
    assert (found.cheapest, found.cheapest_by, found.judge_takes_part) == ("external", "cost", False)
    assert "Cheapest condition that holds the floor on 90% of replies, by cost" in str(found)


def test_a_dear_evaluator_or_a_lower_target_changes_the_best_buy(tmp_path):
    dear = {"name": "second", "price": {"input": 10, "output": 100}}
    with ModelServer(scripted(known_scores)) as server:
        assert study(server, tmp_path, evaluator_model=dear).cheapest == "critical"
        spent = len(server.requests)
        assert study(server, tmp_path, evaluator_model=dear, target=0.25).holding()[0] == "threshold"
        assert len(server.requests) == spent


def test_without_prices_tokens_decide_and_cost_is_absent(tmp_path):
    with ModelServer(scripted(known_scores)) as server:
        found = study(server, tmp_path, model="writer")
    assert (found.cheapest, found.cheapest_by, found.cost) == ("external", "tokens", None)
    assert found.conditions["external"].cost_per_accepted is None


def test_without_token_counts_nothing_is_ranked(tmp_path):
    answer = scripted(known_scores)
    with ModelServer(lambda request: says(answer(request), usage=None)) as server:
        found = study(server, tmp_path)
    assert (found.cheapest, found.conditions["external"].tokens) == (None, None)
    assert "Neither cost nor tokens can rank them" in str(found)


def test_the_judge_is_asked_alike_under_every_condition(tmp_path):
    with ModelServer(scripted(lambda *_: 3)) as server:
        found = study(server, tmp_path, "It is broken.")
    asked = [json.dumps(request) for request in server.requests if request["model"] == "judge"]
    assert (len(asked), len(set(asked))) == (16, 4)
    assert found.cheapest is None
    assert "No condition holds the floor" in str(found)


def test_only_critics_and_evaluators_pass_feedback_to_the_rewrite(tmp_path):
    advice = {"threshold": None, "critical": "advice from writer", "external": "advice from second"}
    for condition, feedback in advice.items():
        with ModelServer(scripted(known_scores)) as server:
            second = "second" if condition == "external" else None
            (folder := tmp_path / condition).mkdir()
            study(server, folder, "Late.", condition=condition, evaluator_model=second, judge_model=None)
        rewrites = [request for request in server.requests if "draft" in quoted(request)]
        assert {quoted(request)["review"].get("feedback") for request in rewrites} == {feedback}
        assert {request["model"] for request in rewrites} == {"writer"}
        assert {r["model"] for r in server.requests if is_scoring(r)} == {second or "writer"}


def test_intervals_count_complaints_and_not_replies(tmp_path):
    with ModelServer(scripted(lambda request, _: 9 if quoted(request)["complaint"] < "f" else 2)) as server:
        found = study(
            server, tmp_path, *"abcdefg", condition="baseline", evaluator_model=None, judge_model=None, n=2
        )
    figures = found.conditions["baseline"]
    assert (figures.replies, figures.success_rate.value) == (56, pytest.approx(5 / 7))
    low, high = binomtest(5, 7).proportion_ci(method="wilson")
    assert figures.success_rate.interval == pytest.approx((low, high))
    assert figures.tokens_per_accepted.interval == pytest.approx((220 / high, 220 / low))


def test_agreement_equals_scikit_learns(tmp_path):
    table = {
        "one": [9, 8, 3, 7, 10, 2, 8, 6],
        "two": [8, 9, 5, 8, 9, 1, 7, 6],
        "three": [2, 9, 9, 4, 8, 8, 1, 10],
    }

    def score(request, _):
        place = 4 * (quoted(request)["complaint"] == "b") + STAGES.index(stage_of(request))
        return table.get(request["model"], [9] * 8)[place]

    with ModelServer(scripted(score)) as server:
        found = study(
            server, tmp_path, "a", "b", condition="baseline", evaluator_model=None, judge_model=list(table)
        )
    assert [pair.judges for pair in found.agreement] == [("one", "two"), ("one", "three"), ("two", "three")]
    for pair in found.agreement:
        a, b = (table[name] for name in pair.judges)
        assert pair.score_kappa == pytest.approx(
            cohen_kappa_score(a, b, labels=range(1, 11), weights="quadratic")
        )
        assert pair.floor_kappa == pytest.approx(cohen_kappa_score([x >= 8 for x in a], [x >= 8 for x in b]))
    assert (found.agreement[0].same_side, found.conditions["baseline"].accepted) == (0.75, 4)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 10), st.integers(1, 10)), min_size=1, max_size=30))
def test_kappa_is_the_librarys_or_absent(pairs):
    a, b = zip(*pairs, strict=True)
    if len({*a, *b}) == 1:
        assert kappa(a, b) is None
    else:
        expected = cohen_kappa_score(a, b, labels=range(1, 11), weights="quadratic")
        assert kappa(a, b) == pytest.approx(expected, abs=1e-9)


def test_the_command_gives_each_judge_its_server_and_writes_a_page_where_text_stays_text(tmp_path, capsys):
    source = complaints_file(tmp_path, "<script>alert(1)</script> \x1b[2J [bold]late")
    with ModelServer(scripted(known_scores)) as server, ModelServer(scripted(lambda *_: 5)) as other:
        line = ["refine", source, "--condition", "all", "--out", tmp_path / "run.db", "--model", "writer"]
        line += ["--base-url", server.url, "--evaluator-model", "second", "--html", tmp_path / "page.html"]
        line += ["--judge-model", "judge", "--judge-base-url", server.url]
        line += ["--judge-model", "stern", "--judge-base-url", other.url]
        text, data = command(capsys, *line, "--all"), command(capsys, *line, "--json")
    assert (text.code, data.code, len(other.requests)) == (0, 0, 16)
    assert "judge and stern" in text.out
    assert "\\x1b[2J [bold]late" in text.out
    assert json.loads(data.out)["conditions"]["critical"]["iterations"]["value"] == 4
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    dots = re.findall(r"<circle[^>]*><title>([^<]*)", page)
    assert (len(dots), dots[1]) == (4 + 16, "threshold: 25.0% at 440")
