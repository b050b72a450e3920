"""Between messages and token ids, by a tokenizer's own chat template."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from os.path import commonprefix
from typing import Any

from msgspec.structs import replace

from statebox.errors import TrialError
from statebox.models.chat import Message, ToolCall
from statebox.models.wire import messages_json, read_reply, tools_json, well_formed, without_thinking
from statebox.tasks.task import ToolSpec

Tools = tuple[ToolSpec, ...]
_TAGGED_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)


def chat_messages(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """As chat templates take them: one system message, arguments as objects, and results that are named."""
    plain = [
        replace(m, opaque=None, calls=tuple(replace(call, opaque=None) for call in m.calls))
        for m in messages
        if not m.aside
    ]
    chat: list[dict[str, Any]] = []
    names: dict[str, str] = {}
    for item in messages_json(plain, ()):
        item["content"] = item["content"] or ""
        for call in item.get("tool_calls", ()):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
            names[call["id"]] = call["function"]["name"]
        if item["role"] == "tool":
            item["name"] = names.get(item["tool_call_id"], "")
        if chat and item["role"] == chat[-1]["role"] == "system":
            chat[-1]["content"] += f"\n\n{item['content']}"
        else:
            chat.append(item)
    return chat


def message_from(said: Mapping[str, Any]) -> Message | None:
    """An assistant's message in OpenAI's or transformers' form. None if it is in neither."""
    reply = read_reply({"choices": [{"message": dict(said)}]})
    return replace(reply.message, opaque=None) if reply else None


class ChatFormat:
    """Needs a template that only appends, as `templates.fault_of` checks."""

    def __init__(self, tokenizer: Any, stop_ids: Iterable[int] = (), options: Mapping[str, Any] = {}) -> None:
        self.tokenizer = tokenizer
        self._options = dict(options)
        said = self.render([{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}], ())
        last = self.encode(said.rstrip())[-1]
        self._end_of_turn = last if last in tokenizer.added_tokens_decoder else None
        self.stop_ids = {
            id for id in (*stop_ids, tokenizer.eos_token_id, self._end_of_turn) if id is not None
        }

    def render(self, chat: Sequence[dict[str, Any]], tools: Tools, open_turn: bool = False) -> str:
        text: str = self.tokenizer.apply_chat_template(
            list(chat),
            tools=tools_json(tools) or None,
            add_generation_prompt=open_turn,
            tokenize=False,
            **self._options,
        )
        return text

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(well_formed(text), add_special_tokens=False, verbose=False))

    def prompt(self, messages: Sequence[Message], tools: Tools) -> list[int]:
        return self.encode(self.render(chat_messages(messages), tools, open_turn=True))

    def continuation(self, messages: Sequence[Message], seen: int, tools: Tools) -> list[int]:
        """What comes between the agent's message, the last of the first `seen`, and its next."""
        before = self.render(chat_messages(messages[:seen]), tools).rstrip()
        after = self.render(chat_messages(messages), tools, open_turn=True)
        if not after.startswith(before):
            raise TrialError("The chat template rewrote an earlier turn of this conversation.")
        return self._after_a_turn(after[len(before) :])

    def example(self, chat: Sequence[dict[str, Any]], tools: Tools) -> tuple[list[int], list[int]]:
        """A whole conversation, split as a rollout would be, with a mask that is 1 on the agent's tokens."""
        ids: list[int] = []
        mask: list[int] = []
        done = 0
        for turn in (i for i, message in enumerate(chat) if message["role"] == "assistant" and i):
            closed = self.render(chat[: turn + 1], tools).rstrip()
            start = len(commonprefix([self.render(chat[:turn], tools, open_turn=True), closed]))  # noqa: RUF071 (text, not paths)
            given = self._after_a_turn(closed[done:start]) if done else self.encode(closed[:start])
            own = self.encode(closed[start:])
            ids += given + own
            mask += [0] * len(given) + [1] * len(own)
            done = len(closed)
        return ids, mask

    def read(self, ids: Sequence[int], prompt: Sequence[int], tools: Tools) -> Message:
        """A call that cannot be parsed stays text, as it does on a server."""
        text = self.tokenizer.decode(ids[:-1] if ids and ids[-1] in self.stop_ids else ids)
        if getattr(self.tokenizer, "response_template", None) is None:
            return _with_tagged_calls(without_thinking(text))
        try:
            said = self.tokenizer.parse_response(list(ids), prefix=list(prompt), tools=tools_json(tools))
        except (ValueError, TypeError, RecursionError):
            said = None
        return (said and message_from(said)) or Message("assistant", without_thinking(text))

    def _after_a_turn(self, text: str) -> list[int]:
        """Some tokenizers put a space before text that starts a string, so this text must not start one."""
        if self._end_of_turn is None:
            return self.encode(text)
        return self.encode(self.tokenizer.convert_ids_to_tokens(self._end_of_turn) + text)[1:]


def _with_tagged_calls(text: str) -> Message:
    calls = []

    def take(tagged: re.Match[str]) -> str:
        try:
            call = json.loads(tagged[1])
        except (ValueError, RecursionError):
            return tagged[0]
        if not (isinstance(call, dict) and isinstance(call.get("name"), str)):
            return tagged[0]
        arguments = json.dumps(call.get("arguments", {}), ensure_ascii=False)
        calls.append(ToolCall("", well_formed(call["name"]), well_formed(arguments)))
        return ""

    return Message("assistant", _TAGGED_CALL.sub(take, text).strip(), tuple(calls))
