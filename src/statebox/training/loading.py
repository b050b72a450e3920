"""Loading a model and its tokenizer."""

import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils.logging import disable_progress_bar

from statebox.errors import InputError
from statebox.training.chat import ChatFormat
from statebox.training.templates import chat_format

_UNLIMITED = 2**20


def load_format(model: str, template: str | None, context: int | None) -> tuple[ChatFormat, int]:
    """How the model's conversations are written, and how many tokens one may hold. It loads no weights."""
    if Path(model, "adapter_config.json").is_file():
        raise InputError(f"{model} is a LoRA checkpoint. Run: statebox merge {model} --out FOLDER")
    config = _loaded(AutoConfig, model).get_text_config()
    tokenizer = load_tokenizer(model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    longest = getattr(config, "max_position_embeddings", None) or _UNLIMITED
    if context is not None and context > longest:
        raise InputError(f"--context is {context:,}, and {model} holds at most {longest:,} tokens.")
    return chat_format(
        tokenizer, _listed(getattr(config, "eos_token_id", None)), template
    ), context or longest


def load_tokenizer(model: str) -> Any:
    return _loaded(AutoTokenizer, model)


def load_weights(model: str, dtype: str) -> Any:
    return _loaded(AutoModelForCausalLM, model, dtype=dtype)


def load_policy(model: str, format: ChatFormat, all_weights_learn: bool) -> Any:
    """Weights that learn are float32, in which a small update is not rounded away."""
    weights = load_weights(model, "bfloat16" if has_bfloat16() and not all_weights_learn else "float32")
    share_stops(weights, format)
    return weights


def share_stops(weights: Any, format: ChatFormat) -> None:
    """A server stops at the model's own list, which may lack the token that ends a turn in the template."""
    format.stop_ids.update(_listed(weights.generation_config.eos_token_id))
    weights.generation_config.eos_token_id = sorted(format.stop_ids)


def has_bfloat16() -> bool:
    return bool(torch.cuda.is_available() and torch.cuda.is_bf16_supported())


def _listed(ids: int | list[int] | None) -> list[int]:
    return [ids] if isinstance(ids, int) else list(ids or ())


def _loaded(kind: Any, model: str, **options: Any) -> Any:
    if not sys.stderr.isatty():
        disable_progress_bar()
    try:
        return kind.from_pretrained(model, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load the model {model}. Give a folder or a name on the Hugging Face Hub. {reason}"
        ) from None
