"""The settings of GRPO. The defaults are those of ThinkingBox-Training's published recipe."""

import random
from collections.abc import Sequence

from msgspec import Struct

from statebox.arguments import require_count, require_positive
from statebox.errors import InputError
from statebox.runs.concurrent import MOST_LIVE

MOST_STEPS = 100_000
_MOST_TOKENS = 10_000_000


class Recipe(Struct, frozen=True, kw_only=True):
    """What a resumed training must keep."""

    tasks_per_step: int
    rollouts: int
    learning_rate: float
    lora: int
    temperature: float
    max_tokens: int
    context: int | None
    chat_template: str | None
    shuffle_rewards: bool
    seed: int

    def __post_init__(self) -> None:
        if self.rollouts < 2:
            raise InputError("--rollouts must be 2 or more: GRPO compares the rollouts of one task.")
        require_count("--rollouts", self.rollouts, MOST_LIVE)
        require_count("--tasks-per-step", self.tasks_per_step, MOST_LIVE // self.rollouts)
        require_count("--max-tokens", self.max_tokens, _MOST_TOKENS)
        require_positive("--temperature", self.temperature)
        require_basics(self.learning_rate, self.lora, self.context, self.seed)

    def order(self, tasks: Sequence[str], steps: int) -> list[str]:
        """Each step's tasks in turn. Every task comes once before any comes again, whatever the steps."""
        chance, order = random.Random(self.seed), list[str]()
        while len(order) < steps * self.tasks_per_step:
            order += chance.sample(tasks, len(tasks))
        return order[: steps * self.tasks_per_step]


def require_basics(learning_rate: float, lora: int, context: int | None, seed: int) -> None:
    require_positive("--learning-rate", learning_rate)
    if lora:
        require_count("--lora", lora, 4096)
    if context is not None:
        require_count("--context", context, _MOST_TOKENS)
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1:,}; got {seed}.")
