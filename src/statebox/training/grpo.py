"""Our episodes and verdicts, as the rollouts and rewards of TRL's GRPOTrainer."""

import asyncio
import logging
import os
import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from datasets import Dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from statebox.errors import StateboxError
from statebox.training.batching import Batcher, Request
from statebox.training.chat import ChatFormat
from statebox.training.decoding import Decoder
from statebox.training.fitting import lora_config
from statebox.training.recipe import Recipe
from statebox.training.rollout import Rollout, Room, Sample, roll_out, teaches
from statebox.training.stage import Backstage

ERRORS = "statebox/errors"
TEACH_NOTHING = "statebox/groups_that_teach_nothing"
_MOST_LOST_STEPS = 3


class Rollouts(TrainerCallback):  # type: ignore[misc]
    def __init__(self, backstage: Backstage, format: ChatFormat, room: Room, recipe: Recipe) -> None:
        self._backstage, self._format, self._room, self._recipe = backstage, format, room, recipe
        self._lost_steps = 0
        self.last_error: str | None = None

    def play(self, tasks: list[str], trainer: Any) -> dict[str, Any]:
        """TRL's `rollout_func`. Its prompts are task ids, already repeated for each group."""
        decoder = Decoder(trainer.model, self._format.stop_ids, self._recipe.temperature)
        seed = (self._recipe.seed, trainer.state.global_step)
        batcher = Batcher(partial(_by_vllm, trainer) if trainer.use_vllm else decoder, seed)
        rollouts = self._backstage.wait_for(self._play_all(tasks, batcher))
        if batcher.failure:
            raise batcher.failure
        rewards = [rollout.reward for rollout in rollouts]
        errors = [rollout.trial.error for rollout in rollouts if rollout.reward is None]
        self.last_error = (errors[0] or "").partition("\n")[0] if errors else None
        self._lost_steps = self._lost_steps + 1 if len(errors) == len(rollouts) else 0
        if self._lost_steps == _MOST_LOST_STEPS:
            raise StateboxError(
                f"Every rollout of {_MOST_LOST_STEPS} steps in a row was an error: {self.last_error} "
                "Mend that, and repeat the command to go on from the last checkpoint."
            )
        if self._recipe.shuffle_rewards:
            rewards = self._shuffled(rewards, random.Random(hash(seed)))
        filler = [self._format.tokenizer.pad_token_id]  # TRL cannot take an empty sequence.
        return {
            "prompt_ids": [rollout.prompt_ids or filler for rollout in rollouts],
            "completion_ids": [rollout.completion_ids or filler for rollout in rollouts],
            "logprobs": [rollout.logprobs or [0.0] for rollout in rollouts],
            "env_mask": [rollout.mask or [0] for rollout in rollouts],
            "reward": rewards,
        }

    def verdict(
        self, reward: list[float | None], log_metric: Callable[[str, float], None], **_: Any
    ) -> list[float | None]:
        """TRL's reward function. It leaves a None out of its group's baseline."""
        groups = self._groups(reward)
        log_metric(ERRORS, reward.count(None) / len(reward))
        log_metric(TEACH_NOTHING, sum(not teaches(group) for group in groups) / len(groups))
        return reward

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, optimizer: Any, **_: Any) -> None:
        if self._lost_steps:  # With a gradient of zero, momentum would still move the weights.
            optimizer.optimizer.zero_grad(set_to_none=True)

    async def _play_all(self, tasks: list[str], batcher: Batcher) -> list[Rollout]:
        episodes = map(self._backstage.stage.episode, tasks)
        return await asyncio.gather(*(roll_out(e, self._format, batcher, self._room) for e in episodes))

    def _groups(self, rewards: list[float | None]) -> list[list[float | None]]:
        size = self._recipe.rollouts
        return [rewards[start : start + size] for start in range(0, len(rewards), size)]

    def _shuffled(self, rewards: list[float | None], chance: random.Random) -> list[float | None]:
        shuffled: list[float | None] = []
        for group in self._groups(rewards):
            given = [reward for reward in group if reward is not None]
            chance.shuffle(given)
            shuffled += [None if reward is None else given.pop() for reward in group]
        return shuffled


def grpo_trainer(
    weights: Any, rollouts: Rollouts, tokenizer: Any, order: list[str], recipe: Recipe, **arguments: Any
) -> Any:
    # TRL warns of each None with the whole conversation. The step's line says it in a few words.
    logging.getLogger("trl.trainer.grpo_trainer").addFilter(_is_not_about_none)
    os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")  # The extra pins the version for that reason.
    per_step = recipe.tasks_per_step * recipe.rollouts
    config = GRPOConfig(
        loss_type="dapo",  # The mean over all sampled tokens of a step.
        beta=0.0,
        lr_scheduler_type="constant",
        learning_rate=recipe.learning_rate,
        temperature=recipe.temperature,
        num_generations=recipe.rollouts,
        max_completion_length=recipe.max_tokens,
        gradient_accumulation_steps=per_step // arguments["per_device_train_batch_size"],
        shuffle_dataset=False,
        logging_steps=1,
        vllm_mode="colocate",
        vllm_importance_sampling_mode="token_truncate",
        **arguments,
    )
    return GRPOTrainer(
        model=weights,
        args=config,
        reward_funcs=rollouts.verdict,
        rollout_func=rollouts.play,
        train_dataset=Dataset.from_dict({"prompt": order}),
        processing_class=tokenizer,
        peft_config=lora_config(recipe.lora) if recipe.lora else None,
        callbacks=[rollouts],
    )


def _by_vllm(trainer: Any, requests: Sequence[Request]) -> list[Sample]:
    prompts = [list(request.prompt) for request in requests]
    _, ids, logprobs, *_ = trainer.vllm_generation.generate(prompts=prompts, images=None, num_generations=1)
    return [Sample(list(drawn), [top[0] for top in tops]) for drawn, tops in zip(ids, logprobs, strict=True)]


def _is_not_about_none(record: logging.LogRecord) -> bool:
    return "All reward functions returned `None`" not in record.getMessage()
