"""The `statebox` command. It loads only the command that is asked for, so that each starts quickly."""

import argparse
import gc
import io
import sys
from importlib import import_module

from statebox.errors import InputError, StateboxError
from statebox.terminal import printable

# Each command's module in this package, and its line in the help.
COMMANDS = {
    "demo": ("demo", "See a failure that looks like success, with no key"),
    "run": ("running", "Run an agent many times on each task"),
    "report": ("reports", "Say how reliable a run was, why it failed and what it cost"),
    "show": ("reports", "Show one trial: the conversation, its changes and its findings"),
    "compare": ("reports", "Compare runs, task by task"),
    "init": ("authoring", "Make a working suite, from nothing or from your database"),
    "record": ("authoring", "Write a task from calls that you make or from a stored trial"),
    "check": ("checking", "Find tasks that a wrong trial passes or a right one fails"),
    "generate": ("generating", "Write a suite of checked tasks for a world"),
    "replay": ("running", "Grade given calls and replies"),
    "regrade": ("running", "Grade a run again after its expectations changed"),
    "import": ("exchange", "Make a run from another tool's results"),
    "export": ("exchange", "Write a run's trials for other tools"),
    "serve": ("serving", "Serve episodes over OpenEnv, and their tools over MCP"),
    "select": ("training", "Keep the tasks that a model solves only sometimes"),
    "warm-up": ("training", "Fine-tune a model on a run's passing trials"),
    "train": ("training", "Train a model with the verdict as its reward"),
    "merge": ("training", "Turn a checkpoint into a model that stands alone"),
    "prove": ("training", "Compare a base and a trained model on held-out tasks"),
    "gate": ("gating", "Draft, audit and commit writes to a live database"),
    "refine": ("refining", "Rewrite replies until they clear a quality floor"),
}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A model may write what the terminal cannot encode.
        sys.stdout.reconfigure(errors="backslashreplace")
    name = _chosen(sys.argv[1:2])
    try:
        _run(name, sys.argv[2:])
    except StateboxError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
    finally:
        gc.freeze()  # A last collection of all that was imported would only delay the exit.


def _chosen(words: list[str]) -> str:
    """The command that the first word names. Without one, this prints the help or the version and exits."""
    if words and words[0] in COMMANDS:
        return words[0]
    parser = argparse.ArgumentParser(
        prog="statebox",
        description="Run an agent many times on business tasks and grade what changed in the database.",
        epilog="Exit codes: 0 done, 1 a check or requirement not met, 2 bad input, 3 the run is incomplete.",
    )
    if words == ["--version"]:
        from importlib.metadata import version

        parser.add_argument("--version", action="version", version=f"statebox {version('statebox')}")
    else:
        parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command", required=True)
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return str(parser.parse_args(words or ["--help"]).command)


def _run(name: str, arguments: list[str]) -> None:
    import typer

    offered = import_module(f"statebox.cli.{COMMANDS[name][0]}").commands
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    own = [
        c for c in offered.registered_commands if name == (c.name or c.callback.__name__.replace("_", "-"))
    ]
    app.registered_commands = own or offered.registered_commands  # `gate` is all of its module's commands.
    app(arguments, prog_name=f"statebox {name}", help_option_names=["-h", "--help"])
