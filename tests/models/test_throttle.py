"""Waiting: for the provider, and for the user's own rate limits."""

import asyncio
import sys
import threading

import pytest

from statebox.errors import TrialError
from statebox.models import throttle
from statebox.models.chat import Message
from tests.models.server import error, says


@pytest.fixture
def waits(monkeypatch):
    """Sleeping takes no time, but moves the client's clock and is recorded."""
    asked, sleep, own_thread = [], asyncio.sleep, threading.current_thread()

    async def pretend(seconds, *rest):
        if threading.current_thread() is not own_thread:  # Servers in other threads keep real time.
            return await sleep(seconds, *rest)
        asked.extend([seconds] if seconds else [])
        return await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", pretend)
    monkeypatch.setattr(throttle, "monotonic", lambda: 1000 + sum(asked))
    return asked


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        ({"Retry-After": "7"}, 7, 7),
        ({"Retry-After": "9", "Retry-After-Ms": "8500"}, 8.5, 8.5),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:30 GMT", "Date": "Wed, 21 Oct 2015 07:28:00 GMT"}, 30, 30),
        *(({"Retry-After": junk}, 1, 1.25) for junk in ("soon", "-5", "nan", "inf", "")),
    ],
)
async def test_retry_after_as_seconds_a_date_or_junk(talk, waits, headers, least, most):
    chat = talk([error(429, headers=headers), "Hi"], retry_delay=0.5)
    assert (await chat.ask()).content == "Hi"
    (wait,) = waits
    assert least <= wait <= most


async def test_default_retries_outlast_a_limit_per_minute_and_then_end(talk, waits):
    with pytest.raises(TrialError, match="HTTP 429"):
        await talk([error(429)], retry_delay=0.5).ask()
    assert waits == sorted(waits)
    assert 60 < sum(waits) < 90


async def test_a_wait_beyond_the_bound_is_an_error_at_once(talk, waits):
    chat = talk([error(429, headers={"Retry-After": "86400"}), "Hi"])
    with pytest.raises(TrialError, match="wait of 86400 seconds"):
        await chat.ask()
    assert ((await chat.ask()).content, waits) == ("Hi", [])


async def test_requests_per_minute_are_spread_evenly(talk, waits):
    chat = talk(["Hi"], requests_per_minute=30)
    for _ in range(4):
        await chat.ask()
    assert waits == [2, 2, 2]


async def test_tokens_per_minute_follow_what_the_server_counted(talk, waits):
    chat = talk([says("Hi", usage={"prompt_tokens": 900, "completion_tokens": 100})], tokens_per_minute=6000)
    for _ in range(3):
        await chat.ask()
    assert waits == pytest.approx([10, 10])


async def test_one_retry_after_pauses_every_request():
    window = throttle.Window()
    round = await window.enter(first=False)
    window.pushed_back(round, pause=3600, patience=6)
    window.leave()
    other = asyncio.create_task(window.enter(first=False))
    done, _ = await asyncio.wait([other], timeout=0.05)
    other.cancel()
    assert not done


class Crowd:
    """A server's script that turns requests away above its capacity."""

    def __init__(self, capacity):
        self.capacity, self.inside, self.most, self.refused = capacity, 0, 0, 0

    async def __call__(self, body):
        if self.inside >= self.capacity:
            self.refused += 1
            return error(429)
        self.inside += 1
        self.most = max(self.most, self.inside)
        await asyncio.sleep(0.02)
        self.inside -= 1
        return "Hi"


async def test_concurrency_backs_off_and_recovers(talk):
    crowd = Crowd(capacity=5)
    chat = talk(crowd, retry_delay=0.02)

    async def trial():
        return [(await chat.ask()).content for _ in range(5)]

    assert await asyncio.gather(*(trial() for _ in range(40))) == [["Hi"] * 5] * 40
    assert crowd.refused < 130
    crowd.capacity = 1000
    await asyncio.gather(*(trial() for _ in range(60)))
    assert crowd.most > 10


async def test_endless_429_ends_a_whole_queue_without_each_trying_alone(talk):
    chat = talk([error(429, headers={"Retry-After": "0"})])
    results = await asyncio.gather(*(chat.ask() for _ in range(300)), return_exceptions=True)
    assert {type(result) for result in results} == {TrialError}
    assert len(chat.server.requests) < 50


async def test_neither_a_pool_nor_a_shells_file_limit_caps_the_requests_under_way(talk):
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    many = 1100
    everyone = asyncio.Barrier(many)

    async def script(body):
        if body["messages"][0]["content"] == "Wait":
            await everyone.wait()
        return "Hi"

    chat = talk(script, request_seconds=120, retries=0)
    await chat.ask()
    replies = await asyncio.gather(*(chat.ask([Message("user", "Wait")]) for _ in range(many)))
    assert {reply.content for reply in replies} == {"Hi"}


async def test_cancelled_requests_give_their_places_back(talk):
    def script(body):
        return asyncio.Event().wait() if body["messages"][0]["content"] == "Wait" else next(answers)

    answers = iter([error(429), "Hi", "Hi"])
    chat = talk(script)
    await chat.ask()
    stuck = [asyncio.create_task(chat.ask([Message("user", "Wait")])) for _ in range(10)]
    await asyncio.sleep(0.02)
    for task in stuck:
        task.cancel()
    assert (await asyncio.wait_for(chat.ask(), 30)).content == "Hi"
