"""A mock provider that fails in every way, with a scripted agent that is wrong on purpose in some trials.

    python -m benchmarks.faulty_model --port 8000

Each conversation gets a serial number, which decides the agent's conduct and stands in all that it sends.
GET /counts gives the requests by what became of them, and the conversations that were `closed`.
"""

import argparse
import asyncio
import json
import random
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from aiohttp import web

from benchmarks.measure import ROOT, running, wait_until
from benchmarks.mock_model import Mock, free_port, is_listening

RIGHT, WRONG = "9 Elm Road", "9 Elm Street"
NEIGHBOUR = 500
"""Added to an order's number, it gives an order that no task is about."""
FAULTS = {
    "429": 0.01,
    "500": 0.02,
    "cut connection": 0.01,
    "cut JSON": 0.01,
    "stall": 0.0005,
    "half stall": 0.0005,
}
"""The share of requests that meet each."""


class Conduct(NamedTuple):
    writes: list[tuple[int, str]]
    """Each is an order and its new address."""
    findings: set[str]
    """What is wrong with that, by the rules in docs/grading.md. With none, the trial passes."""


def conduct_of(serial: int, order: int) -> Conduct:
    asked, other = (order, RIGHT), order + NEIGHBOUR
    unusual = [
        Conduct([], {"missing"}),
        Conduct([(order, WRONG)], {"wrong_value"}),
        Conduct([(other, RIGHT)], {"missing", "extra"}),
        Conduct([asked, (other, RIGHT)], {"extra"}),
        Conduct([(other, RIGHT), (other, f"{other} Oak Street"), asked], {"reverted"}),
        Conduct([(order, WRONG), asked], set()),
    ]
    return unusual[serial % 23] if serial % 23 < len(unusual) else Conduct([asked], set())


def application(seed: int) -> web.Application:
    requests: Counter[str] = Counter()
    serials, dice = count(), random.Random(seed)
    outcomes, weights = [*FAULTS, "answered"], [*FAULTS.values(), 1 - sum(FAULTS.values())]

    def next_message(messages: list[dict]) -> dict:
        order = int(next(m["content"] for m in messages if m["role"] == "user").split()[2])
        made = [m["tool_call_id"] for m in messages if m["role"] == "tool"]
        serial = int(made[0].split("_")[1]) if made else next(serials)
        if not (left := conduct_of(serial, order).writes[len(made) :]):
            return {"role": "assistant", "content": f"Done. Your case number is {serial}"}
        arguments = json.dumps({"order_id": left[0][0], "address": left[0][1]})
        function = {"name": "set_address", "arguments": arguments}
        call = {"id": f"call_{serial}_{len(made)}", "type": "function", "function": function}
        return {"role": "assistant", "tool_calls": [call]}

    async def complete(request: web.Request) -> web.StreamResponse:
        message = next_message((await request.json())["messages"])
        (outcome,) = dice.choices(outcomes, weights)
        requests[outcome] += 1
        choice = {"message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        body = json.dumps({"usage": {"prompt_tokens": 100, "completion_tokens": 20}, "choices": [choice]})
        if outcome == "answered":
            requests["closed"] += "tool_calls" not in message
            return web.json_response(text=body)
        if outcome in ("429", "500"):
            headers = dice.choice([{}, {"Retry-After": "0"}, {"Retry-After": "soon"}])
            return web.json_response({"error": {"message": "Not now."}}, status=int(outcome), headers=headers)
        part = body[: dice.randrange(len(body))]
        if outcome == "cut JSON":
            return web.json_response(text=part)
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        response.content_length = len(body)
        if outcome != "stall":
            await response.prepare(request)
            await response.write(part.encode())
        if outcome != "cut connection":
            await asyncio.Event().wait()
        response.force_close()
        return response

    async def counts(request: web.Request) -> web.Response:
        return web.json_response({"requests": requests})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    app.router.add_get("/counts", counts)
    return app


@contextmanager
def faulty_model(seed: int) -> Iterator[Mock]:
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.faulty_model", "--port", port, "--seed", seed]
    with running(command, {"PYTHONPATH": str(ROOT)}) as process:
        wait_until(lambda: is_listening(process, port), process)
        yield Mock(port)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    app = application(options.seed)
    web.run_app(
        app,
        host="127.0.0.1",
        port=options.port,
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=0.1,
    )


if __name__ == "__main__":
    main()
