"""The bookkeeping of masks, on a tokenizer of one token a character. with_train/ has real ones."""

import asyncio
from pathlib import Path

import jinja2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import statebox.training
from statebox.episode.episode import Limits
from statebox.errors import TrialError
from statebox.training.batching import Batcher
from statebox.training.chat import ChatFormat
from statebox.training.rollout import Room, Sample, teaches
from tests.training.support import ScriptedSampler, fix_address, shop_rollout, tagged, unmasked


class Characters:
    eos_token, eos_token_id = "\x03", 3
    added_tokens_decoder = (3,)
    template = jinja2.Template(Path(statebox.training.__file__).with_name("tools.jinja").read_text())

    def apply_chat_template(self, messages, **options):
        return self.template.render(messages=messages, eos_token=self.eos_token, **options)

    def encode(self, text, **_):
        return list(map(ord, text))

    def decode(self, ids):
        return "".join(map(chr, ids))

    convert_ids_to_tokens = staticmethod(chr)


FORMAT = ChatFormat(Characters())


async def rolled(script, **options):
    sampler = ScriptedSampler(FORMAT, script)
    rollout, _ = await shop_rollout(FORMAT, sampler, **options)
    return rollout, sampler


async def test_only_sampled_tokens_are_unmasked():
    rollout, sampler = await rolled(fix_address())
    assert rollout.reward == 1
    assert unmasked(rollout.completion_ids, rollout.mask) == [id for ids in sampler.script for id in ids]
    assert rollout.logprobs == [-0.5 * own for own in rollout.mask]
    given = Characters().decode(unmasked(rollout.completion_ids, [not own for own in rollout.mask]))
    assert "order number: A-17" in given and '"address":' in given
    whole = rollout.prompt_ids + rollout.completion_ids
    assert all(whole[: len(prompt)] == prompt for prompt in sampler.prompts)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(spare=st.integers(-5, 800), message=st.integers(30, 130))
def test_lengths_agree_wherever_the_room_ends(spare, message):
    full, _ = asyncio.run(rolled(fix_address()))
    room = Room(len(full.prompt_ids) + spare, message)
    rollout, sampler = asyncio.run(rolled(fix_address(), room=room))
    assert len(rollout.completion_ids) == len(rollout.mask) == len(rollout.logprobs) <= max(spare, 0)
    assert rollout.completion_ids == full.completion_ids[: len(rollout.completion_ids)]
    assert rollout.mask == full.mask[: len(rollout.mask)]
    fits = spare >= len(full.completion_ids) and message >= max(map(len, sampler.script))
    assert rollout.reward == fits
    assert fits or rollout.trial.stop in ("token_limit", "context_limit")


async def test_a_call_that_was_cut_off_is_not_made():
    whole = FORMAT.encode(tagged("set_address", order_id="A-17", address="9 Elm Road"))
    rollout, _ = await rolled([whole], room=Room(10**5, len(whole)))
    assert (rollout.trial.stop, rollout.trial.journal, rollout.reward) == ("token_limit", [], 0)


async def test_an_undone_write_earns_nothing():
    *right, reply = fix_address()
    moves = [tagged("set_address", order_id="B-20", address=place) for place in ("Elsewhere", "12 Mill Lane")]
    rollout, _ = await rolled([*right, *moves, reply])
    assert [finding.kind for finding in rollout.trial.findings] == ["reverted"]
    assert rollout.reward == 0


async def test_an_error_has_no_reward_and_no_unmasked_token():
    sampler = ScriptedSampler(FORMAT, fix_address())

    async def failing(prompt, most):
        if len(sampler.prompts) == 2:
            raise TrialError("The server is gone.")
        return await sampler(prompt, most)

    rollout, _ = await shop_rollout(FORMAT, failing)
    assert rollout.reward is None
    assert rollout.mask == [0] * len(rollout.completion_ids) != []


async def test_a_step_limit_is_the_agents_failure():
    rollout, _ = await rolled(fix_address(), limits=Limits(max_steps=2))
    assert (rollout.reward, rollout.trial.stop) == (0, "step_limit")


@pytest.mark.parametrize(
    "text", ["<tool_call>{</tool_call>", "<tool_call>[1]</tool_call>", "<tool_call>" + "[" * 9999]
)
def test_a_call_that_cannot_be_parsed_stays_text(text):
    message = FORMAT.read(FORMAT.encode(text), [], ())
    assert (message.content, message.calls) == (text, ())


def test_thinking_is_neither_said_nor_called():
    message = FORMAT.read(FORMAT.encode(f"<think>{tagged('refund')}</think>No.\x03"), [], ())
    assert (message.content, message.calls) == ("No.", ())


@pytest.mark.parametrize(
    ("rewards", "expected"),
    [([1, 0, None, 1], True), ([1, 1, None], False), ([0, 0], False), ([None, None], False)],
)
def test_a_group_teaches_when_its_rewards_differ(rewards, expected):
    assert teaches(rewards) == expected


async def test_requests_are_batched_and_seeded_whatever_their_order():
    async def seeds(prompts):
        batches = []

        def generate(requests):
            batches.append(len(requests))
            return [Sample([request.seed], [0.0]) for request in requests]

        batcher = Batcher(generate, [7])
        samples = await asyncio.gather(*(batcher([prompt], 5) for prompt in prompts))
        assert batches == [len(prompts)]
        return {(prompt, sample.ids[0]) for prompt, sample in zip(prompts, samples, strict=True)}

    drawn = await seeds([1, 1, 2])
    assert len(drawn) == 3 and drawn == await seeds([2, 1, 1])
