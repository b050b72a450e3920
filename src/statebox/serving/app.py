"""The server's routes."""

from contextlib import suppress
from typing import Any

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from statebox.hosting.endpoints import SECRET_PATHS
from statebox.hosting.listener import MOST_REQUEST_BYTES
from statebox.models.wire import encode
from statebox.runs.info import stamp
from statebox.serving.desk import Desk
from statebox.serving.protocol import Action, Envelope, Refusal, Reset, State, checked, parsed, schemas
from statebox.serving.session import Session

TOKENLESS = ("/health", SECRET_PATHS)
_STATUS = {"CAPACITY_REACHED": 503, "SESSION_ERROR": 404}


def application(desk: Desk) -> Starlette:
    about = {
        "name": desk.suite.name,
        "description": "Business tasks, graded by what changed in the database.",
        "version": stamp()["version"],
    }
    pages = {
        "/health": {"status": "healthy"},
        "/metadata": about,
        "/schema": schemas(),
        "/tasks": {"tasks": list(desk.suite.tasks)},
    }

    async def page(request: Request) -> Response:
        return _json(pages[request.scope["path"]])

    async def start(request: Request) -> Response:
        session = desk.open(checked(await _body(request), Reset), _base_url(request), keep=True)
        return _json(await session.opening(), 201)

    async def episode(request: Request) -> Response:
        session = desk.find(request.path_params["id"])
        if request.method == "POST":
            return _json(await session.step(checked(await _body(request), Action)))
        if request.method == "DELETE":
            await session.close()
            desk.forget(session.id)
        return _json(session.state())

    async def socket(websocket: WebSocket) -> None:
        await _Conversation(desk, websocket).hold()

    return Starlette(
        routes=[
            *(Route(path, page) for path in pages),
            Route("/episodes", start, methods=["POST"]),
            Route("/episodes/{id}", episode, methods=["GET", "POST", "DELETE"]),
            WebSocketRoute("/ws", socket),
            Mount(SECRET_PATHS, desk.endpoints),
        ],
        exception_handlers={Refusal: _refused, 404: _lost, ClientDisconnect: _lost},
    )


class _Conversation:
    """One websocket, which owns one episode at a time."""

    def __init__(self, desk: Desk, websocket: WebSocket) -> None:
        self._desk = desk
        self._websocket = websocket
        self._session: Session | None = None

    async def hold(self) -> None:
        websocket = self._websocket
        await websocket.accept()
        try:
            with suppress(WebSocketDisconnect, RuntimeError):  # Either one means that the client has gone.
                while (heard := await websocket.receive())["type"] == "websocket.receive":
                    try:
                        message = checked(parsed(heard.get("text") or heard.get("bytes") or ""), Envelope)
                        if message.type == "close":
                            await websocket.close()
                            return
                        answer = await self._answer(message)
                    except Refusal as refusal:
                        answer = Envelope("error", _told(refusal))
                    await websocket.send_text(encode(answer).decode())
        finally:
            await self._let_go()

    async def _answer(self, message: Envelope) -> Envelope:
        if message.type == "reset":
            reset = checked(message.data, Reset)
            if reset.test_uid is not None:
                self._desk.task_for(reset)  # A mistyped id leaves the present episode be.
            await self._let_go()
            self._session = self._desk.open(reset, _base_url(self._websocket))
            return Envelope("observation", await self._session.opening())
        if message.type == "state":
            return Envelope("state", self._session.state() if self._session else State())
        if message.type != "step":
            raise Refusal("UNKNOWN_TYPE", "A message's type is reset, step, state or close.")
        if self._session is None:
            raise Refusal("SESSION_ERROR", "There is no episode yet. Send a reset first.")
        return Envelope("observation", await self._session.step(checked(message.data, Action)))

    async def _let_go(self) -> None:
        if session := self._session:
            self._session = None
            await session.close()


async def _body(request: Request) -> Any:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_REQUEST_BYTES:
            raise Refusal("VALIDATION_ERROR", f"A request holds at most {MOST_REQUEST_BYTES >> 20} MB.")
    return parsed(bytes(body) or b"{}")


def _base_url(connection: HTTPConnection) -> str:
    """As this client reaches the server. The guard has checked the name."""
    scheme = "https" if connection.headers.get("x-forwarded-proto") in ("https", "wss") else "http"
    return f"{scheme}://{connection.headers['host']}"


def _json(value: Any, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


def _told(refusal: Refusal) -> dict[str, str]:
    return {"message": str(refusal), "code": refusal.code}


async def _refused(_: HTTPConnection, refusal: Exception) -> Response:
    assert isinstance(refusal, Refusal)
    return _json(_told(refusal), _STATUS.get(refusal.code, 400))


async def _lost(*_: object) -> Response:
    """OpenEnv's own POST /reset and /step keep no state between requests, so they cannot hold an episode."""
    return _json({"message": "Open an episode with POST /episodes, or over the websocket /ws."}, 404)
