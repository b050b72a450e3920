"""Plays the shop right and then wrong with someone else's client: `python outside_client.py CLIENT URL`.

It runs in that client's environment, which has no statebox, and prints the two rewards.
"""

import asyncio
import json
import os
import sys
from urllib.request import ProxyHandler, Request, build_opener

HEADERS = {"Authorization": f"Bearer {os.environ['STATEBOX_TOKEN']}"}
QUESTION = "What is your order number?"


async def openenv(url, move):
    from openenv import GenericEnvClient

    async with GenericEnvClient(url, headers=HEADERS) as env:
        await env.reset(test_uid="fix-address")
        answer = await env.step({"type": "submit_message", "content": QUESTION})
        assert "A-17" in answer.observation["user_message"]
        await env.step({"type": "call_tool", "tool_name": "set_address", "arguments": move})
        assert (await env.state())["step_count"] == 2
        return (await env.step({"type": "submit_message", "content": "Done."})).reward


async def thinkingbox_env(url, move):
    from thinkingbox_env.client import ThinkingBoxEnv
    from thinkingbox_env.models import SubmittedToolCall

    async with ThinkingBoxEnv(url, headers=HEADERS) as env:
        await env.reset("fix-address")
        assert (await env.finish("system_error")).reward is None
        opening = await env.reset("fix-address", seed=3)
        assert (await env.list_tools()).observation.tools == opening.observation.tools
        assert "A-17" in (await env.submit_message(QUESTION)).observation.user_message
        batch = await env.call_tools([SubmittedToolCall(name="peek", call_id="1")])
        assert batch.observation.tool_results[0].tool_error == "tool_not_found"
        assert (await env.call_tool("set_address", move, call_id="2")).observation.call_id == "2"
        assert (await env.state()).status == "active"
        return (await env.submit_message("Done.")).reward


async def mcp(url, move):
    from mcp import ClientSession
    from mcp.client.streamable_http import streamable_http_client

    def post(path, body):
        request = Request(url + path, json.dumps(body).encode(), HEADERS)
        return json.load(build_opener(ProxyHandler({})).open(request))

    opened = post("/episodes", {"test_uid": "fix-address"})["metadata"]
    async with streamable_http_client(opened["mcp_url"]) as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        assert "set_address" in [tool.name for tool in (await session.list_tools()).tools]
        await session.call_tool("set_address", move)
    return post(f"/episodes/{opened['episode_id']}", {"type": "submit_message", "content": "Done."})["reward"]


if __name__ == "__main__":
    play = {"openenv": openenv, "thinkingbox_env": thinkingbox_env, "mcp": mcp}[sys.argv[1]]
    moves = [{"order_id": "A-17", "address": address} for address in ("9 Elm Road", "Elsewhere")]
    print([asyncio.run(play(sys.argv[2], move)) for move in moves])
