"""A scriptable OpenAI-compatible server on loopback. It runs on a thread, so sync tests, async tests and
subprocesses can all use it.

    with ModelServer([calls(("get_order", {"order_id": 1})), "Done."]) as server:
        ...  # Use server.url, or server.model(); then look at server.requests.

A script is a list of answers, whose last one repeats, or a function (plain or async) from the request's body
to an answer. An answer is a text, a body from `says` or `calls`, or an `Http` such as `error(429)`.
"""

import asyncio
import inspect
import json
import re
import socket
import threading
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from statebox.models.settings import Model

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
_call_numbers = count(1)


@dataclass
class Http:
    status: int = 200
    body: object = ""
    headers: dict = field(default_factory=dict)
    cut_off: bool = False
    """Send half of the body, then drop the connection."""


def says(content, finish="stop", usage=USAGE, **more):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **more},
        "finish_reason": finish,
    }
    body = {"id": "chat-1", "object": "chat.completion", "created": 1, "model": "mock", "choices": [choice]}
    return body | ({"usage": usage} if usage else {})


def calls(*wanted, content=None, **more):
    """Each call is (name, arguments). Arguments that are text are sent as they are."""
    made = [
        {
            "id": f"call_{next(_call_numbers)}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for name, given in wanted
    ]
    return says(content, "tool_calls", tool_calls=made, **more)


def error(status, message="Something went wrong", code=None, headers=None):
    return Http(status, {"error": {"message": message, "code": code}}, headers or {})


def complaint_about(body):
    """What a strict server would refuse in this request, if anything."""
    names = [tool["function"]["name"] for tool in body.get("tools", [])]
    if len(set(names)) < len(names) or body.get("tools") == []:
        return "tools must be distinct and not empty"
    unanswered, ids = set(), set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in unanswered:
                return "a tool result answers no call"
            unanswered.remove(message["tool_call_id"])
            continue
        if unanswered:
            return "a call has no result"
        if message["role"] == "assistant" and not (message.get("content") or message.get("tool_calls")):
            return "an assistant message is blank"
        for call in message.get("tool_calls", []):
            if not call["id"] or call["id"] in ids:
                return "a call's id is missing or repeated"
            ids.add(call["id"])
            unanswered.add(call["id"])
            names.append(call["function"]["name"])
            try:
                json.loads(call["function"]["arguments"]).keys()
            except (ValueError, AttributeError):
                return "a call's arguments are no JSON object"
    if not all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names):
        return "a tool's name is not legal"
    return "a call has no result" if unanswered else None


class ModelServer:
    def __init__(self, script, *, key=None, strict=True):
        self.script = script
        self.key = key
        self.strict = strict
        self.requests = []
        self.headers = []
        self.targets = []
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.origin = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.url = f"{self.origin}/v1"

    def model(self, name="mock", **settings):
        """Settings for this server, with retries that take no time."""
        return Model(name, **{"base_url": self.url, "api_key": self.key, "retry_delay": 0.001, **settings})

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(ready),), daemon=True)
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *_):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01, handler_cancellation=True)
        await runner.setup()
        await web.SockSite(runner, self._socket, backlog=4096).start()
        ready.set()
        await self._stop.wait()
        await runner.cleanup()

    async def _handle(self, request):
        body = json.loads(await request.read())
        self.requests.append(body)
        self.headers.append(request.headers)
        self.targets.append(request.raw_path)
        answer = await self._answer(request, body)
        if not isinstance(answer, Http):
            answer = Http(body=says(answer) if isinstance(answer, str) else answer)
        data = answer.body if isinstance(answer.body, bytes | str) else json.dumps(answer.body)
        data = data.encode() if isinstance(data, str) else data
        headers = {"Content-Type": "application/json", **answer.headers}
        if not answer.cut_off:
            return web.Response(status=answer.status, body=data, headers=headers)
        response = web.StreamResponse(
            status=answer.status, headers=headers | {"Content-Length": str(len(data))}
        )
        await response.prepare(request)
        await response.write(data[: len(data) // 2])
        request.transport.close()
        return response

    async def _answer(self, request, body):
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return error(401, f"Incorrect API key provided: {given}", "invalid_api_key")
        if self.strict and request.path != "/v1/chat/completions":
            return error(404, "Not Found")
        if self.strict and (complaint := complaint_about(body)):
            return error(400, complaint)
        if not callable(self.script):
            return self.script[min(len(self.requests), len(self.script)) - 1]
        answer = self.script(body)
        return await answer if inspect.isawaitable(answer) else answer
