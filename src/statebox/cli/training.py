"""Commands that turn verdicts into a better model: select, warm-up, train, merge and prove."""

from pathlib import Path
from typing import Annotated

import typer

from statebox.cli import model_options as role
from statebox.cli.running import AsJson, Concurrency, MaxSteps, MaxTurns, StateOnly, Tasks, working
from statebox.terminal import printable

commands = typer.Typer()

_RESUME = "Repeat the command to go on from the last checkpoint."
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run file.")]
Model = Annotated[str, typer.Option(metavar="NAME", help="A folder, or a model on the Hugging Face Hub.")]
Folder = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for the model.")]
Suite = Annotated[Path | None, typer.Option(metavar="PATH", help="The suite, if it has moved or is unknown.")]
Lora = Annotated[int, typer.Option(metavar="RANK", help="Train a LoRA of this rank; 0 trains all weights.")]
Context = Annotated[int | None, typer.Option(metavar="N", help="Tokens in a trial.  [default: the model's]")]
Template = Annotated[
    str | None, typer.Option(metavar="FILE", help="In place of the model's; `tools` is ours.")
]
SaveEvery = Annotated[int, typer.Option(metavar="N", help="Steps between checkpoints.")]
ReportTo = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="tensorboard, wandb, ... Repeatable.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="For all that is drawn.")]
User = Annotated[str | None, typer.Option(metavar="NAME", help="The user's model.  [default: scripted]")]
Judge = Annotated[str | None, typer.Option(metavar="NAME", help="The judge's model.  [default: none]")]


@commands.command()
def select(
    run: Run,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="POOL.json", help="Write the pool.")
    ] = None,
    stronger: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Keep only tasks that this run passed at least once.")
    ] = None,
    suite: Suite = None,
    as_json: AsJson = False,
) -> None:
    """Keep the tasks that a model solves only sometimes."""
    from statebox.training.select import select

    with working("Nothing was written."):
        selection = select(run, out, stronger=stronger, suite=suite)
    _answer(selection, as_json)


@commands.command("warm-up")
def warm_up(
    run: Run,
    model: Model,
    out: Folder,
    suite: Suite = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="[default: each trial once]")] = None,
    learning_rate: Annotated[
        float | None, typer.Option(metavar="R", help="[default: 2e-5; LoRA 2e-4]")
    ] = None,
    lora: Lora = 0,
    context: Context = None,
    chat_template: Template = None,
    batch_size: Annotated[int, typer.Option(metavar="N", help="Trials in a step.")] = 4,
    save_every: SaveEvery = 100,
    report_to: ReportTo = None,
    seed: Seed = 0,
) -> None:
    """Fine-tune a model on a run's passing trials. Repeat the command to resume."""
    from statebox.training.warm_up import warm_up

    with working(_RESUME):
        warm_up(
            run,
            model=model,
            out=out,
            suite=suite,
            steps=steps,
            learning_rate=learning_rate,
            lora=lora,
            context=context,
            chat_template=chat_template,
            batch_size=batch_size,
            save_every=save_every,
            report_to=report_to or (),
            seed=seed,
            progress=True,
        )
    _answer(f"Wrote the model to {out}.")


