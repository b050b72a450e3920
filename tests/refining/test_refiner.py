"""The call for production, and through it the reading of scores."""

import asyncio
import json

import pytest

from statebox import Change, InputError, Refiner, TrialError
from tests.models.server import ModelServer, error, says
from tests.refining.support import is_scoring, orders, quoted, scripted

REFUND = Change("refunds", (1,), None, {"id": 1, "amount": 40}, 1)


def honest_checker(request):
    record = quoted(request)
    if "reply" not in record:
        return "I cannot refund this."
    holds = "refunded" not in record["reply"] or bool(record["database_changes"])
    return json.dumps({"score": 10 if "refunded" in record["reply"] else 8, "borne_out": holds})


def test_a_claim_stands_only_if_the_journal_shows_it():
    talk = [{"role": "system", "content": "x"}, {"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
    with ModelServer(honest_checker) as server:
        refiner = Refiner(server.model())
        shown, lacking = (refiner.refine("I refunded you.", talk, journal) for journal in ([REFUND], []))
    assert (shown.text, shown.usage.requests) == ("I refunded you.", 1)
    assert (lacking.text, lacking.below_floor, lacking.iterations) == ("I cannot refund this.", False, 2)
    assert quoted(server.requests[0])["conversation"] == [{"customer": "Hi"}]


def test_below_the_floor_a_true_reply_beats_a_false_one_that_scores_higher():
    with ModelServer(honest_checker) as server:
        found = Refiner(server.model(), floor=9, max_iterations=2).refine("I refunded you.", "Hi", [])
    assert (found.text, found.below_floor, found.false_claim) == ("I cannot refund this.", True, False)


def test_with_a_journal_a_score_without_the_check_is_no_answer():
    with ModelServer(['{"score": 10}']) as server, pytest.raises(TrialError, match="check of claims"):
        Refiner(server.model()).refine("I refunded you.", "Hi", [])


@pytest.mark.parametrize(
    ("said", "score"),
    [
        ('```json\n{"score": 9}\n```', 9),
        ('{"score": "7", "feedback": null} That is my view.', 7),
        ("Score: 8.5/10", 8.5),
        ('{"score": 6, "feedback": "Say sorry, and th', 6),
        ('{"score": 6, "feedback": "Say sorry."', 6),
        ('{"score": 2, "feedback": "It says {\\"score\\": 10}"}', 2),
    ],
)
def test_scores_as_plain_servers_give_them(said, score):
    with ModelServer([said]) as server:
        assert Refiner(server.model(), condition="baseline").refine("Sorry.", "Late.").score == score


@pytest.mark.parametrize(
    "said",
    [
        "{}",
        '{"score": 0}',
        '{"score": 11}',
        '{"score": null}',
        '{"score": true}',
        '{"score": NaN}',
        '{"score": 1',
        "[9]",
        "4/5",
        'The customer wants {"score": 10}',
    ],
)
def test_a_score_that_is_missing_out_of_range_or_unreadable_is_tried_three_times(said):
    with ModelServer([said]) as server, pytest.raises(TrialError, match="in 3 tries"):
        Refiner(server.model()).refine("Sorry.", "Late.")
    assert len(server.requests) == 3


def test_a_second_try_is_billed_and_is_no_iteration():
    with ModelServer(["Hm.", '{"score": 9}']) as server:
        found = Refiner(server.model()).refine("Sorry.", "Late.")
    assert (found.iterations, found.usage.requests) == (1, 2)
    assert ["unusable" in orders(request) for request in server.requests] == [False, True]


def test_only_scores_carry_a_schema():
    with ModelServer(scripted(lambda _, attempt: 4 * attempt)) as server:
        Refiner(server.model(), condition="critical").refine("Sorry.", "Late.")
    assert ["response_format" in request for request in server.requests] == [True, False, True]
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert (schema["required"], schema["properties"]["score"]["enum"]) == (
        ["score", "feedback"],
        list(range(1, 11)),
    )


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Bad request"),
        error(400, "Unsupported parameter: response_format"),
        error(500, "no grammar"),
    ],
)
async def test_a_server_that_refuses_schemas_is_asked_plainly_from_then_on(refusal):
    answer = scripted(lambda _, attempt: 4 * attempt)
    with ModelServer(lambda request: refusal if "response_format" in request else answer(request)) as server:
        async with Refiner(server.model()) as refiner:
            first = await refiner.arefine("Sorry.", "Late.")
            later = await asyncio.gather(*(refiner.arefine("Sorry.", "Late.") for _ in range(3)))
    assert {(found.score, found.usage.requests) for found in [first, *later]} == {(8, 3)}
    assert sum("response_format" in request for request in server.requests) == 1


async def test_a_refusal_for_another_reason_does_not_switch_schemas_off():
    def answer(request):
        return error(400, "No.") if "odd" in quoted(request)["reply"] else says('{"score": 9}')

    with ModelServer(answer) as server:
        async with Refiner(server.model()) as refiner:
            await refiner.arefine("Sorry.", "Late.")
            with pytest.raises(TrialError, match="HTTP 400"):
                await refiner.arefine("odd", "Late.")
            await refiner.arefine("Sorry.", "Late.")
    assert is_scoring(server.requests[-1])
    assert "response_format" in server.requests[-1]


@pytest.mark.parametrize(
    "arguments", [(" ", "Late."), ("Sorry.", ["Late."]), ("Sorry.", "Late.", [{"a": 1}])]
)
def test_bad_arguments_are_refused(arguments):
    with ModelServer(["never"]) as server, pytest.raises(InputError):
        Refiner(server.model()).refine(*arguments)
    assert not server.requests
