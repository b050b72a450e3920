"""Commands that grade trials: run, replay and regrade."""

import json
import signal
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from statebox.cli import model_options as role
from statebox.terminal import printable

if TYPE_CHECKING:
    from statebox.episode.episode import Limits
    from statebox.grading.verdict import Finding
    from statebox.runs.replay import Replayed

commands = typer.Typer()

Suite = Annotated[Path, typer.Argument(metavar="SUITE", help="A suite, built-in world or checkout.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
StateOnly = Annotated[bool, typer.Option("--state-only", help="Grade the database alone, and no reply.")]
Concurrency = Annotated[int, typer.Option(metavar="N", help="Trials at once.")]
Tasks = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Only these. Repeatable.")]
MaxSteps = Annotated[int | None, typer.Option(metavar="N", help="Agent's messages in a trial.")]
MaxTurns = Annotated[int | None, typer.Option(metavar="N", help="User's replies in a trial.")]
TrialSeconds = Annotated[float | None, typer.Option(metavar="S", help="Time for a trial.")]
ToolSeconds = Annotated[float | None, typer.Option(metavar="S", help="Time for a tool call.")]


@commands.command()
def run(
    suite: Suite,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="RUN", help="The run file.")] = Path("run.db"),
    repeats: Annotated[int, typer.Option("--repeats", "-n", metavar="N", help="Trials of each task.")] = 20,
    task: Tasks = None,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Yours, as module:name or file.py:name; or reference, sloppy or idle."
        ),
    ] = None,
    agent_command: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Your agent as a program, with tools over MCP.")
    ] = None,
    model: role.Name = None,
    base_url: role.Url = None,
    api_key_env: role.KeyVariable = None,
    param: role.Parameters = None,
    price: role.Price = None,
    requests_per_minute: role.Rate = None,
    tokens_per_minute: role.Rate = None,
    user_model: role.UserName = None,
    user_base_url: role.Url = None,
    user_api_key_env: role.KeyVariable = None,
    user_param: role.Parameters = None,
    user_price: role.Price = None,
    judge_model: role.RunJudgeName = None,
    judge_base_url: role.Url = None,
    judge_api_key_env: role.KeyVariable = None,
    judge_param: role.Parameters = None,
    judge_price: role.Price = None,
    refine: Annotated[
        str | None,
        typer.Option(
            metavar="CONDITION", help="Hold replies to a floor: baseline, threshold, critical or external."
        ),
    ] = None,
    journey: role.Journey = None,
    evaluator_model: role.EvaluatorName = None,
    evaluator_base_url: role.Url = None,
    evaluator_api_key_env: role.KeyVariable = None,
    evaluator_param: role.Parameters = None,
    evaluator_price: role.Price = None,
    models: role.File = None,
    state_only: StateOnly = False,
    stop_early: Annotated[
        bool, typer.Option("--stop-early", help="Skip a task's other repeats at its first failure.")
    ] = False,
    probe: Annotated[
        bool, typer.Option("--probe", help="Stop each task once `select` can decide on it.")
    ] = False,
    local: Annotated[
        bool, typer.Option("--local", help="Load --model with transformers, in this process.")
    ] = False,
    max_cost: Annotated[
        float | None, typer.Option(metavar="DOLLARS", help="A cap for the whole run.")
    ] = None,
    faults: Annotated[float, typer.Option(metavar="RATE", help="The share of tool calls to disturb.")] = 0.0,
    fault_kind: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="timeout, transient, empty, lost_reply. Repeatable."),
    ] = None,
    gate: Annotated[bool, typer.Option("--gate", help="Report what the write gate would have done.")] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="For the sloppy agent and for faults.")] = 0,
    max_steps: MaxSteps = None,
    max_turns: MaxTurns = None,
    trial_seconds: TrialSeconds = None,
    tool_seconds: ToolSeconds = None,
    concurrency: Concurrency = 32,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Processes that play trials.  [default: as many as pay]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Play on this Dask cluster. Or its scheduler file.")
    ] = None,
    send_env: Annotated[
        list[str] | None, typer.Option(metavar="VARIABLE", help="Send it to the cluster. Repeatable.")
    ] = None,
    shared_files: Annotated[
        bool, typer.Option("--shared-files", help="The cluster sees the suite at the same path.")
    ] = False,
) -> None:
    """Run an agent many times on each task. Repeat the command to resume.

    The user and the judge default to --model; with --agent and no model, to `scripted` and `none`.
    """
    from statebox.cli.reports import print_report
    from statebox.runs.run import run
    from statebox.training.run_local import run_local

    rates = {"requests_per_minute": requests_per_minute, "tokens_per_minute": tokens_per_minute}
    with working("Finished trials are kept. Repeat the command to go on."):
        result = (run_local if local else run)(
            suite,
            model=role.settings(model, base_url, api_key_env, param, price, **rates),
            user_model=role.settings(user_model, user_base_url, user_api_key_env, user_param, user_price),
            judge_model=role.settings(
                judge_model, judge_base_url, judge_api_key_env, judge_param, judge_price
            ),
            refine=refine,
            journey=journey,
            evaluator_model=role.settings(
                evaluator_model, evaluator_base_url, evaluator_api_key_env, evaluator_param, evaluator_price
            ),
            models=models,
            agent=agent,
            agent_command=agent_command,
            n=repeats,
            out=out,
            tasks=task or (),
            seed=seed,
            limits=limits_of(max_steps, max_turns, trial_seconds, tool_seconds),
            state_only=state_only,
            faults=faults,
            gate=gate,
            fault_kinds=[kind.strip() for kinds in fault_kind or () for kind in kinds.split(",")],
            stop_early=stop_early,
            probe=probe,
            max_cost=max_cost,
            concurrency=concurrency,
            workers=workers,
            scheduler=scheduler,
            send_env=send_env or (),
            shared_files=shared_files,
            progress=True,
        )
    if result.stopped:
        typer.echo(printable(result.stopped), err=True)
    if probe:
        typer.echo(
            printable(f"Choose the tasks with: statebox select {result.path} --out pool.json"), err=True
        )
    elif result.path.exists():
        print_report(result.path)
    raise typer.Exit(0 if result.complete else 3)


