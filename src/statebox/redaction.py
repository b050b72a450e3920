"""Keeps keys and passwords out of whatever is shown or stored."""

import os
import re
from binascii import b2a_base64
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import unquote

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
SHORTEST_SECRET = 8
_SHORTEST_KEY = 16


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """The text of a failure without `secrets`, the environment's, or any that a URL or header in it holds."""
    for secret in sorted(filter(None, {*secrets, *_ambient()}), key=len, reverse=True):
        text = _spellings(secret).sub(_HIDDEN, text)
    return _SECRET_BY_PLACE.sub(_blanked, text)


def public_url(url: str, keys: Iterable[str | None] = ()) -> str:
    """The URL without its login and its query's values, where gateways put keys."""
    for key in keys:
        if key and len(key) >= _SHORTEST_KEY:  # A stand-in such as "ollama" may well be the host's name too.
            url = _spellings(key).sub(_HIDDEN, url)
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
        if is_secret_name(name) and len(value := os.environ.get(name, "").strip()) >= SHORTEST_SECRET:
            yield value


@lru_cache(maxsize=256)
def _spellings(secret: str) -> re.Pattern[str]:
    """As it is, in base64, or with any of its marks escaped for a URL or for JSON."""
    spelt = re.sub(r"[^A-Za-z0-9]", _escaped_or_not, secret)
    # A stand-in such as "x" or "postgres" must not be blanked inside other words.
    if len(secret) < (_SHORTEST_KEY if secret.isalpha() else SHORTEST_SECRET):
        return re.compile(rf"(?<![\w.]){spelt}(?!\.?\w)")
    return re.compile(f"{spelt}|{re.escape(_base64(secret))}")


def _escaped_or_not(mark: re.Match[str]) -> str:
    escaped = "".join(f"%{byte:02x}" for byte in mark[0].encode(errors="replace"))
    return rf"(?:\\?{re.escape(mark[0])}|(?i:{escaped}))"


def _base64(text: str) -> str:
    return b2a_base64(text.encode(errors="replace"), newline=False).decode()


def _blanked(found: re.Match[str]) -> str:
    start, end = found.span(found.lastgroup or 0)
    return found.string[found.start() : start] + _HIDDEN + found.string[end : found.end()]
