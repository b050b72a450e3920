"""Train a model with GRPO, on the verdict as its reward."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from statebox.arguments import StrPath, require_count
from statebox.episode.episode import Limits
from statebox.errors import InputError
from statebox.reporting.words import percent
from statebox.runs.cast import ModelChoice
from statebox.runs.concurrent import MOST_LIVE
from statebox.tasks.world import content_hash
from statebox.training.extras import note, require_training
from statebox.training.folders import claimed, located
from statebox.training.pool import training_suite
from statebox.training.recipe import MOST_STEPS, Recipe
from statebox.training.rollout import Room
from statebox.training.stage import Backstage, Stage, supporting_cast


class Step(Struct, frozen=True):
    step: int
    reward: float | None
    """The mean over rollouts with a verdict."""
    errors: float
    """The share of rollouts."""
    teach_nothing: float
    """The share of groups whose rewards were all equal."""


class Trained(Struct, frozen=True):
    path: str
    steps: list[Step]

    def __fspath__(self) -> str:
        return self.path


def train(
    pool: StrPath,
    *,
    model: StrPath,
    out: StrPath,
    suite: StrPath | None = None,
    steps: int = 50,
    tasks_per_step: int = 18,
    rollouts: int = 8,
    learning_rate: float | None = None,
    lora: int = 0,
    temperature: float = 1.0,
    max_tokens: int = 2048,
    context: int | None = None,
    chat_template: str | None = None,
    batch_size: int = 1,
    save_every: int = 5,
    vllm: bool | None = None,
    report_to: Sequence[str] = (),
    shuffle_rewards: bool = False,
    seed: int = 0,
    user_model: ModelChoice = None,
    judge_model: ModelChoice = None,
    models: StrPath | None = None,
    limits: Limits | None = None,
    state_only: bool = False,
    progress: bool = False,
) -> Trained:
    """Train `model` on a pool or a suite, going on from the checkpoints in `out`, and write it there.

    The other arguments are the options of `statebox train`.
    """
    for option, value in (("--steps", steps), ("--save-every", save_every)):
        require_count(option, value, MOST_STEPS)
    require_count("--batch-size", batch_size, MOST_LIVE)
    recipe = Recipe(
        tasks_per_step=tasks_per_step,
        rollouts=rollouts,
        learning_rate=(1e-5 if lora else 1e-6) if learning_rate is None else learning_rate,
        lora=lora,
        temperature=temperature,
        max_tokens=max_tokens,
        context=context,
        chat_template=chat_template,
        shuffle_rewards=shuffle_rewards,
        seed=seed,
    )
    cast = supporting_cast(user_model, judge_model, models, state_only)
    source, folder = located(model), Path(out).expanduser()
    with Backstage(Stage(training_suite(pool, suite), cast, limits, state_only)) as backstage:
        require_training()
        if vllm and not find_spec("vllm"):
            raise InputError('--vllm needs vLLM. Run pip install "trl[vllm]", or leave the option out.')
        if progress and cast.judge is None:
            note("No judge is set, so a false claim costs reward only where the state or `mentions` show it.")
        tasks = list(backstage.stage.suite.tasks.values())
        settings = msgspec.structs.asdict(recipe) | {
            "tasks": content_hash([(task.id, task.setup_hash, task.grading_hash) for task in tasks]),
            "user_and_judge": {role: p for role, p in cast.players().items() if role != "agent"},
            "limits": [limits.max_steps, limits.max_turns] if limits else [None, None],
            "state_only": state_only,
        }
        with claimed(folder, source, tasks, settings):
            pace = _Pace(steps, batch_size, save_every, vllm, report_to, progress)
            return Trained(str(folder), _train(backstage, source, folder, recipe, pace))


class _Pace(Struct, frozen=True):
    """What may change when training resumes."""

    steps: int
    batch_size: int
    save_every: int
    vllm: bool | None
    report_to: Sequence[str]
    progress: bool


def _train(backstage: Backstage, model: str, out: Path, recipe: Recipe, pace: _Pace) -> list[Step]:
    import torch

    from statebox.training.fitting import arguments, fit
    from statebox.training.grpo import ERRORS, TEACH_NOTHING, Rollouts, grpo_trainer
    from statebox.training.loading import load_format, load_policy

    shared = arguments(out, pace.steps, pace.save_every, recipe.seed, pace.report_to)
    format, context = load_format(model, recipe.chat_template, recipe.context)
    room = Room(context, recipe.max_tokens)
    backstage.wait_for(backstage.stage.require_room(format, room))
    rollouts = Rollouts(backstage, format, room, recipe)
    per_step = recipe.tasks_per_step * recipe.rollouts

    def build() -> Any:
        return grpo_trainer(
            load_policy(model, format, all_weights_learn=not recipe.lora),
            rollouts,
            format.tokenizer,
            recipe.order(list(backstage.stage.suite.tasks), pace.steps),
            recipe,
            per_device_train_batch_size=max(n for n in range(1, pace.batch_size + 1) if per_step % n == 0),
            use_vllm=bool(torch.cuda.is_available() and find_spec("vllm"))
            if pace.vllm is None
            else pace.vllm,
            vllm_max_model_length=context,
            **shared,
        )

    def line(logs: dict[str, Any]) -> str:
        errors = percent(logs[ERRORS], 0) + (f" ({rollouts.last_error})" if rollouts.last_error else "")
        return (
            f"reward {percent(logs['reward'], 0)}, errors {errors}, "
            f"groups that teach nothing {percent(logs[TEACH_NOTHING], 0)}, {logs['step_time']:.1f} s"
        )

    checkpoint = fit(out, pace.steps, build, line if pace.progress else None)
    history = json.loads((checkpoint / "trainer_state.json").read_bytes())["log_history"]
    return [
        Step(log["step"], log["reward"], log[ERRORS], log[TEACH_NOTHING]) for log in history if ERRORS in log
    ]