@commands.command()
def replay(
    suite: Suite,
    trials: Annotated[Path, typer.Argument(metavar="TRIALS", help="JSON Lines, plain or gzipped.")],
    as_json: AsJson = False,
    state_only: StateOnly = False,
    judge_model: role.JudgeName = None,
    judge_base_url: role.SoleUrl = None,
    judge_api_key_env: role.SoleKeyVariable = None,
    judge_param: role.Parameters = None,
    models: role.File = None,
    concurrency: Concurrency = 32,
) -> None:
    """Grade recorded tool calls and replies, with no agent and no user."""
    from statebox.runs.replay import replay

    def show(result: "Replayed") -> None:
        if as_json:
            print(json_line(result), file=results)
        else:
            official = f" (official: {result.official})" if result.official else ""
            heading = f"line {result.line}  {result.task}  {result.verdict}{official}"
            print(_verdict_text(heading, result.findings, result.error), file=results)

    judge = role.settings(judge_model, judge_base_url, judge_api_key_env, judge_param)
    with working("") as results:
        graded = replay(
            suite,
            trials,
            state_only=state_only,
            judge_model=judge,
            models=models,
            concurrency=concurrency,
            on_result=show,
        )
    if not as_json:
        counts = Counter(result.verdict for result in graded)
        typer.echo(
            f"{len(graded)} trials: {counts['pass']} pass, {counts['fail']} fail, {counts['error']} error"
        )


@commands.command()
def regrade(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run file. It is left as it is.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="NEW", help="The new run file.")],
    suite: Annotated[Path | None, typer.Option(metavar="PATH", help="The suite, if it has moved.")] = None,
    as_json: AsJson = False,
    state_only: StateOnly = False,
    judge_model: role.JudgeName = None,
    judge_base_url: role.SoleUrl = None,
    judge_api_key_env: role.SoleKeyVariable = None,
    judge_param: role.Parameters = None,
    models: role.File = None,
    concurrency: Concurrency = 32,
) -> None:
    """Grade a run's trials again after expectations or rules changed, and list the verdicts that moved."""
    from statebox.runs.regrade import regrade

    judge = role.settings(judge_model, judge_base_url, judge_api_key_env, judge_param)
    with working("Nothing was written."):
        result = regrade(
            run,
            out,
            suite=suite,
            judge_model=judge,
            models=models,
            state_only=state_only,
            concurrency=concurrency,
        )
    if result.judge_left_out:
        typer.echo("The original had a judge. Its findings are left out of the new run.", err=True)
    if as_json:
        typer.echo(json_line(result))
    else:
        for move in result.moved:
            official = (
                f" (official: {move.official_before} -> {move.official_after})" if move.official_after else ""
            )
            heading = f"{move.task} #{move.repeat}  {move.before} -> {move.after}{official}"
            typer.echo(_verdict_text(heading, move.findings, move.error))
        typer.echo(printable(f"{len(result.moved)} of {result.trials} verdicts moved. Wrote {result.path}."))
    if not result.complete:
        typer.echo("The new run is incomplete. `statebox run` with it as --out finishes it.", err=True)
        raise typer.Exit(3)


def limits_of(steps: int | None, turns: int | None, trial: float | None, tool: float | None) -> "Limits":
    from statebox.episode.episode import Limits

    seconds = {"trial_seconds": trial, "tool_seconds": tool}
    return Limits(steps, turns, **{name: s for name, s in seconds.items() if s is not None})


def _verdict_text(heading: str, findings: Sequence["Finding"], error: str | None) -> str:
    lines = [f"{finding.kind}: {finding.message}" for finding in findings] + ([error] if error else [])
    return printable("\n".join([heading, *(indent(line, "    ") for line in lines)]))


def json_line(value: object) -> str:
    """One line, in ASCII, so that no text in it can steer a terminal."""
    import msgspec

    return json.dumps(msgspec.json.decode(msgspec.json.encode(value, enc_hook=str)))


@contextmanager
def working(if_interrupted: str) -> Iterator[TextIO]:
    """Yields standard output. What a suite's own code prints goes to standard error meanwhile."""
    results = sys.stdout
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # As it is after `&` in a script.
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    else:
        before = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with redirect_stdout(sys.stderr):
            yield results
    except KeyboardInterrupt:
        typer.echo(f"Interrupted. {if_interrupted}".rstrip(), err=True)
        raise typer.Exit(130) from None
    finally:
        signal.signal(signal.SIGTERM, before)
