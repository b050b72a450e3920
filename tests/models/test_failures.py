"""Whose fault a failed request is, and what is said about it."""

import asyncio
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statebox.errors import InputError, TrialError
from statebox.models.chat import ModelLimitError
from statebox.models.failures import failure_of
from statebox.tasks.task import ToolSpec
from tests.models.server import Http, error, says

PAGE = "<!DOCTYPE html><html><head><title>Welcome to nginx</title></head><body>...</body></html>"
KEYS = st.sampled_from(["error", "message", "code", "status", "metadata", "raw", "choices", "detail"])
ERRORS = st.recursive(
    st.none() | st.integers() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)
)
WAITS = (
    st.text()
    | st.floats().map(str)
    | st.builds("Mon, {} Jan {} {}:00:00 +{}".format, *[st.integers(0, 10**400)] * 4)
)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (error(401, "No auth credentials found"), "HTTP 401: No auth .* No key was sent"),
        (error(403, "Project has no access"), "HTTP 403: Project has no access"),
        (error(404, "The model `gtp` does not exist", "model_not_found"), "HTTP 404: .*gtp.* model's name"),
        (Http(400, {"error": "model 'gtp' not found"}), "HTTP 400: model 'gtp' not found"),
        (error(400, "Unsupported parameter: 'temperature'"), "HTTP 400: .*'temperature'"),
        (Http(422, {"detail": [{"loc": ["body", "top_k"]}]}), "HTTP 422: .*top_k"),
        (error(429, "You exceeded your current quota", "insufficient_quota"), "HTTP 429: .* out of credit"),
        (error(402, "Pay up"), "HTTP 402: .* out of credit"),
        (error(200, "No such user", 401), "HTTP 200 with error 401: No such user"),
        (Http(400, [{"error": {"message": "API key not valid"}}]), "HTTP 400: API key not valid"),
        (Http(200, PAGE), r"HTTP 200: an HTML page \(Welcome to nginx\).* base URL"),
        (Http(200, "Ollama is running"), "HTTP 200: Ollama is running"),
        (Http(200, {"status": "up"}), "HTTP 200: .* no chat completion"),
        (Http(405, ""), "HTTP 405: an empty answer"),
        (Http(307, "", {"Location": "/elsewhere"}), "HTTP 307"),
    ],
)
async def test_wrong_settings_stop_a_run_after_a_few_requests(talk, answer, said, monkeypatch):
    monkeypatch.setattr("statebox.models.throttle._OPENING_SECONDS", 600)  # However slow this machine is.
    chat = talk([answer])
    results = await asyncio.gather(*(chat.ask() for _ in range(50)), return_exceptions=True)
    assert {type(result) for result in results} == {InputError}
    assert len(chat.server.requests) <= 4
    with pytest.raises(InputError, match=said):
        await chat.ask()


async def test_a_base_url_without_its_path_is_named(talk):
    with pytest.raises(InputError, match=r"HTTP 404.*/v1"):
        await talk(["Hi"], path="").ask()


async def test_nothing_listening_is_wrong_input_at_the_start_and_an_outage_later(talk):
    fresh, proven = talk(["Hi"]), talk(["Hi"])
    await proven.ask()
    for chat in (fresh, proven):
        chat.server.__exit__()
    with pytest.raises(InputError, match=f"{fresh.server.url}: cannot connect"):
        await fresh.ask()
    with pytest.raises(TrialError, match=r"cannot connect.*attempt 7"):
        await proven.ask()


PASSING = [
    error(500),
    error(503, "Loading model"),
    error(529, "Overloaded"),
    error(408),
    error(500, "Context size has been exceeded."),  # llama.cpp, when others' requests fill its cache
    error(402, "Your requests under way hold your budget", headers={"Retry-After": "0"}),
    error(429, "You exceeded your current quota. Please retry in 1s.", "RESOURCE_EXHAUSTED"),
    error(200, "Provider returned error", 502),
    error(200, "The server had an error"),
    Http(502, PAGE),
    Http(200, says("Half of this"), cut_off=True),
    Http(200, '{"choices": [{"mess'),
    Http(200, ""),
    says("Half of this", "error"),
    Http(200, {"choices": []}),
]


@pytest.mark.parametrize("answer", PASSING)
async def test_a_passing_fault_is_retried_and_not_billed(talk, answer):
    chat = talk([answer, answer, "Hi"])
    assert (await chat.ask()).content == "Hi"
    assert chat.usage.requests == 1


@pytest.mark.parametrize("answer", [error(500), error(429), error(404), Http(200, PAGE)])
async def test_an_outage_is_an_error_after_bounded_retries_and_the_client_recovers(talk, answer):
    chat = talk(["Hi", answer, answer, answer, "Back"], retries=2)
    await chat.ask()
    with pytest.raises(TrialError, match=f"HTTP {answer.status}"):
        await chat.ask()
    assert len(chat.server.requests) == 4
    assert (await chat.ask()).content == "Back"


