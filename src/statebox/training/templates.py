"""Finding a chat template that training can rely on, before any step is taken."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from statebox.errors import InputError
from statebox.models.chat import Message, ToolCall
from statebox.runs.inputs import whole_text
from statebox.tasks.task import ToolSpec
from statebox.training.chat import ChatFormat, chat_messages
from statebox.training.extras import note

BUILT_IN = "tools"
_CODE = {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}
_TOOLS = (ToolSpec("find_crate", "Find a crate.", _CODE), ToolSpec("lose_crate", "Lose a crate.", _CODE))
_CALL = ToolCall("call00001", "find_crate", '{"code": "KZ-41"}')
_SAMPLE = (
    Message("system", "Help."),
    Message("user", "Where is it?"),
    Message("assistant", calls=(_CALL,)),
    Message("tool", "aisle-58", call_id=_CALL.id),
    Message("assistant", "Shall I fetch it?"),
    Message("user", "Yes."),
)


def fault_of(tokenizer: Any, options: Mapping[str, Any] = {}) -> str | None:
    """What keeps the tokenizer's template from carrying a rollout, as the end of a sentence."""
    if not tokenizer.chat_template:
        return "is missing"
    chat = chat_messages(_SAMPLE)
    for turn in (2, 4):
        chat[turn]["reasoning_content"] = "Let me think."
    try:
        format = ChatFormat(tokenizer, options=options)
        whole = format.render(chat, _TOOLS, open_turn=True)
        earlier = [format.render(chat[:turn], _TOOLS).rstrip() for turn in (3, 5)]
    except (TemplateError, TypeError, ValueError, IndexError) as error:
        return f"cannot carry tools ({error})"
    if not all(part in whole for part in ("lose_crate", "KZ-41", "aisle-58")):
        return "cannot carry tools"
    return None if all(map(whole.startswith, earlier)) else "rewrites earlier turns"


def chat_format(tokenizer: Any, stop_ids: Iterable[int], template: str | None) -> ChatFormat:
    """Sets the tokenizer's template, so that a checkpoint is served as it was trained."""
    from trl.chat_template_utils import get_training_chat_template

    if template is not None:
        file = (
            Path(__file__).with_name("tools.jinja") if template == BUILT_IN else Path(template).expanduser()
        )
        tokenizer.chat_template, tokenizer.response_template = whole_text(file), None
    elif (fault := fault_of(tokenizer)) and tokenizer.chat_template:
        with suppress(ValueError, TypeError, TemplateError):  # TRL has no variant of this template.
            tokenizer.chat_template = get_training_chat_template(tokenizer) or tokenizer.chat_template
        if not fault_of(tokenizer):
            note(f"The model's chat template {fault}, so TRL's variant for training takes its place.")
    if (fault := fault_of(tokenizer)) is None:
        format = ChatFormat(tokenizer, stop_ids)
        if _reads_calls(format):
            return format
        fault = "writes tool calls in a form that transformers has no `response_template` for"
    raise InputError(
        f"The chat template of {template or tokenizer.name_or_path} {fault}. Give --chat-template FILE, or "
        f"--chat-template {BUILT_IN} for ours; `statebox warm-up` teaches a model a new template."
    )


def _reads_calls(format: ChatFormat) -> bool:
    from trl.chat_template_utils import add_response_schema

    if not _reads_back(format):
        with suppress(ValueError):
            add_response_schema(format.tokenizer)
    return _reads_back(format)


def _reads_back(format: ChatFormat) -> bool:
    ids, mask = format.example(chat_messages(_SAMPLE[:3]), _TOOLS)
    start = mask.index(1)
    calls = format.read(ids[start:], ids[:start], _TOOLS).calls
    return [(call.name, json.loads(call.arguments)) for call in calls] == [(_CALL.name, {"code": "KZ-41"})]
