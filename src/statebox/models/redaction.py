"""Keeps keys out of whatever is shown or stored."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

_LOGIN = re.compile(r"^([a-zA-Z][\w+.-]*://)?([^/?#]*)@")
_QUERY_VALUE = re.compile(r"([?&](?!api-version=)[^=&]*=)([^&]*)")
_HIDDEN = "***"


def public_url(url: str, keys: Iterable[str | None] = ()) -> str:
    """The URL without its login and its query's values, where gateways put keys."""
    # A stand-in key such as "ollama" may well be the host's name too.
    url = redact(url, [key for key in keys if key and len(key) >= 16])
    return _QUERY_VALUE.sub(rf"\1{_HIDDEN}", _LOGIN.sub(r"\1", url))


def secrets_in(url: str) -> list[str]:
    login = _LOGIN.match(url)
    found = [value for _, value in _QUERY_VALUE.findall(url)]
    return [unquote(secret) for secret in (*found, login[2].split(":", 1)[-1] if login else "") if secret]


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        spellings = f"{re.escape(secret)}|{re.escape(quote(secret, safe=''))}"
        # A stand-in key such as "x" must not blank that letter in every word.
        text = re.sub(spellings if len(secret) >= 8 else rf"(?<![\w.])({spellings})(?!\.?\w)", _HIDDEN, text)
    return text
