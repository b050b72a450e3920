"""The `statebox` command. Each command imports its own work, so that `--help` stays quick."""

import io
import sys

import typer

from statebox.cli import (
    authoring,
    checking,
    exchange,
    gating,
    generating,
    refining,
    reports,
    running,
    serving,
    training,
)
from statebox.errors import InputError, StateboxError

app = typer.Typer(
    help="Run an agent many times on business tasks and grade what changed in the database.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (
    running,
    reports,
    authoring,
    checking,
    generating,
    exchange,
    serving,
    training,
    gating,
    refining,
):
    app.add_typer(module.commands)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A model may write what the terminal cannot encode.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="statebox")
    except StateboxError as error:
        from statebox.terminal import printable

        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
