"""The `demo` command."""

import typer

commands = typer.Typer()


@commands.command()
def demo() -> None:
    """Run a scripted agent on the retail world, and show a failure that looks like success."""
    from statebox.authoring.demo import demo

    print(demo())
