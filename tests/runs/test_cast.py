"""Each role's model and key, from options and from files."""

import pytest

import statebox
from statebox import InputError, Model, Price
from statebox.runs.cast import choose_cast, gather_settings
from tests.models.server import ModelServer
from tests.runs.support import command, competent, info_of, notes_suite

URL, OTHER = "https://models.example/v1", "https://elsewhere.example/v1"
MAIN = {"name": "big", "base_url": URL, "api_key": "k", "params": {"seed": 1}, "price": Price(1, 2)}


def cast(model=MAIN, user=None, judge=None, agent=None, file=None):
    return choose_cast(agent, gather_settings({"agent": model, "user": user, "judge": judge}, file), False)


def from_file(tmp_path, text, **choices):
    (tmp_path / "models.yaml").write_text(text)
    return cast(**{"model": None} | choices, file=tmp_path / "models.yaml")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, Model(**MAIN)),
        ("scripted", None),
        ("small", Model("small", URL, "k")),
        ({"params": {"top_p": 1}}, Model(**MAIN | {"params": {"seed": 1, "top_p": 1}})),
        ({"name": "small", "base_url": OTHER}, Model("small", OTHER)),
        ({"base_url": OTHER}, Model("big", OTHER, params={"seed": 1})),
        ({"name": "small", "api_key_env": "MINE"}, Model("small", URL, api_key_env="MINE")),
        ("anthropic:claude", Model("anthropic:claude")),
        (Model("small"), Model("small")),
    ],
)
def test_a_role_takes_only_what_still_fits(given, expected):
    assert cast(user=given).user == expected


def test_a_built_in_agent_needs_no_model_and_lends_one_to_the_others():
    assert cast(model=None, agent="idle").models() == {}
    assert set(cast(agent="idle").models()) == {"user", "judge"}


@pytest.mark.parametrize("key_option", [[], ["--api-key-env", "OPENAI_API_KEY"]])
def test_a_key_reaches_only_the_server_that_it_was_given_for(tmp_path, capsys, monkeypatch, key_option):
    monkeypatch.setenv("OPENAI_API_KEY", "agent-secret")
    monkeypatch.setenv("JUDGE_KEY", "judge-secret")
    with ModelServer(competent) as agent, ModelServer(competent) as user, ModelServer(competent) as judge:
        line = ["--model", "a", "--base-url", agent.url, *key_option, "--user-base-url", user.url]
        line += ["--judge-base-url", judge.url, "--judge-api-key-env", "JUDGE_KEY", "--out", tmp_path / "run"]
        assert command(capsys, "run", notes_suite(tmp_path), "-n", 1, *line).code == 0
    seen = [{headers.get("Authorization") for headers in server.headers} for server in (agent, user, judge)]
    assert seen == [{"Bearer agent-secret"}, {None}, {"Bearer judge-secret"}]


FILE = f"""
agent:
  model: 3.10
  base_url: {URL}
  api_key_env: MINE
  params: {{temperature: .5, stop: [no]}}
  price: {{input: 1, output: 2.5}}
  requests_per_minute: "60"
user: scripted
judge: {{model: small}}
"""


def test_a_models_file_sets_each_role_and_options_go_over_it(tmp_path):
    params = {"temperature": 0.5, "stop": ["no"]}
    read = from_file(tmp_path, FILE)
    assert read.agent == Model("3.10", URL, None, params, "MINE", price=Price(1, 2.5), requests_per_minute=60)
    assert (read.user, read.judge) == (None, Model("small", URL, api_key_env="MINE"))
    assert from_file(tmp_path, FILE, model={"base_url": OTHER}).agent == Model("3.10", OTHER, params=params)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "empty"),
        ("agnet: big", ":1: unknown key 'agnet'.*'agent'"),
        ("agent:\n  model: a\n  baseurl: x", ":3: .*'base_url'"),
        ("agent:\n  model: a\n  requests_per_minute: many", ":3: `requests_per_minute`"),
        ("agent:\n  model: a\n  price: {input: -1, output: 1}", ":3: .*price"),
        ("agent: {model: a}\nagent: {model: b}", ":2: .*repeated"),
    ],
)
def test_a_bad_models_file_is_named_with_its_line(tmp_path, text, named):
    with pytest.raises(InputError, match=named):
        from_file(tmp_path, text)


