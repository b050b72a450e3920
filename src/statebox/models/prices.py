"""What a request cost, from the user's own price or the list that ships with genai-prices."""

import re
from collections.abc import Callable
from functools import partial

from statebox.models.address import Address, address_of, is_loopback
from statebox.models.endpoint import Tokens
from statebox.models.settings import Model, Price

Pricer = Callable[[Tokens], float]

# Nobody can host these models themselves, so an unknown host that serves one is a gateway to its maker.
_HOSTED_ONLY = re.compile(r"(ft:)?(gpt-\d|o\d|chatgpt-|claude-|gemini-|grok-)", re.IGNORECASE)


def has_price(model: Model) -> bool:
    return pricer_for(model) is not None


def pricer_for(model: Model) -> Pricer | None:
    return partial(_own_cost, model.price) if model.price else _listed(address_of(model))


def _own_cost(price: Price, tokens: Tokens) -> float:
    cached = price.input if price.cached is None else price.cached
    fresh = tokens.input - tokens.cached
    return (fresh * price.input + tokens.cached * cached + tokens.output * price.output) / 1e6


def _listed(address: Address) -> Pricer | None:
    places: list[tuple[str | None, str | None]] = []
    if address.base_url is None:
        places.append((address.provider, None))
    elif not is_loopback(address.base_url):
        places.append((None, address.base_url))
    if _HOSTED_ONLY.match(address.name):
        places.append((None, None))
    for provider, url in places:
        cost = partial(_listed_cost, address.name, provider, url)
        try:
            cost(Tokens(1, 1))
        except LookupError:
            continue
        return cost
    return None


def _listed_cost(name: str, provider: str | None, url: str | None, tokens: Tokens) -> float:
    # The list takes most of a second to load, which a run on a local model never pays.
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.input,
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.cache_written,
        output_tokens=tokens.output,
        output_reasoning_tokens=tokens.reasoning,
    )
    priced = (
        calc_price(usage, name, provider_api_url=url)
        if url
        else calc_price(usage, name, provider_id=provider)
    )
    return float(priced.total_price)
