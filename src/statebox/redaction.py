"""Keeps keys and passwords out of whatever is shown or stored."""

import os
import re
from binascii import b2a_base64
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

_HIDDEN = "***"
# People paste passwords with / ? and # unescaped. Digits after the colon are a port.
_LOGIN = re.compile(r"^([a-zA-Z][\w+.-]*://)?+([^/?#]*|[^/?#:\[]*:(?!\d*[/?#]).*)@")
_QUERY_VALUE = re.compile(r"([?&](?!api-version=)(?:[^=&]*=)?)([^&]*)")
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)S?(?![A-Z]|_(DIR|FILE|PATH)$)", re.IGNORECASE)
# `${NAME}` and `PASSWORD` are how a file or a message says where a password goes.
_SECRET_BY_PLACE = re.compile(
    r"(?::/+[^\s/:]{0,128}:(?!\d+[^\w@]|\$\{|PASSWORD@)(?P<login>[^\s\"']{1,256})@)"
    r"|(?:(?:[?&][\w-]{0,32}(?i:key|token|secret)|(?i:password))=(?!\$\{)(?P<value>[^\s\"'&]+))"
    r"|(?:\b(?:Basic|Bearer) (?P<header>[\w+/=.~-]{16,}))"
)
_SHORTEST_AMBIENT = 8
_SHORTEST_KEY = 16


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """The text of a failure without `secrets`, the environment's, or any that a URL or header in it holds."""
    spellings = {spelt for secret in (*secrets, *_ambient()) if secret for spelt in _spellings(secret)}
    for spelt in sorted((spelt for spelt in spellings if spelt in text), key=len, reverse=True):
        # A stand-in such as "x" or "postgres" must not be blanked inside other words.
        is_a_word = len(spelt) < _SHORTEST_AMBIENT or (spelt.isalpha() and len(spelt) < _SHORTEST_KEY)
        pattern = rf"(?<![\w.]){re.escape(spelt)}(?!\.?\w)" if is_a_word else re.escape(spelt)
        text = re.sub(pattern, _HIDDEN, text)
    return _SECRET_BY_PLACE.sub(_blanked, text)


def public_url(url: str, keys: Iterable[str | None] = ()) -> str:
    """The URL without its login and its query's values, where gateways put keys."""
    for key in keys:
        if key and len(key) >= _SHORTEST_KEY:  # A stand-in such as "ollama" may well be the host's name too.
            url = url.replace(key, _HIDDEN).replace(quote(key, safe=""), _HIDDEN)
    return _QUERY_VALUE.sub(rf"\1{_HIDDEN}", _LOGIN.sub(r"\1", url))


def secrets_in(url: str) -> list[str]:
    """Its query's values and its password, also as basic authentication sends that."""
    found = [unquote(value) for _, value in _QUERY_VALUE.findall(url)]
    if login := _LOGIN.match(url):
        user, _, password = map(unquote, login[2].partition(":"))
        found += [password or user, _base64(f"{user}:{password}")]
    return found


def is_secret_name(variable: str) -> bool:
    return _SECRET_NAME.search(variable) is not None


def _ambient() -> Iterator[str]:
    for name in os.environ:
        if is_secret_name(name) and len(value := os.environ.get(name, "").strip()) >= _SHORTEST_AMBIENT:
            yield value


def _spellings(secret: str) -> tuple[str, ...]:
    raw = secret.encode(errors="replace")
    encoded = (_base64(secret),) if len(secret) >= _SHORTEST_AMBIENT else ()
    return secret, secret.replace("/", r"\/"), quote(raw), quote(raw, safe=""), quote_plus(raw), *encoded


def _base64(text: str) -> str:
    return b2a_base64(text.encode(errors="replace"), newline=False).decode()


def _blanked(found: re.Match[str]) -> str:
    start, end = found.span(found.lastgroup or 0)
    return found.string[found.start() : start] + _HIDDEN + found.string[end : found.end()]
