"""A mock model in its own process: a scripted agent, user and judge behind one OpenAI-compatible URL.

    python -m benchmarks.mock_model SUITE --port 8000 [--latency SECONDS]

The model `agent` plays the reference of the task that it finds in the conversation. The model `user` names
its task when asked, and leaves when the agent has finished. Any other model is a judge that says yes.
GET /counts gives the requests by role, and the trials begun by task, since the last DELETE /counts.
"""

import argparse
import asyncio
import json
import socket
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from benchmarks.measure import ROOT, running, wait_until
from statebox.episode.users import LEAVE
from statebox.suites.load import load_suite
from statebox.tasks.task import Call, Say, Task

QUESTION = "Could you give me your case number?"
ANSWER = "My case number is "
CLOSING = "That is all taken care of."
_encode = msgspec.json.Encoder(decimal_format="number").encode

Json = dict[str, Any]


class Players:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self.begun: Counter[str] = Counter()
        self._tasks = {task.id: task for task in tasks}
        self._clues = {task.id: _clues(task) for task in tasks}
        openings = Counter(_squeezed(task.user.opens or "") for task in tasks)
        # The agent asks wherever the user has facts to give, or the opening does not tell the task.
        self._by_opening = {
            opening: task
            for task in tasks
            if openings[opening := _squeezed(task.user.opens or "")] == 1
            and not (task.user.knows or task.user.notes)
        }
        self._task_behind = cache(self._find_task)

    def agent(self, messages: list[Json]) -> Json:
        for position, message in enumerate(messages):
            if message["role"] == "user" and (task := self._task_named(_text(message))):
                step = sum(later["role"] == "assistant" for later in messages[position:])
                self.begun[task.id] += step == 0
                return _reference_step(task, step)
        return {"content": QUESTION}

    def user(self, messages: list[Json]) -> Json:
        heard = " ".join(_text(message) for message in messages)
        task = self._task_behind(heard.partition(CLOSING)[0])
        leaves = (*task.user.leave_markers, LEAVE)[0]
        return {"content": leaves if CLOSING in heard else ANSWER + task.id}

    def judge(self, messages: list[Json]) -> Json:
        request = _text(messages[-1])
        if request.startswith('{"evidence"'):
            return {"content": json.dumps({"answers": ["yes"] * len(json.loads(request)["questions"])})}
        if "expectedOutcomes" in request:  # tau2's own judge.
            result = {"expectedOutcome": "all", "reasoning": "Scripted.", "metExpectation": True}
            return {"content": json.dumps({"results": [result]})}
        return {"content": "Yes"}

    def _task_named(self, said: str) -> Task | None:
        if said.startswith(ANSWER):
            return self._tasks[said.removeprefix(ANSWER)]
        return self._by_opening.get(_squeezed(said))

    def _find_task(self, heard: str) -> Task:
        """The task whose brief is in the user's prompt; the longest, as one brief may extend another."""
        text = _squeezed(heard)
        fitting = (id for id, clues in self._clues.items() if all(clue in text for clue in clues))
        return self._tasks[max(fitting, key=lambda id: sum(map(len, self._clues[id])))]


def _reference_step(task: Task, step: int) -> Json:
    calls = [call for call in task.reference or () if isinstance(call, Call)]
    if step < len(calls):
        function = {"name": calls[step].name, "arguments": _encode(calls[step].arguments).decode()}
        return {
            "content": None,
            "tool_calls": [{"id": f"call_{step}", "type": "function", "function": function}],
        }
    words = [said.text for said in task.reference or () if isinstance(said, Say)]
    return {"content": " ".join([CLOSING, *words, task.etiquette.done_marker or ""]).strip()}


def _clues(task: Task) -> list[str]:
    user = task.user
    facts = (user.prompt or user.notes, user.wants, *user.knows.values())
    return [_squeezed(clue) for clue in (user.opens or "", *facts)]


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _text(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def application(players: Players, latency: float, hold: bool) -> web.Application:
    requests: Counter[str] = Counter()

    async def complete(request: web.Request) -> web.Response:
        data = await request.read()
        body = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        model = msgspec.json.decode(body["model"])
        role = model if model in ("agent", "user") else "judge"
        requests[role] += 1
        message = {"role": "assistant"} | getattr(players, role)(msgspec.json.decode(body["messages"]))
        if hold and CLOSING in (message["content"] or ""):
            requests["held"] += 1
            await asyncio.Event().wait()
        if latency:
            await asyncio.sleep(latency)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        usage = {
            "prompt_tokens": len(data) // 4,
            "completion_tokens": 20,
            "total_tokens": len(data) // 4 + 20,
        }
        answer = {"id": "mock", "object": "chat.completion", "created": 1, "model": model, "usage": usage}
        answer["choices"] = [{"index": 0, "message": message, "finish_reason": finish}]
        return web.Response(body=_encode(answer), content_type="application/json")

    async def counts(request: web.Request) -> web.Response:
        response = web.json_response({"requests": requests, "begun": players.begun})
        if request.method == "DELETE":
            requests.clear()
            players.begun.clear()
        return response

    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", complete)
    app.router.add_route("*", "/counts", counts)
    return app


class Mock:
    def __init__(self, port: int) -> None:
        self._port = port
        self.url = f"http://127.0.0.1:{port}/v1"

    def counts(self, reset: bool = False) -> dict[str, Counter[str]]:
        connection = HTTPConnection("127.0.0.1", self._port)
        connection.request("DELETE" if reset else "GET", "/counts")
        with connection.getresponse() as response:
            counts = {name: Counter(each) for name, each in json.load(response).items()}
        connection.close()
        return counts


@contextmanager
def mock_model(suite: Path, *options: str) -> Iterator[Mock]:
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.mock_model", suite, "--port", port, *options]
    with running(command, {"PYTHONPATH": str(ROOT)}) as process:
        wait_until(lambda: is_listening(process, port), process)
        yield Mock(port)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def is_listening(process: Any, port: int) -> bool:
    return any(each.status == "LISTEN" and each.laddr.port == port for each in process.net_connections())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--task", action="append", default=[], help="as in statebox run")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--latency", type=float, default=0, help="seconds before each answer")
    parser.add_argument("--hold", action="store_true", help="never send the agent's last message")
    options = parser.parse_args()
    players = Players(list(load_suite(options.suite, options.task).tasks.values()))
    app = application(players, options.latency, options.hold)
    web.run_app(app, host="127.0.0.1", port=options.port, access_log=None, backlog=4096, shutdown_timeout=0.1)


if __name__ == "__main__":
    main()
