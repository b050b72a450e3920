"""The commands of the write gate."""

import getpass
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from statebox.cli.running import json_line, working
from statebox.terminal import printable

if TYPE_CHECKING:
    from statebox.gating.drafts import Draft
    from statebox.gating.gate import Gate

commands = typer.Typer()

Suite = Annotated[str, typer.Argument(help="The suite whose tools and rules are enforced.")]
Id = Annotated[str, typer.Argument(help="The draft's id.")]
Database = Annotated[
    str, typer.Option(metavar="DB", envvar="STATEBOX_DATABASE", help="The live SQLite file or Postgres URL.")
]
By = Annotated[str | None, typer.Option(metavar="NAME", help="For the log.  [default: your login name]")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="For the log.")]
Limit = Annotated[int, typer.Option(metavar="N", help="Only the latest N.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@commands.command()
def propose(
    suite: Suite,
    calls: Annotated[Path, typer.Argument(help='A JSON list of {"name", "arguments"}.')],
    database: Database,
    key: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The same key gives the same draft.")
    ] = None,
    by: By = None,
) -> None:
    """Draft and audit calls, and print the draft's id. Exits 1 if it is refused."""
    from statebox.gating.inputs import read_calls

    listed = read_calls(calls)
    with _opened(suite, database) as (gate, results):
        draft = gate.propose(listed, by=_name(by), key=key)
        print(draft.id, file=results)
        typer.echo(printable(str(draft)), err=True)
    raise typer.Exit(0 if draft.status in ("allowed", "held", "committed") else 1)


@commands.command()
def approve(suite: Suite, id: Id, database: Database, note: Note = "", by: By = None) -> None:
    """Commit a held or allowed draft. Exits 1 if it is stale or refused."""
    with _opened(suite, database) as (gate, results):
        _conclude(gate.approve(id, by=_name(by), note=note), results)


@commands.command()
def commit(suite: Suite, id: Id, database: Database, by: By = None) -> None:
    """Commit a draft only if the rules allow it without a person."""
    with _opened(suite, database) as (gate, results):
        _conclude(gate.commit(id, by=_name(by)), results)


@commands.command()
def reject(suite: Suite, id: Id, database: Database, note: Note = "", by: By = None) -> None:
    """End a waiting draft. The agent can read the note."""
    with _opened(suite, database) as (gate, results):
        _print([str(gate.reject(id, by=_name(by), note=note))], results)


@commands.command("list")
def list_drafts(
    suite: Suite,
    database: Database,
    status: Annotated[str | None, typer.Option(metavar="NAME", help="Only these, such as held.")] = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List drafts, newest first."""
    from statebox.gating.wording import list_line

    with _opened(suite, database) as (gate, results):
        drafts = gate.drafts(status and status.lower(), limit)
        _print([json_line(list(map(_data, drafts)))] if as_json else map(list_line, drafts), results)


@commands.command()
def show(suite: Suite, id: Id, database: Database, as_json: AsJson = False) -> None:
    """Show a draft's reasons, calls, changes and log."""
    from statebox.gating.wording import draft_lines

    with _opened(suite, database) as (gate, results):
        draft, events = gate.get(id), gate.log(id)
        _print(
            [json_line(_data(draft) | {"log": events})] if as_json else draft_lines(draft, events), results
        )


@commands.command()
def log(suite: Suite, database: Database, limit: Limit = 100, as_json: AsJson = False) -> None:
    """Say who proposed, approved or rejected what. JSON lines also hold the rows before and after."""
    from statebox.gating.wording import log_line

    with _opened(suite, database) as (gate, results):
        _print([json_line(e) if as_json else log_line(e) for e in gate.log(limit=limit)], results)


@commands.command()
def deliver(
    suite: Suite,
    id: Id,
    database: Database,
    again: Annotated[bool, typer.Option("--again", help="Also those that failed or were cut off.")] = False,
    by: By = None,
) -> None:
    """Run a committed draft's effects that have not run."""
    with _opened(suite, database) as (gate, results):
        _conclude(gate.deliver(id, by=_name(by), again=again), results)


@commands.command()
def serve(
    suite: Suite,
    database: Database,
    port: Annotated[int, typer.Option(metavar="P", help="The agent's MCP endpoint.")] = 8000,
    review_port: Annotated[int, typer.Option(metavar="P", help="The review page.")] = 8001,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs STATEBOX_TOKEN.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that it goes by.")
    ] = None,
) -> None:
    """Serve the tools to an agent over MCP, and the review page to people. Prints both URLs."""
    with (
        _opened(suite, database) as (gate, results),
        gate.serve(host=host, port=port, review_port=review_port, allowed_hosts=allow_host or ()) as server,
    ):
        if server.made_its_token:
            typer.echo(
                f"Sign in to the review page with your name and the password {server.review_token}", err=True
            )
        _print([f"MCP: {server.mcp_url}", f"Review: {server.review_url}"], results)
        server.wait()


@contextmanager
def _opened(suite: str, database: str) -> Iterator[tuple["Gate", TextIO]]:
    from statebox.gating.gate import Gate

    with working("No draft is left half committed.") as results, Gate(suite, database) as gate:
        yield gate, results


def _print(lines: Iterable[str], results: TextIO) -> None:
    for line in lines:
        print(printable(line), file=results)
    results.flush()


def _conclude(draft: "Draft", results: TextIO) -> None:
    _print([str(draft)], results)
    if draft.status != "committed":
        raise typer.Exit(1)
    if any(delivery.state != "done" for delivery in draft.effects):
        typer.echo(
            "`statebox gate show` says why, and `statebox gate deliver --again` tries again.", err=True
        )
        raise typer.Exit(3)


def _data(draft: "Draft") -> dict[str, Any]:
    names = (
        "id",
        "status",
        "by",
        "created",
        "expires",
        "conversation",
        "key",
        "reasons",
        "changes",
        "effects",
    )
    calls = [{"name": s.name, "arguments": s.played or s.arguments, "result": s.result} for s in draft.calls]
    return {name: getattr(draft, name) for name in names} | {"calls": calls}


def _name(given: str | None) -> str:
    try:
        return getpass.getuser() if given is None else given
    except (KeyError, OSError):  # A container may run as a user with no name.
        return "unknown"
