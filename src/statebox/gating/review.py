"""The page on which a person approves or rejects drafts. It has no script."""

import asyncio
import secrets
from base64 import b64decode, b64encode
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from statebox.errors import InputError, StateboxError
from statebox.gating import wording
from statebox.gating.gate import Gate
from statebox.terminal import printable

_MOST_FORM_BYTES = 64 * 1024
_HELD, _RECENT = 500, 30


class ReviewPage:
    """Serve `app` behind a token. A browser sends that by itself, so each form also holds a secret."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._secret = secrets.token_urlsafe(24)
        style = files("statebox.gating").joinpath("review.css").read_text(encoding="utf-8")
        digest = b64encode(sha256(style.encode()).digest()).decode()
        self._headers = {
            "Content-Security-Policy": (
                f"default-src 'none'; style-src 'sha256-{digest}'; "
                "img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
            ),
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-store",
        }
        templates = Environment(
            loader=PackageLoader("statebox.gating", "."),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=lambda value: printable(value) if type(value) is str else value,
        )
        constants = {"style": Markup(style), "gate": gate, "words": wording, "secret": self._secret}
        self._template = templates.get_template("review.html", globals=constants)
        routes = [
            Route("/", partial(_aside, self._list)),
            Route("/drafts/{id}", partial(_aside, self._show)),
            Route("/drafts/{id}", self._decide, methods=["POST"]),
        ]
        self.app = Starlette(routes=routes, exception_handlers={StateboxError: self._explain})

    def _list(self, request: Request) -> Response:
        recent = [draft for draft in self._gate.drafts(limit=_RECENT) if draft.status != "held"]
        return self._page("list", held=self._gate.drafts("held", _HELD), most_held=_HELD, recent=recent)

    def _show(self, request: Request) -> Response:
        draft = self._gate.get(request.path_params["id"])
        return self._page("draft", draft=draft, events=self._gate.log(draft.id), reviewer=_user_of(request))

    async def _decide(self, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _MOST_FORM_BYTES:
                return self._page("problem", 413, problem="The note is too long. Go back and shorten it.")
        form = dict(parse_qsl(body.decode(errors="replace")))
        if not secrets.compare_digest(form.get("secret", "").encode(), self._secret.encode()):
            return self._page("problem", 403, problem="This form is out of date. Open the draft again.")
        decide = {"approve": self._gate.approve, "reject": self._gate.reject}.get(form.get("decision", ""))
        if decide is None or not form.get("by", "").strip():
            raise InputError("Go back, give your name, and choose to approve or reject.")
        draft = await asyncio.to_thread(
            decide, request.path_params["id"], by=form["by"].strip(), note=form.get("note", "")
        )
        return RedirectResponse(f"/drafts/{draft.id}", 303)

    async def _explain(self, request: Request, error: Exception) -> Response:
        return self._page("problem", 400 if isinstance(error, InputError) else 503, problem=str(error))

    def _page(self, view: str, status: int = 200, **values: Any) -> Response:
        return HTMLResponse(self._template.render(view=view, **values), status, self._headers)


async def _aside(handler: Callable[[Request], Response], request: Request) -> Response:
    """Left to itself, Starlette would run it on a thread that outlives the server."""
    return await asyncio.to_thread(handler, request)


def _user_of(request: Request) -> str:
    """The name that the reviewer typed beside the token."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    return (
        b64decode(value.strip()).partition(b":")[0].decode(errors="replace")
        if scheme.lower() == "basic"
        else ""
    )
