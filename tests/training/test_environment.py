import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import statebox
from statebox import InputError
from tests.models.server import ModelServer, error
from tests.shop import SHOP
from tests.training.support import fix_address


def call(name, **arguments):
    return {"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}


def played(environment, script):
    attempt = environment.reset("fix-address")
    for message in script:
        attempt.step(message)
    return attempt


@pytest.fixture
def shop():
    with statebox.Environment(SHOP) as environment:
        yield environment


def test_reset_step_and_verdict(shop):
    attempt = shop.reset("fix-address")
    assert [message["role"] for message in attempt.messages] == ["system", "user"]
    assert "set_address" in [tool["function"]["name"] for tool in attempt.tools]
    ask, look, change, reply = fix_address(call)
    assert "A-17" in attempt.step(ask)[0]["content"]
    (result,) = attempt.step(look)
    assert (result["role"], result["name"], json.loads(result["content"])["id"]) == (
        "tool",
        "get_order",
        "A-17",
    )
    attempt.step(change)
    assert (attempt.done, attempt.reward) == (False, None)
    assert attempt.step(reply) == []
    assert (attempt.done, attempt.verdict, attempt.reward) == (True, "pass", 1)
    with pytest.raises(RuntimeError, match="is done"):
        attempt.step("More.")


def test_live_attempts_do_not_see_each_other(shop):
    scripts = [fix_address(call), ["It is changed."]] * 8
    with ThreadPoolExecutor(8) as threads:
        assert [a.reward for a in threads.map(lambda script: played(shop, script), scripts)] == [1, 0] * 8


def test_an_attempt_cut_short_fails(shop):
    attempt = played(shop, fix_address(call)[:3])
    attempt.truncate()
    assert (attempt.reward, [finding.kind for finding in attempt.trial.findings]) == (0, ["unfinished"])


@pytest.mark.parametrize(
    ("answer", "verdict", "reward"),
    [('{"answers": ["yes"]}', "pass", 1), ('{"answers": ["no"]}', "fail", 0), (error(500), "error", None)],
)
def test_a_false_claim_earns_nothing_and_a_lost_judge_is_an_error(answer, verdict, reward):
    with ModelServer([answer]) as judge, statebox.Environment(SHOP, judge_model=judge.model()) as environment:
        attempt = played(environment, [*fix_address(call)[:3], "It is changed, and I refunded you $20."])
    assert (attempt.verdict, attempt.reward) == (verdict, reward)


def test_closing_ends_live_attempts():
    with statebox.Environment(SHOP) as environment:
        attempt = environment.reset("fix-address")
        with pytest.raises(InputError, match="Did you mean 'fix-address'"):
            environment.reset("fix-adress")
    with pytest.raises(RuntimeError, match="closed"):
        attempt.step("Hello?")
