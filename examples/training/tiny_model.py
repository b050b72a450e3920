"""An untrained Qwen3 of about 100,000 weights, with a tokenizer fitted to some conversations."""

import json
from pathlib import Path

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM, set_seed

MARKERS = ["<|pad|>", "<|end|>", "<|system|>", "<|user|>", "<|assistant|>", "<|tool|>"]
# A call's fixed parts are one token each, so that a whole trial has about 100.
CALL_PARTS = ['<tool_call>{"name": "', '", "arguments": {"', "}</tool_call>"]


def write_tiny_model(chats: Path, out: Path, seed: int) -> None:
    """`chats` is a file from `statebox export --format chat`."""
    core = Tokenizer(models.BPE())
    words = pre_tokenizers.Split(Regex(r" ?[A-Za-z]+|\d|[^A-Za-z\d]+?(?= ?[A-Za-z]|\d|$)"), "isolated")
    core.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
    core.decoder = decoders.ByteLevel()
    template = Path(__file__).with_name("tiny.jinja").read_text(encoding="utf-8")
    rows = [json.loads(line) for line in chats.read_text(encoding="utf-8").splitlines()]
    texts = [_text(message) for row in rows for message in row["messages"]]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=MARKERS, initial_alphabet=alphabet, show_progress=False)
    core.train_from_iterator(texts, trainer)
    core.add_tokens(CALL_PARTS)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token=MARKERS[0], eos_token=MARKERS[1], chat_template=template
    )
    config = Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=4,
        head_dim=16,
        max_position_embeddings=256,
        tie_word_embeddings=True,
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    set_seed(seed)
    Qwen3ForCausalLM(config).save_pretrained(out)
    tokenizer.save_pretrained(out)


def _text(message: dict) -> str:
    calls = [call["function"] for call in message.get("tool_calls", ())]
    return "\n".join([message["content"], *(c["name"] + json.dumps(c["arguments"]) for c in calls)])
