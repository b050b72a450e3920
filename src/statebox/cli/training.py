"""Commands that turn verdicts into a better model: select, warm-up, train, merge and prove."""

from typing import Any

from click import argument, option

import statebox
from statebox.cli import model_options, options
from statebox.cli.command import command, end, if_interrupted, runs_suite_code
from statebox.cli.options import Decorator, path, repeatable, together
from statebox.cli.output import answer, say
from statebox.cli.running import TRIALS_KEPT

_RESUME = "Repeat the command to go on from the last checkpoint."
_folder = options.out("DIR", "The folder for the model.", required=True)


def _model(flag: str) -> Decorator:
    return option(flag, required=True, metavar="NAME", help="A folder, or a model on the Hugging Face Hub.")


def _fitting(rates: str, batch_size: int, save_every: int) -> Decorator:
    return together(
        option("--learning-rate", type=float, metavar="RATE", help=f"[default: {rates}]"),
        option("--lora", default=0, metavar="RANK", help="Train a LoRA of this rank; 0 trains all weights."),
        option("--context", type=int, metavar="N", help="Tokens in a trial.  [default: the model's]"),
        option("--chat-template", metavar="FILE", help="In place of the model's; `tools` is ours."),
        option("--batch-size", default=batch_size, metavar="N", help="Trials in memory at once, at most."),
        option("--save-every", default=save_every, metavar="N", help="Steps between checkpoints."),
        repeatable("--report-to", metavar="NAME", help="A tracker, such as tensorboard or wandb."),
        options.seed,
    )


@command
@options.run
@options.out("POOL", "Write the pool, as JSON.")
@option("--stronger", type=path, metavar="RUN", help="Keep only tasks that this run passed at least once.")
@options.moved_suite
@options.as_json
def select(as_json: bool, **given: Any) -> None:
    """Keep the tasks that a model solves only sometimes."""
    answer(statebox.select(**given), as_json)


@command
@options.run
@_model("--model")
@_folder
@options.moved_suite
@option("--steps", type=int, metavar="N", help="Updates of the weights.  [default: each trial once]")
@_fitting("2e-5; LoRA 2e-4", batch_size=4, save_every=100)
def warm_up(**given: Any) -> None:
    """Fine-tune a model on a run's passing trials. Repeat the command to resume."""
    with if_interrupted(_RESUME):
        statebox.warm_up(**given, progress=True)
    say(f"Wrote the model to {given['out']}.")


@command
@argument("pool", type=path, help="A pool from `select`, or a whole suite.")
@_model("--model")
@_folder
@options.moved_suite
@option("--steps", default=50, metavar="N", help="Updates of the weights.")
@option("--tasks-per-step", default=18, metavar="N", help="Groups in a step.")
@option("--rollouts", default=8, metavar="N", help="Trials in a group.")
@option("--temperature", default=1.0, metavar="T", help="For sampling.")
@option("--max-tokens", default=2048, metavar="N", help="Tokens in one of the agent's messages.")
@_fitting("1e-6; LoRA 1e-5", batch_size=1, save_every=5)
@option("--vllm/--no-vllm", default=None, help="Sample with vLLM.  [default: on a GPU, if present]")
@option("--shuffle-rewards", is_flag=True, help="A control: deal each group's rewards out at random.")
@model_options.user_and_judge()
@options.state_only
@options.limits
@options.as_json
def train(as_json: bool, **given: Any) -> None:
    """Train a model with GRPO, on the verdict as its reward. Repeat the command to resume."""
    with if_interrupted(_RESUME):
        trained = statebox.train(**given, progress=True)
    text = f"Wrote the model to {given['out']}, after {len(trained.steps)} steps."
    answer(trained if as_json else text, as_json)


@command
@argument("checkpoint", type=path, help="One, or a training folder.")
@_folder
@option("--dtype", default="float32", metavar="NAME", help="float32, bfloat16 or float16.")
def merge(**given: Any) -> None:
    """Turn a checkpoint into a model that transformers and vLLM load."""
    with if_interrupted("Nothing was written."):
        statebox.merge(**given)
    say(f"Wrote the model to {given['out']}.")


@command
@options.suite
@_model("--base")
@_model("--trained")
@options.out("DIR", "The folder for both runs.", default="proof")
@options.repeats(20)
@options.tasks
@repeatable("--pool", "pools", type=path, metavar="POOL", help="Trained on, if no folder says so.")
@option("--base-url", metavar="URL", help="The base model's OpenAI-compatible server.")
@option("--trained-url", metavar="URL", help="The trained model's.")
@together(*(model_options.setting("agent", name) for name in ("api-key-env", "param", "price")))
@model_options.user_and_judge()
@options.state_only
@options.limits
@options.seed
@options.concurrency
@options.as_json
@runs_suite_code
def prove(model: dict[str, Any], as_json: bool, **given: Any) -> None:
    """Compare a base and a trained model on held-out tasks. Repeat the command to resume."""
    with if_interrupted(TRIALS_KEPT):
        proof = statebox.prove(**given, settings=model, progress=True)
    answer(proof, as_json)
    end(0 if proof.complete else 3)
