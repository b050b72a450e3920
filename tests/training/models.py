"""A model with SmolLM2's real tokenizer and very few, untrained weights. It needs transformers."""

from pathlib import Path

from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM, set_seed

import statebox.training
from tests.training.support import SMOL


def smol_tokenizer(template=None):
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    tokenizer.chat_template = template or tokenizer.chat_template
    return tokenizer


def write_model(folder):
    tokenizer = smol_tokenizer(Path(statebox.training.__file__).with_name("tools.jinja").read_text())
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    set_seed(0)
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
