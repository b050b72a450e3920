"""Memory of one server that holds many episodes at once, each after its tool calls and before its verdict.

Scripted clients play the shop's recorded trials, right and wrong. Every other one makes its calls over MCP.
"""

import argparse
import asyncio
import json
import subprocess
from collections import Counter
from itertools import cycle, islice
from typing import Any

import aiohttp
import psutil

from benchmarks.measure import ROOT, STATEBOX, Targets, allow_many_files, megabytes_of, require

SHOP = ROOT / "examples" / "shop"
MCP_HEADERS = {"Accept": "application/json, text/event-stream"}


async def ask(socket: aiohttp.ClientWebSocketResponse, kind: str, **data: Any) -> dict[str, Any]:
    await socket.send_json({"type": kind, "data": data})
    answer = await socket.receive_json()
    require(answer["type"] != "error", str(answer))
    return answer["data"]


async def start(
    http: aiohttp.ClientSession, url: str, line: dict[str, Any], over_mcp: bool
) -> aiohttp.ClientWebSocketResponse:
    socket = await http.ws_connect(f"{url}/ws")
    tools = (await ask(socket, "reset", test_uid=line["task"]))["metadata"]["mcp_url"]
    for call in line["calls"]:
        if over_mcp:
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            async with http.post(tools, json=request, headers=MCP_HEADERS) as reply:
                require("result" in await reply.json(), f"MCP refused {call}")
        else:
            await ask(socket, "step", type="call_tool", tool_name=call["name"], arguments=call["arguments"])
    return socket


async def is_right(socket: aiohttp.ClientWebSocketResponse, line: dict[str, Any]) -> bool:
    await ask(socket, "step", type="submit_message", content=line.get("reply") or "Done.")
    end = await ask(socket, "step", type="_finish")
    await socket.close()
    return end["reward"] == float(line["right"]["verdict"] == "pass")


async def measure(server: psutil.Popen, url: str, episodes: int) -> None:
    recorded = [json.loads(line) for line in (SHOP / "trials.jsonl").read_text().splitlines()]
    lines = list(islice(cycle(recorded), episodes))
    empty, cpu = megabytes_of(server), sum(server.cpu_times()[:2])
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        sockets = await asyncio.gather(*(start(http, url, line, n % 2 == 1) for n, line in enumerate(lines)))
        states = Counter(
            state["status"] for state in await asyncio.gather(*(ask(s, "state") for s in sockets))
        )
        require(states == {"active": episodes}, f"Not all episodes were live at once: {states}")
        full = megabytes_of(server)
        right = sum(await asyncio.gather(*map(is_right, sockets, lines)))
    cpu = sum(server.cpu_times()[:2]) - cpu
    targets = Targets()
    print(f"No episode: {empty:.0f} MB. Server CPU for an episode: {1000 * cpu / episodes:.1f} ms")
    targets.at_most(f"MB with {episodes:,} live episodes", full, 1.5 * max(episodes, 1000))
    targets.at_least("Right verdicts", right, episodes)
    targets.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1000)
    episodes = parser.parse_args().episodes
    command = [STATEBOX, "serve", SHOP, "--port", "0", "--max-episodes", str(episodes)]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        allow_many_files()  # The server sees to its own.
        try:
            asyncio.run(measure(server, server.stdout.readline().strip(), episodes))
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
