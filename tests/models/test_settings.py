"""Names, URLs and keys."""

import subprocess
import sys

import pytest
from rich.pretty import pretty_repr

from statebox.errors import InputError
from statebox.models.address import address_of, describe, key_for
from statebox.models.connect import connect
from statebox.models.settings import Model, Price
from tests.models.server import ModelServer, error

KEY = "sk-test/0123456789"
ELSEWHERE = "http://models.invalid/v1"


@pytest.mark.parametrize(
    ("name", "base_url", "default_url", "provider"),
    [
        ("gpt-4o", None, None, None),
        ("ft:gpt-4o:acme::7", None, None, None),
        ("llama3:8b", ELSEWHERE, None, None),
        ("mistral:7b", ELSEWHERE, None, None),
        ("mistral:7b", None, ELSEWHERE, None),
        ("meta-llama/llama-3:free", None, ELSEWHERE, None),
        ("mistral:mistral-large-latest", None, ELSEWHERE, "mistral"),
        ("bedrock:us.amazon.nova-pro-v1:0", None, None, "bedrock"),
        ("anthropic:claude-sonnet-4-5", ELSEWHERE, None, "anthropic"),
    ],
)
def test_a_colon_does_not_always_name_a_provider(monkeypatch, name, base_url, default_url, provider):
    monkeypatch.setenv("OPENAI_BASE_URL", default_url or "")
    assert address_of(Model(name, base_url)).provider == provider


@pytest.mark.parametrize(
    ("model", "default_url", "key"),
    [
        (Model("m"), "", KEY),
        (Model("m"), ELSEWHERE, KEY),
        (Model("m", "http://localhost:8000/v1"), "", KEY),
        (Model("m", ELSEWHERE), "", None),
        (Model("m", "http://api.openai.com/v1"), "", None),
        (Model("m", "https://api.openai.com/v1"), ELSEWHERE, None),
        (Model("m", ELSEWHERE, api_key_env="OPENAI_API_KEY"), "", KEY),
        (Model("m", api_key=" own\r\n"), "", "own"),
        (Model("anthropic:m"), "", None),
    ],
)
def test_the_default_key_goes_only_where_it_is_meant_to(monkeypatch, model, default_url, key):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", default_url)
    assert key_for(model, address_of(model)) == key


@pytest.mark.parametrize("path", ["/v1/", "/v1/chat/completions", "/v1 "])
async def test_urls_as_people_paste_them(talk, path):
    assert (await talk(["Hi"], path=path).ask()).content == "Hi"


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: Model("gpt-4o"), "OPENAI_API_KEY"),
        (lambda: Model(" "), "name is empty"),
        (lambda: Model("m", "localhost:8000/v1"), "no http or https address"),
        (lambda: Model("m", "http://localhost:port"), "no http or https address"),
        (lambda: Model("m", ELSEWHERE, api_key_env="TEAM_API_KEY"), "TEAM_API_KEY .* not set"),
        (lambda: Model("m", ELSEWHERE, api_key_env=KEY), "not set"),
        (lambda: Model("m", ELSEWHERE, api_key=f"{KEY}\nX: y"), "line break"),
        (lambda: Model("m", ELSEWHERE, headers={"X-Key": f"{KEY}\nX: y"}), "line break"),
        (lambda: Model("m", requests_per_minute=0), "requests_per_minute must be a number above 0"),
        (lambda: Model("m", price=Price(-1, 1)), "price of input"),
    ],
)
def test_bad_settings_are_refused_before_any_request(make, said):
    with pytest.raises(InputError, match=said) as raised:
        connect(make())
    assert KEY not in str(raised.value)


def test_no_key_shows_in_a_model_or_its_description():
    url = f"https://me:pass-word@models.invalid/{KEY}/v1?api-version=2024-10-21&code=in-query"
    model = Model("m", url, KEY, {"temperature": 0}, headers={"X-Key": "in-header"}, retries=1)
    for shown in (repr(model), pretty_repr(model), repr(describe(model))):
        assert not [secret for secret in (KEY, "pass-word", "in-query", "in-header") if secret in shown]
        assert "api-version=2024-10-21" in shown


def test_a_description_covers_only_what_affects_results():
    plain = Model("m", ELSEWHERE, params={"seed": 1})
    tuned = Model("m", f"{ELSEWHERE}/", KEY, {"seed": 1}, price=Price(1, 2), requests_per_minute=9, retries=0)
    assert describe(plain) == describe(tuned) != describe(Model("m", ELSEWHERE))
    assert tuned.shared_by(3).requests_per_minute == 3


async def test_no_key_shows_in_what_a_provider_says(talk):
    echo = error(401, f"Wrong: {KEY}, in-header and /v1?code=in-query")
    chat = talk([echo], path="/v1?code=in-query", api_key=KEY, headers={"X-Key": "in-header"})
    with pytest.raises(InputError, match=r"HTTP 401: Wrong: \*\*\*, \*\*\* and") as raised:
        await chat.ask()
    assert "in-query" not in str(raised.value)
    assert chat.server.targets == ["/v1/chat/completions?code=in-query"]


async def test_a_proxy_from_the_environment_is_used_but_not_for_loopback(talk, monkeypatch):
    with ModelServer(["By proxy"]) as proxy:
        monkeypatch.setenv("http_proxy", proxy.origin)
        assert (await talk(["Direct"], base_url=ELSEWHERE).ask()).content == "By proxy"
        assert (await talk(["Direct"]).ask()).content == "Direct"
        assert len(proxy.requests) == 1


def test_a_local_model_loads_neither_the_price_list_nor_the_providers():
    program = (
        "import sys; from statebox.models import connect, prices, settings;"
        "model = settings.Model('qwen3:8b', 'http://127.0.0.1/v1');"
        "connect.connect(model); prices.has_price(model);"
        "print([name for name in ('genai_prices', 'pydantic_ai') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
