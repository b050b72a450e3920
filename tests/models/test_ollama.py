"""Against a mock that keeps the system prompt and the newest messages that fit, as Ollama does."""

import pytest

from statebox.errors import InputError
from statebox.models.chat import Message, ModelLimitError
from tests.models.server import says


def ollama(context, fingerprint="fp_ollama"):
    def answer(body):
        system, *sizes = (len(message["content"].split()) for message in body["messages"])
        while len(sizes) > 1 and system + sum(sizes) > context:
            del sizes[0]
        usage = {"prompt_tokens": min(context, system + sum(sizes)), "completion_tokens": 1}
        return says("Yes.", usage=usage) | {"system_fingerprint": fingerprint}

    return answer


def conversation(system, *sizes):
    turns = [Message("assistant" if n % 2 else "user", "word " * size) for n, size in enumerate(sizes)]
    return [Message("system", "rule " * system), *turns]


@pytest.mark.parametrize("sizes", [(1000, 50, 1500, 1547), (1000, 50, 3000, 900), (5000, 50)])
async def test_a_context_that_overflows_stops_the_run_and_names_the_fix(talk, sizes):
    chat = talk(ollama(4096))
    await chat.ask(conversation(1000, 50, 1500, 1000))
    with pytest.raises(InputError, match="OLLAMA_CONTEXT_LENGTH=32768"):
        await chat.ask(conversation(*sizes))


async def test_what_fits_is_answered_and_only_the_largest_yet_is_sent_twice(talk):
    chat = talk(ollama(4096))
    for last, requests in [(1000, 2), (900, 3), (1000, 4), (1546, 6)]:
        assert (await chat.ask(conversation(1000, 50, 1500, last))).content == "Yes."
        assert len(chat.server.requests) == requests
    assert chat.usage.requests == 4
    assert chat.server.requests[1]["max_tokens"] == 1


async def test_outgrowing_an_ample_context_is_the_agents_own_failure(talk):
    with pytest.raises(ModelLimitError):
        await talk(ollama(32768)).ask(conversation(1000, 2000, 15000, 15000))


async def test_other_servers_get_no_second_request(talk):
    chat = talk(ollama(4096, "fp_other"))
    await chat.ask(conversation(1000, 50))
    assert len(chat.server.requests) == 1
