import asyncio
import json
import signal
from contextlib import asynccontextmanager

import aiohttp
import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import Client

import statebox
from statebox.episode.episode import Limits
from statebox.errors import InputError
from tests.models.server import ModelServer, error
from tests.runs.support import spawn
from tests.shop import SHOP, shop_with

TOKEN = "a-token-for-this-test"
MOVE = {"order_id": "A-17", "address": "9 Elm Road"}
LINES = [json.loads(line) for line in (SHOP / "trials.jsonl").read_text().splitlines()]
JUNK = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["order_id", ""]), inner),
    max_leaves=4,
)
NAMES = st.sampled_from(["get_order", "set_address", ""])
CALLS = st.lists(
    st.fixed_dictionaries(
        {"name": NAMES}, optional=dict.fromkeys(["arguments", "call_id", "parse_error"], JUNK)
    )
)
ACTIONS = st.one_of(
    st.fixed_dictionaries({"type": st.just(type)}, optional=fields)
    for type, fields in [
        ("call_tool", {"tool_name": NAMES, "arguments": JUNK, "call_id": JUNK}),
        ("call_tool", {"parallel_tool_calls": CALLS}),
        ("submit_message", {"content": st.just("Which order?") | JUNK, "terminal_tool_calls": CALLS}),
        ("list_tools", {"metadata": JUNK}),
    ]
)


class Player:
    def __init__(self, socket):
        self.socket = socket
        self.heard = []

    async def ask(self, type, data=None):
        await self.socket.send_json({"type": type, "data": data})
        self.heard.append(await self.socket.receive_json())
        return self.heard[-1]["data"]

    async def reset(self, task="fix-address"):
        return await self.ask("reset", {"test_uid": task})

    async def call(self, name, arguments):
        return await self.ask("step", {"type": "call_tool", "tool_name": name, "arguments": arguments})

    async def say(self, content):
        return await self.ask("step", {"type": "submit_message", "content": content})

    async def finish(self, reason="harness"):
        return await self.ask("step", {"type": "_finish", "reason": reason})


@asynccontextmanager
async def player(url, **headers):
    async with aiohttp.ClientSession() as http, http.ws_connect(f"{url}/ws", headers=headers) as socket:
        yield Player(socket)


async def fetch(method, url, body=None, **headers):
    async with (
        aiohttp.ClientSession() as http,
        http.request(method, url, json=body, headers=headers) as reply,
    ):
        return reply.status, await (
            reply.json() if reply.content_type == "application/json" else reply.text()
        )


@pytest.fixture(scope="module")
def shop():
    with statebox.serve(SHOP) as server:
        yield server.url


async def test_the_shops_trials_get_their_rewards_all_at_once(shop):
    async def reward(line):
        async with player(shop) as agent:
            await agent.reset(line["task"])
            for call in line["calls"]:
                assert (await agent.call(call["name"], call["arguments"]))["reward"] is None
            await agent.say(line.get("reply") or "Done.")
            return (await agent.finish())["reward"]

    rewards = await asyncio.gather(*map(reward, LINES))
    assert rewards == [float(line["right"]["verdict"] == "pass") for line in LINES]


async def test_a_conversation_fits_the_published_schemas(shop):
    schemas = (await fetch("GET", f"{shop}/schema"))[1]
    async with player(shop) as agent:
        assert (await agent.ask("state"))["status"] == "idle"
        opening = (await agent.reset())["observation"]
        assert "old flat" in opening["task"]
        listed = await agent.ask("step", {"type": "list_tools"})
        assert listed["observation"]["tools"] == opening["tools"]
        assert "A-17" in (await agent.say("What is your order number?"))["observation"]["user_message"]
        batch = [
            {
                "name": "set_address",
                "arguments": {**MOVE, "address": "?"},
                "call_id": "a",
                "parse_error": "cut",
            },
            {"name": "__reserved__geteffects", "call_id": "b"},
            {"name": "set_address", "arguments": MOVE, "call_id": "c"},
        ]
        results = await agent.ask("step", {"type": "call_tool", "parallel_tool_calls": batch})
        failures = {r["call_id"]: r.get("tool_error") for r in results["observation"]["tool_results"]}
        assert failures == {"a": "invalid_args", "b": "tool_not_found", "c": None}
        end = await agent.say("Done.")
        assert (end["reward"], end["done"], end["observation"]["finish_reason"]) == (1, True, "user_left")
        assert (await agent.call("set_address", MOVE))["reward"] == 1
        assert (await agent.ask("state"))["step_count"] == 3
    for message in agent.heard:
        jsonschema.validate(message["data"].get("observation", message["data"]), schemas[message["type"]])


