from contextlib import asynccontextmanager

import aiohttp
import pytest
from mcp import Client
from mcp.shared.exceptions import MCPError

from statebox.errors import InputError, TrialError
from statebox.hosting.address import Address
from statebox.hosting.endpoints import SECRET_PATHS, ToolAnswer, ToolEndpoints
from statebox.hosting.listener import listening
from statebox.tasks.task import ToolSpec

TOKEN = "a-token-for-this-test"
ECHO = ToolSpec("echo", "Say it back.", {"type": "object", "properties": {"text": {"type": "string"}}})
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


async def echo(request):
    if request.name == "lost":
        raise TrialError("The database is gone.")
    return ToolAnswer(request.arguments.get("text", "no text"), "text" not in request.arguments)


@asynccontextmanager
async def hosted(**address):
    endpoints = ToolEndpoints()
    async with endpoints.running(), listening(endpoints, Address(**address), [SECRET_PATHS]) as url:
        with endpoints.offering([ECHO], echo, "/mcp"):
            yield endpoints, url


async def status(url, **headers):
    headers["Accept"] = "application/json, text/event-stream"
    async with aiohttp.ClientSession() as http, http.post(url, json=LIST, headers=headers) as reply:
        return reply.status


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_each_path_serves_its_own_tools_until_it_is_withdrawn(mode):
    async with hosted() as (endpoints, url):
        assert url.startswith("http://127.0.0.1:")
        with endpoints.offering([ToolSpec("other", "", {})], echo) as path:
            async with Client(url + path, mode=mode) as client:
                assert [tool.name for tool in (await client.list_tools()).tools] == ["other"]
        assert await status(url + path) == 404
        async with Client(url + "/mcp", mode=mode) as client:
            assert (await client.list_tools()).tools[0].input_schema == ECHO.parameters
            assert (await client.call_tool("echo", {"text": "hé"})).content[0].text == "hé"
            assert (await client.call_tool("echo")).is_error
            with pytest.raises(MCPError, match="database is gone"):
                await client.call_tool("lost")


async def test_other_hosts_and_origins_are_refused():
    async with hosted() as (_, url):
        assert await status(url + "/mcp", Origin=url) == 200
        assert await status(url + "/mcp", Host="localhost:9") == 200
        for host in ("shop.example", "localhost.shop.example", "a@localhost"):
            assert await status(url + "/mcp", Host=host) == 421
        for origin in ("http://shop.example", "null", "http://127.0.0.1:1"):
            assert await status(url + "/mcp", Origin=origin) == 403


async def test_a_token_guards_all_but_secret_paths():
    async with hosted(token=TOKEN, allowed_hosts=("proxy.example",)) as (endpoints, url):
        for wrong in ("", "Bearer", "Bearer é", "Basic ?", TOKEN, f"Bearer {TOKEN}x"):
            assert await status(url + "/mcp", Authorization=wrong) == 401
        assert await status(url + "/mcp", Authorization=f"Bearer {TOKEN}", Host="Proxy.example") == 200
        assert await status(url.replace("//", f"//any:{TOKEN}@") + "/mcp") == 200
        with endpoints.offering([ECHO], echo) as path:
            assert await status(url + path) == 200


@pytest.mark.parametrize(
    ("address", "says"),
    [
        ({"host": "0.0.0.0"}, "needs a token"),
        ({"host": ""}, "needs a token"),
        ({"allowed_hosts": ("proxy.example",)}, "needs a token"),
        ({"token": "short"}, "16 or more"),
        ({"port": 70000}, "--port"),
        ({"token": TOKEN, "allowed_hosts": ("*",)}, "--allow-host"),
    ],
)
def test_unsafe_addresses_are_refused_before_anything_listens(address, says):
    with pytest.raises(InputError, match=says):
        Address(**address)


async def test_a_taken_port_is_named():
    async with hosted() as (_, url):
        with pytest.raises(InputError, match="another --port"):
            async with hosted(port=int(url.rpartition(":")[2])):
                pass
