"""SmolLM2's tokenizer, with our template and with other models' own, of which TRL has copies."""

from importlib.resources import files

import pytest
import torch
from transformers import AutoModelForCausalLM, Gemma2Config, LlamaConfig, set_seed

from statebox import InputError
from statebox.training.batching import Request
from statebox.training.chat import chat_messages
from statebox.training.decoding import Decoder
from statebox.training.rollout import Room
from statebox.training.templates import chat_format, fault_of
from tests.training.models import smol_tokenizer
from tests.training.support import ScriptedSampler, fix_address, shop_rollout, unmasked


def tokenizer_with(name):
    return smol_tokenizer((files("trl") / "chat_templates" / f"{name}.jinja").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def ours():
    return chat_format(smol_tokenizer(), (), "tools")


async def in_its_own_words(format, ours):
    """The right conversation's messages as `format` writes them, and the whole of it as ids and a mask."""
    _, episode = await shop_rollout(ours, ScriptedSampler(ours, fix_address()))
    chat = chat_messages(episode.messages)
    ids, mask = format.example(chat, episode.task.tools)
    turns = []
    for place, id in enumerate(ids):
        if mask[place]:
            turns += [] if mask[place - 1] else [[]]
            turns[-1].append(id)
    return turns, format.render(chat, episode.task.tools).rstrip(), mask


@pytest.mark.parametrize("name", ["ours", "qwen2_5", "qwen3", "qwen3_coder"])
async def test_a_user_turn_and_two_tool_turns_equal_the_full_rendering(ours, name):
    format = ours if name == "ours" else chat_format(tokenizer_with(name), (), None)
    turns, whole, mask = await in_its_own_words(format, ours)
    rollout, _ = await shop_rollout(format, ScriptedSampler(format, turns))
    assert (rollout.reward, len(rollout.trial.calls)) == (1, 2)
    assert rollout.prompt_ids + rollout.completion_ids == format.encode(whole)
    assert [0] * len(rollout.prompt_ids) + rollout.mask == mask
    assert "order number: A-17" not in format.tokenizer.decode(unmasked(rollout.completion_ids, rollout.mask))


async def test_a_split_that_the_tokenizer_would_not_make_is_kept(ours):
    script = fix_address()
    by_letter = [id for letter in script[1] for id in ours.encode(letter)] + [ours.tokenizer.eos_token_id]
    assert len(by_letter) > 2 * len(ours.encode(script[1]))
    sampler = ScriptedSampler(ours, [script[0], by_letter, *script[2:]])
    rollout, _ = await shop_rollout(ours, sampler)
    assert rollout.reward == 1
    assert unmasked(rollout.completion_ids, rollout.mask) == [id for ids in sampler.script for id in ids]
    assert sampler.prompts[2][len(sampler.prompts[1]) :][: len(by_letter)] == by_letter


@pytest.mark.parametrize("spare", [3, 20, 60, 100])
async def test_lengths_agree_after_truncation(ours, spare):
    full, _ = await shop_rollout(ours, ScriptedSampler(ours, fix_address()))
    room = Room(len(full.prompt_ids) + spare, 1000)
    cut, _ = await shop_rollout(ours, ScriptedSampler(ours, fix_address()), room)
    assert 0 < len(cut.completion_ids) == len(cut.mask) == len(cut.logprobs) <= spare
    assert cut.mask == full.mask[: len(cut.mask)]
    assert (cut.reward, cut.trial.stop) == (0, "context_limit")


def test_a_template_that_cannot_carry_tools_is_named_with_the_fix():
    with pytest.raises(InputError, match=r"cannot carry tools.*--chat-template tools"):
        chat_format(smol_tokenizer(), (), None)


def test_a_template_that_rewrites_is_replaced_or_refused(capsys):
    qwen3 = tokenizer_with("qwen3")
    unknown = smol_tokenizer("{# edited #}" + qwen3.chat_template)
    assert fault_of(qwen3) == "rewrites earlier turns"
    assert fault_of(chat_format(qwen3, (), None).tokenizer) is None
    assert "TRL's variant" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"rewrites earlier turns.*--chat-template"):
        chat_format(unknown, (), None)


SIZES = {"vocab_size": 12, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 8, "initializer_range": 0.3}


@pytest.mark.parametrize(
    "config", [LlamaConfig(**SIZES, **HEADS), Gemma2Config(**SIZES, **HEADS, sliding_window=4)]
)
def test_the_decoder_reports_the_log_probabilities_of_a_plain_forward_pass(config):
    set_seed(0)
    model = AutoModelForCausalLM.from_config(config).eval()
    prompts = [(5, 6, 7, 8), (5, 6, 7, 8), (5, 6, 9, 4, 4, 7, 3), (5, 6, 7)]
    requests = [Request(prompt, 9, seed) for seed, prompt in enumerate(prompts * 2)]
    samples = Decoder(model, {1}, 0.7)(requests)
    assert len({len(sample.ids) for sample in samples}) > 1
    for request, sample in zip(requests, samples, strict=True):
        assert 1 not in sample.ids[:-1] and (sample.ids[-1] == 1 or len(sample.ids) == 9)
        logits = model(torch.tensor([[*request.prompt, *sample.ids]])).logits[0, len(request.prompt) - 1 : -1]
        expected = (logits / 0.7).log_softmax(-1)[range(len(sample.ids)), sample.ids]
        assert sample.logprobs == pytest.approx(expected.tolist(), abs=1e-4)
    assert Decoder(model, {1}, 0.7)(requests[2:3])[0].ids == samples[2].ids


def test_the_decoder_draws_by_the_models_probabilities():
    set_seed(0)
    model = AutoModelForCausalLM.from_config(LlamaConfig(**SIZES, **HEADS))
    samples = Decoder(model, {1}, 1.0)([Request((5, 6), 1, seed) for seed in range(4000)])
    shares = torch.tensor([sample.ids[0] for sample in samples]).bincount(minlength=12) / 4000
    expected = model(torch.tensor([[5, 6]])).logits[0, -1].softmax(-1)
    assert shares.tolist() == pytest.approx(expected.tolist(), abs=0.025)