async def test_nothing_that_is_asked_reveals_the_outcome_or_another_episode(shop):
    async with player(shop) as other, player(shop) as agent:
        theirs = (await other.reset())["metadata"]
        await other.call("set_address", MOVE)
        await agent.reset()
        await agent.call("get_order", {"order_id": "A-17"})
        await agent.call("set_address", {**MOVE, "address": "Elsewhere"})
        assert (await agent.say("Done."))["reward"] == 0
        await agent.ask("state")
        pages = [await fetch("GET", shop + path) for path in ("/metadata", "/schema", "/tasks", "/episodes")]
        assert (await fetch("GET", f"{shop}/episodes/{theirs['episode_id']}"))[0] == 404
    seen = json.dumps([agent.heard, pages])
    assert not any(
        secret in seen for secret in ("Elm", "wrong_value", theirs["episode_id"], theirs["mcp_url"])
    )


async def test_a_reset_may_name_its_episode_only_where_the_name_opens_nothing(shop):
    async with player(shop) as agent:
        await agent.ask("reset", {"episode_id": "mine"})
        assert (await agent.ask("state"))["episode_id"] == "mine"
        await fetch("POST", f"{shop}/episodes", {"episode_id": "mine"})
        assert (await fetch("GET", f"{shop}/episodes/mine"))[0] == 404


async def test_a_wrong_route_names_the_right_one_and_half_a_request_is_no_fault(caplog):
    with statebox.serve(SHOP) as server:
        _, writer = await asyncio.open_connection(*server.url.removeprefix("http://").split(":"))
        writer.write(b"POST /episodes HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        writer.close()
        await writer.wait_closed()
        assert "POST /episodes" in (await fetch("POST", f"{server.url}/reset", {}))[1]["message"]
    assert not caplog.records


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(ACTIONS, max_size=6))
def test_any_actions_get_an_answer_and_never_a_fault(shop, actions):
    async def play():
        async with player(shop) as agent:
            await agent.reset()
            for action in actions:
                answer = await agent.ask("step", action)
                assert answer.get("code") == "VALIDATION_ERROR" or "observation" in answer
            assert (await agent.finish())["reward"] == 0

    asyncio.run(play())


async def test_a_bad_message_is_refused_and_the_episode_goes_on(shop):
    async with player(shop) as agent:
        assert (await agent.say("Hi"))["code"] == "SESSION_ERROR"
        await agent.reset()
        assert "Did you mean 'too-late'" in (await agent.reset("to-late"))["message"]
        assert (await agent.ask("peek"))["code"] == "UNKNOWN_TYPE"
        assert (await agent.ask("reset", {"task": "too-late"}))["code"] == "VALIDATION_ERROR"
        closing = {"type": "submit_message", "terminal_tool_calls": [{"name": "get_order"}]}
        for action in (None, [], {"type": "call_tool"}, {"type": "submit_message"}, {"type": "x"}, closing):
            assert (await agent.ask("step", action))["code"] == "VALIDATION_ERROR"
        for text in ("", "{", '{"type": "step", "data": ' + "[" * 100_000):
            await agent.socket.send_str(text)
            assert (await agent.socket.receive_json())["data"]["code"] == "INVALID_JSON"
        await agent.call("set_address", MOVE)
        assert (await agent.say("Done."))["reward"] == 1


@pytest.mark.parametrize(("reason", "reward"), [("harness", 1), ("agent_limit", 0), ("system_error", None)])
async def test_the_reason_for_finishing_counts(shop, reason, reward):
    async with player(shop) as agent:
        await agent.reset()
        await agent.call("set_address", MOVE)
        assert (await agent.finish(reason))["reward"] == reward


async def test_an_mcp_client_plays_an_episode_that_plain_http_opened(shop):
    _, opened = await fetch("POST", f"{shop}/episodes", {"test_uid": "fix-address"})
    episode, tools = f"{shop}/episodes/{opened['metadata']['episode_id']}", opened["metadata"]["mcp_url"]
    async with Client(tools) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == [tool["name"] for tool in opened["observation"]["tools"]]
        assert (await client.call_tool("set_address", {"order_id": 5})).is_error
        await client.call_tool("set_address", MOVE)
    assert (await fetch("POST", episode, {"type": "submit_message", "content": "Done."}))[1]["reward"] == 1
    assert (await fetch("POST", tools, {}))[0] == 404
    assert (await fetch("DELETE", episode))[1]["status"] == "done"
    assert (await fetch("GET", episode))[0] == 404


