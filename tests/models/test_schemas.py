"""A schema for the answer, in a provider's own protocol."""

import pytest

from statebox.models.chat import Message
from tests.models.test_providers import KEY, claude_says

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")

SCHEMA = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}


@pytest.mark.parametrize(
    ("name", "is_sent"), [("claude-sonnet-4-5", True), ("claude-3-haiku-20240307", False)]
)
async def test_a_provider_gets_the_schema_if_its_model_takes_one(talk, name, is_sent):
    answer = claude_says({"type": "text", "text": '{"score": 9}'})
    chat = talk(
        [answer], strict=False, path="", name=f"anthropic:{name}", api_key=KEY, params={"max_tokens": 9}
    )
    assert (await chat.ask([Message("user", "Score it.", answer_schema=SCHEMA)])).content == '{"score": 9}'
    (request,) = chat.server.requests
    sent = request.get("output_config", {}).get("format", {}).get("schema", {})
    assert sent.get("required") == (["score"] if is_sent else None)
