"""Turns away requests for another host, from another site, or without the token."""

import re
from base64 import b64decode
from collections.abc import Sequence
from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from statebox.hosting.address import Address

_HOST = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::\d+)?")


class Guard:
    """Paths that start with one of `tokenless` check a secret of their own, or hold nothing to protect."""

    def __init__(self, app: ASGIApp, address: Address, tokenless: Sequence[str] = ()) -> None:
        self._app = app
        self._address = address
        self._tokenless = tuple(tokenless)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope), scope["path"])
        if refusal is None:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # Before the handshake, this is a 403.
        else:
            await refusal(scope, receive, send)

    def _refusal(self, headers: Headers, path: str) -> Response | None:
        host = ",".join(headers.getlist("host")).lower()
        named = _HOST.fullmatch(host)
        if not (named and self._address.answers_to(named[1] or named[2])):
            return PlainTextResponse("This server does not answer to that name. See --allow-host.", 421)
        if any(
            sent.lower() not in (f"http://{host}", f"https://{host}") for sent in headers.getlist("origin")
        ):
            return PlainTextResponse("Pages of other sites may not use this server.", 403)
        token = self._address.token
        if token and not path.startswith(self._tokenless) and not has_token(headers, token):
            return PlainTextResponse(
                "Send the server's token as `Authorization: Bearer TOKEN`, or as the password.",
                401,
                {"WWW-Authenticate": 'Basic realm="statebox"'},
            )
        return None


def has_token(headers: Headers, token: str) -> bool:
    """As a bearer token, or as the password of any user, which is all that some clients can send."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    given = value.strip().encode()
    if scheme.lower() == "basic":
        try:
            given = b64decode(given).partition(b":")[2]
        except ValueError:
            return False
    return scheme.lower() in ("basic", "bearer") and compare_digest(given, token.encode())
