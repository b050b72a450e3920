"""The command that serves episodes."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statebox.cli import model_options as role
from statebox.cli import running
from statebox.errors import InputError
from statebox.terminal import printable

if TYPE_CHECKING:
    from statebox.episode.trial import Trial

commands = typer.Typer()


@commands.command()
def serve(
    suite: running.Suite,
    port: Annotated[int, typer.Option(metavar="P", help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token in STATEBOX_TOKEN.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that clients use for it. Repeatable.")
    ] = None,
    task: running.Tasks = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The server of the user's and the judge's model.")
    ] = None,
    api_key_env: role.KeyVariable = None,
    user_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The user's model.  [default: scripted]")
    ] = None,
    user_base_url: role.Url = None,
    user_api_key_env: role.KeyVariable = None,
    user_param: role.Parameters = None,
    judge_model: role.JudgeName = None,
    judge_base_url: role.Url = None,
    judge_api_key_env: role.KeyVariable = None,
    judge_param: role.Parameters = None,
    models: role.File = None,
    state_only: running.StateOnly = False,
    official: Annotated[
        bool, typer.Option("--official", help="Reward an outside benchmark's own verdict.")
    ] = False,
    verdicts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add a JSON line with each episode's findings.")
    ] = None,
    max_episodes: Annotated[int, typer.Option(metavar="N", help="Episodes at once.")] = 2048,
    idle_seconds: Annotated[float, typer.Option(metavar="S", help="Time until an idle one expires.")] = 900.0,
    max_steps: running.MaxSteps = None,
    max_turns: running.MaxTurns = None,
    trial_seconds: running.TrialSeconds = None,
    tool_seconds: running.ToolSeconds = None,
) -> None:
    """Serve episodes over OpenEnv and plain HTTP, and each one's tools over MCP. Prints the server's URL."""
    from statebox.serving.serve import serve, tell_of_error

    def note(trial: "Trial") -> None:
        tell_of_error(trial)
        if log:
            fields = ("task", "repeat", "verdict", "findings", "official", "error", "stop")
            print(running.json_line({name: getattr(trial, name) for name in fields}), file=log, flush=True)

    with running.working("") as results, ExitStack() as stack:
        try:
            log = stack.enter_context(verdicts.open("a", encoding="utf-8")) if verdicts else None
        except OSError as error:
            raise InputError(f"Cannot write {verdicts}: {error.strerror}.") from None
        server = serve(
            suite,
            port=port,
            host=host,
            allowed_hosts=allow_host or (),
            user_model=role.settings(user_model, user_base_url, user_api_key_env, user_param),
            judge_model=role.settings(judge_model, judge_base_url, judge_api_key_env, judge_param),
            base_url=base_url,
            api_key_env=api_key_env,
            models=models,
            tasks=task or (),
            limits=running.limits_of(max_steps, max_turns, trial_seconds, tool_seconds),
            state_only=state_only,
            official=official,
            max_episodes=max_episodes,
            idle_seconds=idle_seconds,
            on_trial=note,
        )
        with server:
            typer.echo(printable(f"Serving {len(server.tasks)} tasks of {suite}. Ctrl-C stops."), err=True)
            print(server.url, file=results, flush=True)
            server.wait()