def test_thinkingbox_settings_drive_a_run(tmp_path):
    with ModelServer(competent, key="0123456789") as server:
        shared = f"type: aoai, endpoint_url: '{server.url}/chat/completions'"
        shared += ", credential: {type: api-key, api_key: 0123456789}"
        (tmp_path / "config.yaml").write_text(f"""
mcp_proxy: {{endpoint_url: "http://127.0.0.1:7111"}}
orchestrator:
  type: thinkingbox
  agent_model: {{{shared}, deployment: m, is_reasoning: true, reasoning_effort: low}}
user_model: {{{shared}, deployment: m, disabled_params: [temperature]}}
judge_model: {{{shared}, deployment: j, temperature: 0.0, seed: 42, max_completion_tokens: 128}}
""")
        out = tmp_path / "run"
        assert statebox.run(notes_suite(tmp_path), models=tmp_path / "config.yaml", n=1, out=out).complete
    assert server.requests[-1].pop("response_format")["type"] == "json_schema"
    sent = [
        {k: v for k, v in request.items() if k not in ("messages", "tools")} for request in server.requests
    ]
    assert sent[1:] == [
        {"model": "m", "temperature": 1.0, "max_completion_tokens": 4096, "reasoning_effort": "low"},
        {"model": "m", "max_completion_tokens": 4096},
        {"model": "j", "temperature": 0.0, "max_completion_tokens": 128, "seed": 42},
    ]
    assert info_of(out).players["judge"].name == "j"


def test_thinkingbox_s_other_model_types_become_providers(tmp_path):
    read = from_file(
        tmp_path,
        """
agent_model:
  {type: aoai_responses, account_name: acme, deployment: o4, is_reasoning: true, reasoning_effort: high}
user_model: {type: aoai, account_name: acme, deployment: chat, api_version: 2025-04-01}
judge_model: {type: anthropic, deployment: c, endpoint_url: "https://models.example/v1/messages", top_k: 5}
""",
    )
    azure = "https://acme.openai.azure.com/openai"
    params = {"max_tokens": 4096, "openai_reasoning_effort": "high"}
    assert read.agent == Model("openai-responses:o4", f"{azure}/v1", params=params)
    assert read.user.base_url == f"{azure}/deployments/chat?api-version=2025-04-01"
    assert read.judge == Model(
        "anthropic:c", "https://models.example", params={"top_k": 5, "max_tokens": 4096}
    )


def test_all_that_is_unsupported_in_thinkingbox_settings_is_named_at_once(tmp_path):
    text = """user_can_end_conversation: true
agent_model: {type: custom, factory: my.Session}
judge_model:
  deployment: j
  account_name: acme
  credential: {type: az-cli}
  client_certificate: me.pem
"""
    with pytest.raises(InputError) as refused:
        from_file(tmp_path, text)
    for named in (
        ":1: `user_can_end",
        ":2: the model type 'custom'",
        ":6: the credential az-cli",
        ":7: `client_cert",
    ):
        assert named in str(refused.value)


@pytest.mark.parametrize("typo", ["api_key:sk-planted", "api_key=sk-planted", "api_key sk-planted"])
@pytest.mark.parametrize("layout", ["agent: {{model: m, {}}}", "agent:\n  model: m\n  {}"])
def test_a_mistyped_key_line_is_not_echoed(tmp_path, typo, layout):
    with pytest.raises(statebox.InputError) as refusal:
        from_file(tmp_path, layout.format(typo))
    assert "planted" not in str(refusal.value)
