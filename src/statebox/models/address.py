"""Where a model's requests go, and with which key."""

import os
import re
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from statebox.errors import InputError
from statebox.models.settings import Model
from statebox.redaction import public_url, secrets_in

OPENAI_URL = "https://api.openai.com/v1"
# With a base URL, only these prefixes name a provider: `mistral:7b` is then a model of the server's own.
_PROVIDERS_WITH_URL = ("anthropic", "google", "openai", "openai-chat", "openai-responses")


class Address(Struct, frozen=True):
    provider: str | None
    """None for an OpenAI-compatible endpoint."""
    name: str
    base_url: str | None


class Description(Struct, frozen=True):
    """All of a Model that can affect results, and nothing secret."""

    name: str
    base_url: str | None
    params: dict[str, Any]


def address_of(model: Model) -> Address:
    prefix, _, rest = model.name.partition(":")
    own_url = model.base_url and _checked_url(model.base_url)
    url = own_url or os.environ.get("OPENAI_BASE_URL")
    if rest and (prefix in _PROVIDERS_WITH_URL or not (own_url or _is_plain_name(prefix, rest, url))):
        return Address(prefix, rest, own_url or None)
    return Address(None, model.name, _checked_url(url or OPENAI_URL))


def describe(model: Model) -> Description:
    url = address_of(model).base_url
    keys = (model.api_key, os.environ.get(model.api_key_env or ""))
    return Description(model.name, url and public_url(url, keys), model.params)


def key_for(model: Model, address: Address) -> str | None:
    """The key that the user gave. OPENAI_API_KEY stands in only on hosts that it is meant for."""
    key = model.api_key
    if key is None and model.api_key_env is not None:
        key = os.environ.get(model.api_key_env)
        if not key:
            # Someone who pastes the key in place of its variable's name must not see it in a log.
            named = model.api_key_env if re.fullmatch(r"[A-Z][A-Z0-9_]*", model.api_key_env) else "named"
            raise InputError(f"The environment variable {named} for the key of {model.name} is not set.")
    elif key is None and address.provider is None and _takes_openai_key(address.base_url or ""):
        key = os.environ.get("OPENAI_API_KEY")
    key = (key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key for {model.name} holds a line break or a character that is not ASCII.")
    return key or None


def secrets_of(model: Model, address: Address) -> list[str]:
    """What a provider might quote back in an error. A header's first word may be a scheme, such as Bearer."""
    given = [key_for(model, address), *(value.split(" ", 1)[-1] for value in model.headers.values())]
    return [secret for secret in (*given, *secrets_in(address.base_url or "")) if secret]


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_plain_name(prefix: str, rest: str, default_url: str | None) -> bool:
    """Fine-tunes (`ft:gpt-4o:acme`), routes (`meta/llama:free`) and tags (`llama3:8b`) hold colons too."""
    is_route = "/" in prefix and not prefix.startswith("gateway/")
    is_tag = not prefix.replace("-", "").isalpha() or re.match(r"\d|latest$|instruct$", rest) is not None
    return prefix == "ft" or is_route or bool(default_url and is_tag)


def _takes_openai_key(url: str) -> bool:
    meant_for = urlsplit(os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI_URL)
    return urlsplit(url)[:2] == meant_for[:2] or is_loopback(url)


def _checked_url(given: str) -> str:
    """The URL without a last slash, or the `/chat/completions` that people paste with it."""
    try:
        parts = urlsplit(given.strip())
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError(
            f"The base URL {public_url(given)!r} is no http or https address. "
            "Write it like http://localhost:8000/v1."
        )
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions"), fragment="").geturl()