@pytest.mark.parametrize("role", ["user_model", "judge_model"])
@pytest.mark.parametrize("status", [500, 401])
async def test_a_models_fault_gives_no_reward_and_tells_only_the_operator(role, status):
    trials = []
    with (
        ModelServer([error(status, "private details")]) as model,
        statebox.serve(SHOP, **{role: model.model(retries=0)}, on_trial=trials.append) as server,
    ):
        async with player(server.url) as agent:
            await agent.reset()
            await agent.call("set_address", MOVE)
            end = await agent.say("Done.")
            assert (await agent.ask("state"))["status"] == "error"
    assert (end["reward"], end["done"], end["observation"]["system_error"]) == (None, True, True)
    assert "private details" not in json.dumps(end)
    assert "private details" in trials[0].error


async def test_a_full_server_says_so_and_leaving_makes_room():
    with statebox.serve(SHOP, max_episodes=1, limits=Limits(max_steps=1)) as server:
        async with player(server.url) as second:
            async with player(server.url) as first:
                await first.reset()
                assert "observation" in await first.reset()
                assert (await second.reset())["code"] == "CAPACITY_REACHED"
                assert (await fetch("POST", f"{server.url}/episodes"))[0] == 503
            async with asyncio.timeout(60):
                while "code" in await second.reset():
                    await asyncio.sleep(0.01)
            end = await second.call("set_address", MOVE)
            assert (end["reward"], end["observation"]["finish_reason"]) == (0, "step_limit")


async def test_an_abandoned_episode_expires_with_no_reward():
    ended = []
    with statebox.serve(SHOP, idle_seconds=0.05, on_trial=ended.append) as server:
        async with player(server.url) as agent:
            tools = (await agent.reset())["metadata"]["mcp_url"]
            async with asyncio.timeout(60):
                while not ended:
                    await asyncio.sleep(0.01)
            end = await agent.say("Done.")
        assert (await fetch("POST", tools, {}))[0] == 404
    assert (end["reward"], end["done"]) == (None, True)
    assert "expired" in end["observation"]["error"]


async def test_the_token_and_origin_guard_the_websocket_and_an_agent_needs_only_its_url():
    key = {"Authorization": f"Bearer {TOKEN}"}
    with statebox.serve(SHOP, token=TOKEN) as server:
        for headers in ({}, {**key, "Origin": "http://shop.example"}, {**key, "Host": "shop.example"}):
            with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
                async with player(server.url, **headers):
                    pass
        assert (await fetch("GET", f"{server.url}/tasks"))[0] == 401
        assert (await fetch("GET", f"{server.url}/health")) == (200, {"status": "healthy"})
        async with player(server.url, **key) as agent:
            async with Client((await agent.reset())["metadata"]["mcp_url"]) as client:
                await client.call_tool("set_address", MOVE)
            assert (await agent.say("Done."))["reward"] == 1


def test_bad_settings_are_refused_before_it_listens(tmp_path, shop):
    for options, says in [
        ({"port": int(shop.rpartition(":")[2])}, "another --port"),
        ({"allowed_hosts": ["proxy.example"]}, "needs a token"),
        ({"official": True}, "outside benchmarks"),
        ({"idle_seconds": 0}, "above 0"),
    ]:
        with pytest.raises(InputError, match=says):
            statebox.serve(SHOP, **options)
    with pytest.raises(InputError, match="--judge-model"):
        statebox.serve(shop_with(tmp_path, task="expect: []\nreply: {questions: {'Is it polite?': yes}}"))


async def test_the_command_prints_its_url_logs_findings_and_stops_on_a_signal(tmp_path):
    with spawn("serve", SHOP, "--port", 0, "--verdicts", tmp_path / "verdicts.jsonl") as process:
        try:
            async with player(process.stdout.readline().strip()) as agent:
                await agent.reset()
                await agent.say("Done.")
                await agent.reset()
                process.send_signal(signal.SIGTERM)
                assert (await agent.socket.receive()).type is aiohttp.WSMsgType.CLOSE
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert json.loads((tmp_path / "verdicts.jsonl").read_text())["findings"][0]["kind"] == "missing"
