import pytest

from statebox.models.prices import has_price
from statebox.models.settings import Model, Price
from tests.models.server import says

USED = {
    "prompt_tokens": 1000,
    "completion_tokens": 300,
    "total_tokens": 1300,
    "prompt_tokens_details": {"cached_tokens": 600},
    "completion_tokens_details": {"reasoning_tokens": 200},
}


@pytest.mark.parametrize(
    ("settings", "millionths"),
    [
        ({"name": "gpt-4o-mini"}, 400 * 0.15 + 600 * 0.075 + 300 * 0.6),
        ({"name": "gpt-4o-mini", "price": Price(2, 10, cached=1)}, 400 * 2 + 600 * 1 + 300 * 10),
        ({"price": Price(2, 10)}, 1000 * 2 + 300 * 10),
        ({"price": Price(0, 0)}, 0),
    ],
)
async def test_cached_input_is_cheaper_and_reasoning_is_paid_once(talk, settings, millionths):
    chat = talk([says("Hi", usage=USED)], **settings)
    await chat.ask()
    await chat.ask()
    used = chat.usage
    assert used.cost == pytest.approx(2 * millionths / 1e6)
    counts = (used.input_tokens, used.cached_tokens, used.output_tokens, used.reasoning_tokens)
    assert counts == (2000, 1200, 600, 400)


async def test_reasoning_that_only_the_total_counts_is_paid_too(talk):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115, "prompt_cache_hit_tokens": 4}
    chat = talk([says("Hi", usage=usage)])
    await chat.ask()
    assert (chat.usage.output_tokens, chat.usage.reasoning_tokens, chat.usage.cached_tokens) == (105, 100, 4)


async def test_an_unknown_price_is_unknown(talk):
    chat = talk(["Hi"])
    await chat.ask()
    assert (chat.usage.cost, chat.usage.input_tokens) == (None, 100)


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": 9}])
async def test_one_reply_without_token_counts_makes_the_cost_unknown(talk, usage):
    chat = talk(["Hi", says("Hi", usage=usage), "Hi"], price=Price(1, 1))
    for _ in range(3):
        await chat.ask()
    assert (chat.usage.cost, chat.usage.requests) == (None, 3)


@pytest.mark.parametrize(
    ("model", "known"),
    [
        (Model("gpt-4o"), True),
        (Model("anthropic:claude-sonnet-4-5"), True),
        (Model("openai-chat:gpt-4o"), True),
        (Model("openai/gpt-4o", "https://openrouter.ai/api/v1"), True),
        (Model("claude-sonnet-4-5", "https://gateway.invalid/v1"), True),
        (Model("deepseek-chat", "https://api.deepseek.com/v1"), True),
        (Model("deepseek-chat", "https://own-server.invalid/v1"), False),
        (Model("gpt-oss-120b", "http://localhost:8000/v1"), False),
        (Model("no-such-model"), False),
    ],
)
def test_a_list_price_applies_only_where_its_provider_is_paid(model, known):
    assert has_price(model) is known
