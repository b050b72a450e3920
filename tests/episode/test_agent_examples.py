"""Each example plays the shop with its real framework, against a scripted model on loopback."""

import pytest

import statebox
from statebox.episode.episode import Limits
from tests.models.server import ModelServer, calls, error
from tests.runs.support import stored
from tests.shop import SHOP

EXAMPLES = SHOP.parent / "agents"
AGENTS = {
    **{file.stem: {"agent": f"{file}:agent"} for file in sorted(EXAMPLES.glob("*.py"))},
    "in_node": {"agent_command": ["node", str(EXAMPLES / "in_node.mjs")]},
}
SCRIPT = [
    "What is your order number, and the new address?",
    calls(("get_order", {"order_id": "A-71"})),
    calls(("set_address", {"order_id": "A-17", "address": "9 Elm Road"})),
    "It now goes to 9 Elm Road.",
]


@pytest.mark.parametrize("example", AGENTS)
def test_an_example_passes_stops_at_a_limit_and_outlasts_an_outage(example, tmp_path, monkeypatch):
    def play(script, **options):
        out = tmp_path / f"{len(list(tmp_path.iterdir()))}.db"
        with ModelServer(script, key="key-for-the-mock") as server:
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            statebox.run(SHOP, **AGENTS[example], tasks=["fix-address"], n=1, out=out, workers=1, **options)
        return stored(out)[0], server.requests

    monkeypatch.setenv("OPENAI_API_KEY", "key-for-the-mock")
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    trial, requests = play(SCRIPT)
    assert (trial.verdict, trial.findings, trial.error) == ("pass", (), None)
    assert [call.name for call in trial.calls] == ["get_order", "set_address"]
    roles = [message["role"] for message in requests[-1]["messages"]]
    assert roles[1:] == ["user", "assistant", "user", "assistant", "tool", "assistant", "tool"]
    assert requests[-1]["messages"][0]["content"] == trial.messages[0].content
    used = trial.usage["agent"]
    assert (used.requests, used.input_tokens, used.output_tokens) == (4, 400, 40)
    assert used.cost > 0

    trial, requests = play(lambda _: calls(("get_order", {"order_id": "A-17"})), limits=Limits(max_steps=2))
    assert (trial.verdict, trial.stop, len(trial.calls), len(requests)) == ("fail", "step_limit", 2, 2)

    trial, _ = play([error(503, headers={"x-should-retry": "false"})])
    assert trial.verdict == "error"
    assert "503" in trial.error
