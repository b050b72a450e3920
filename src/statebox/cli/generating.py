"""The `generate` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def generate(
    world: Annotated[
        str, typer.Argument(help="retail, travel, insurance, bank, consulting, or a folder with kinds.py.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder for the suite.")],
    count: Annotated[int, typer.Option(help="How many tasks.")] = 100,
    seed: Annotated[int, typer.Option(help="The same seed gives the same tasks.")] = 0,
    split: Annotated[str, typer.Option(help="train, test, or unseen (kinds that train lacks).")] = "train",
    difficulty: Annotated[
        list[str] | None, typer.Option(help="Only easy, medium or hard tasks. May be repeated.")
    ] = None,
    language: Annotated[
        list[str] | None, typer.Option(help="Only en, zh-Hant or zh-Hans customers. May be repeated.")
    ] = None,
    kind: Annotated[list[str] | None, typer.Option(help="Only this kind of task. May be repeated.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Write a suite of new tasks, each of which passes `check`."""
    import msgspec
    from rich.console import Console
    from rich.progress import Progress

    from statebox.generating.generate import explained, generate
    from statebox.terminal import printable

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        bar = progress.add_task("Drawing and checking", total=count)
        result = generate(
            world,
            out,
            count=count,
            seed=seed,
            split=split,
            difficulty=difficulty or (),
            language=language or (),
            kind=kind or (),
            progress=lambda made: progress.update(bar, completed=made),
        )
    if faulty := {name: dropped for name, dropped in result.dropped.items() if dropped.faulty}:
        print(f"warning: {printable(explained(faulty))}", file=sys.stderr)
    print(msgspec.json.encode(result).decode() if as_json else result)