@commands.command()
def train(
    pool: Annotated[Path, typer.Argument(metavar="POOL", help="A pool from `select`, or a whole suite.")],
    model: Model,
    out: Folder,
    suite: Suite = None,
    steps: Annotated[int, typer.Option(metavar="N", help="Updates of the weights.")] = 50,
    tasks_per_step: Annotated[int, typer.Option(metavar="N", help="Groups in a step.")] = 18,
    rollouts: Annotated[int, typer.Option(metavar="N", help="Trials in a group.")] = 8,
    learning_rate: Annotated[
        float | None, typer.Option(metavar="R", help="[default: 1e-6; LoRA 1e-5]")
    ] = None,
    lora: Lora = 0,
    temperature: Annotated[float, typer.Option(metavar="T", help="For sampling.")] = 1.0,
    max_tokens: Annotated[
        int, typer.Option(metavar="N", help="Tokens in one of the agent's messages.")
    ] = 2048,
    context: Context = None,
    chat_template: Template = None,
    batch_size: Annotated[int, typer.Option(metavar="N", help="Rollouts in memory at once, at most.")] = 1,
    save_every: SaveEvery = 5,
    vllm: Annotated[
        bool | None, typer.Option(help="Sample with vLLM.  [default: on a GPU, if present]")
    ] = None,
    report_to: ReportTo = None,
    shuffle_rewards: Annotated[
        bool, typer.Option("--shuffle-rewards", help="A control: deal each group's rewards out at random.")
    ] = False,
    seed: Seed = 0,
    user_model: User = None,
    user_base_url: role.Url = None,
    user_api_key_env: role.KeyVariable = None,
    judge_model: Judge = None,
    judge_base_url: role.Url = None,
    judge_api_key_env: role.KeyVariable = None,
    models: role.File = None,
    state_only: StateOnly = False,
    max_steps: MaxSteps = None,
    max_turns: MaxTurns = None,
    as_json: AsJson = False,
) -> None:
    """Train a model with GRPO, on the verdict as its reward. Repeat the command to resume."""
    from statebox.episode.episode import Limits
    from statebox.training.train import train

    with working(_RESUME):
        trained = train(
            pool,
            model=model,
            out=out,
            suite=suite,
            steps=steps,
            tasks_per_step=tasks_per_step,
            rollouts=rollouts,
            learning_rate=learning_rate,
            lora=lora,
            temperature=temperature,
            max_tokens=max_tokens,
            context=context,
            chat_template=chat_template,
            batch_size=batch_size,
            save_every=save_every,
            vllm=vllm,
            report_to=report_to or (),
            shuffle_rewards=shuffle_rewards,
            seed=seed,
            user_model=role.settings(user_model, user_base_url, user_api_key_env, None),
            judge_model=role.settings(judge_model, judge_base_url, judge_api_key_env, None),
            models=models,
            limits=Limits(max_steps, max_turns),
            state_only=state_only,
            progress=True,
        )
    _answer(trained if as_json else f"Wrote the model to {out}, after {len(trained.steps)} steps.", as_json)


@commands.command()
def merge(
    checkpoint: Annotated[Path, typer.Argument(metavar="CHECKPOINT", help="One, or a training folder.")],
    out: Folder,
    dtype: Annotated[str, typer.Option(metavar="NAME", help="float32, bfloat16 or float16.")] = "float32",
) -> None:
    """Turn a checkpoint into a model that transformers and vLLM load."""
    from statebox.training.merge import merge

    with working("Nothing was written."):
        merge(checkpoint, out, dtype=dtype)
    _answer(f"Wrote the model to {out}.")


@commands.command()
def prove(
    suite: Annotated[Path, typer.Argument(metavar="SUITE", help="Held-out tasks.")],
    base: Model,
    trained: Model,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="For both runs.")] = Path("proof"),
    repeats: Annotated[int, typer.Option("--repeats", "-n", metavar="N", help="Trials of each task.")] = 20,
    task: Tasks = None,
    pool: Annotated[
        list[Path] | None, typer.Option(metavar="POOL", help="Trained on, if no folder says so. Repeatable.")
    ] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="A server for the base model.")] = None,
    trained_url: Annotated[str | None, typer.Option(metavar="URL", help="One for the trained model.")] = None,
    api_key_env: role.KeyVariable = None,
    param: role.Parameters = None,
    price: role.Price = None,
    user_model: User = None,
    user_base_url: role.Url = None,
    user_api_key_env: role.KeyVariable = None,
    judge_model: Judge = None,
    judge_base_url: role.Url = None,
    judge_api_key_env: role.KeyVariable = None,
    models: role.File = None,
    state_only: StateOnly = False,
    max_steps: MaxSteps = None,
    max_turns: MaxTurns = None,
    seed: Seed = 0,
    concurrency: Concurrency = 32,
    as_json: AsJson = False,
) -> None:
    """Compare a base and a trained model on held-out tasks. Repeat the command to resume."""
    from statebox.episode.episode import Limits
    from statebox.training.prove import prove

    with working("Finished trials are kept. Repeat the command to go on."):
        proof = prove(
            suite,
            base=base,
            trained=trained,
            out=out,
            n=repeats,
            tasks=task or (),
            pools=pool or (),
            base_url=base_url,
            trained_url=trained_url,
            settings=role.settings(None, None, api_key_env, param, price),
            user_model=role.settings(user_model, user_base_url, user_api_key_env, None),
            judge_model=role.settings(judge_model, judge_base_url, judge_api_key_env, None),
            models=models,
            state_only=state_only,
            limits=Limits(max_steps, max_turns),
            seed=seed,
            concurrency=concurrency,
            progress=True,
        )
    _answer(proof, as_json)
    raise typer.Exit(0 if proof.complete else 3)


def _answer(result: object, as_json: bool = False) -> None:
    from statebox.reporting import words

    typer.echo(words.as_json(result) if as_json else printable(str(result)))
