import os
from contextlib import AsyncExitStack

import pytest

from statebox.models.chat import Message, Usage
from statebox.models.connect import connect
from tests.models.server import ModelServer


class Talk:
    """A client, its server, and what it has used."""

    def __init__(self, server, client):
        self.server, self.client, self.usage = server, client, Usage()

    async def ask(self, messages=None, tools=(), parallel_calls=None):
        messages = messages or [Message("user", "Hello")]
        return await self.client.complete(messages, self.usage, tools, parallel_calls)


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_BASE_URL", "_PROXY")):
            monkeypatch.delenv(name)


@pytest.fixture
async def talk():
    async with AsyncExitStack() as stack:

        def start(script, *, key=None, strict=True, path="/v1", **settings):
            server = stack.enter_context(ModelServer(script, key=key, strict=strict))
            client = connect(server.model(**{"base_url": server.origin + path, **settings}))
            stack.push_async_callback(client.close)
            return Talk(server, client)

        yield start