async def test_one_rejected_request_does_not_stop_a_run_that_works(talk):
    chat = talk(["Hi", error(400, "Something odd"), "Hi"])
    await chat.ask()
    with pytest.raises(TrialError, match="HTTP 400: Something odd"):
        await chat.ask()
    assert len(chat.server.requests) == 2


async def test_a_server_that_talks_but_takes_no_tools_stops_the_run(talk):
    chat = talk(["Hi", error(400, '"auto" tool choice requires --enable-auto-tool-choice')])
    await chat.ask()
    with pytest.raises(InputError, match="enable-auto-tool-choice"):
        await chat.ask(tools=(ToolSpec("look_up", "", {}),))


@pytest.mark.parametrize(
    "answer", [error(401), error(429, "Out", "insufficient_quota"), error(403, "Budget limit exceeded")]
)
async def test_a_key_or_credit_that_runs_out_stops_the_run(talk, answer):
    chat = talk(["Hi", answer])
    await chat.ask()
    with pytest.raises(InputError, match=f"HTTP {answer.status}"):
        await chat.ask()


async def test_a_filtered_prompt_spoils_one_trial_even_if_it_comes_first(talk):
    chat = talk([error(400, "The prompt triggered a policy.", "content_filter"), "Hi"])
    with pytest.raises(TrialError, match="HTTP 400"):
        await chat.ask()
    assert (await chat.ask()).content == "Hi"


async def test_a_server_that_never_answers_times_out(talk):
    chat = talk(lambda body: asyncio.Event().wait(), request_seconds=0.05, retries=1)
    with pytest.raises(TrialError, match=r"no answer in 0\.05 seconds"):
        await chat.ask()


TOO_LONG = {
    "OpenAI": error(400, "Input tokens exceed the configured limit.", "context_length_exceeded"),
    "vLLM": Http(400, {"object": "error", "message": "This model's maximum context length is 8192 tokens."}),
    "vLLM engine": error(400, "The prompt (length 9000) is longer than the maximum model length of 8192."),
    "SGLang": error(400, "The input (9000 tokens) is longer than the model's context length (8192 tokens)."),
    "llama.cpp": error(400, "request (9000 tokens) exceeds the available context size (8192 tokens)"),
    "Ollama": error(400, "the prompt is longer than the context length currently available to the model"),
    "Anthropic": error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
    "Gemini": error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
    "OpenRouter": error(200, "This endpoint's maximum context length is 8192 tokens.", 400),
}


@pytest.mark.parametrize("server", TOO_LONG)
async def test_a_full_context_is_the_models_limit_and_is_not_retried(talk, server):
    chat = talk([TOO_LONG[server]])
    with pytest.raises(ModelLimitError) as raised:
        await chat.ask()
    assert (raised.value.limit, len(chat.server.requests)) == ("context_limit", 1)


async def test_max_tokens_that_fill_the_context_are_no_failure_of_the_agents(talk):
    with pytest.raises(InputError, match="Lower max_tokens"):
        await talk([TOO_LONG["vLLM"]], params={"max_tokens": 8192}).ask()
    with pytest.raises(ModelLimitError):
        await talk([TOO_LONG["vLLM"]], params={"max_tokens": 4096}).ask()


async def test_a_request_that_is_over_the_rate_limit_by_itself_is_not_retried(talk):
    words = "Request too large for m on tokens per min (TPM): Limit 30000, Requested 30601."
    chat = talk(["Hi", error(429, words, "rate_limit_exceeded")])
    await chat.ask()
    with pytest.raises(TrialError, match="Request too large"):
        await chat.ask()
    assert len(chat.server.requests) == 2


async def test_geminis_wait_is_read_from_its_body(talk):
    quota = {"code": 429, "message": "Over quota", "details": [{"retryDelay": "900s"}]}
    with pytest.raises(TrialError, match="a wait of 900 seconds"):
        await talk([Http(429, [{"error": quota}])]).ask()


@pytest.mark.parametrize(
    "words",
    [
        "The model produced output that does not match the expected peg-native format",
        "Failed to parse input at pos 9: <call>decline(reason='insufficient balance')",
        "XML syntax error on line 4: element <parameter> closed by </function>",
    ],
)
async def test_output_that_the_server_cannot_parse_is_the_models_own_answer(talk, words):
    chat = talk([error(500, words)])
    assert (await chat.ask()).content == ""
    assert chat.usage.requests == 3


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    status=st.sampled_from([200, 400, 402, 429, 500]),
    body=st.text() | ERRORS.map(json.dumps),
    headers=st.dictionaries(st.sampled_from(["retry-after", "retry-after-ms", "date"]), WAITS),
)
def test_no_error_body_or_wait_crashes_the_reader(status, body, headers):
    wait = failure_of(status, body, headers).wait
    assert wait is None or 0 <= wait < math.inf


async def test_a_providers_words_are_short_and_safe_to_print(talk):
    with pytest.raises(InputError) as raised:
        await talk([error(400, "\x1b[2J" + "long\n" * 5000)]).ask()
    assert str(raised.value).isprintable()
    assert len(str(raised.value)) < 800
