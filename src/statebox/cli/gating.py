"""The commands of the write gate."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import argument, option

import statebox
from statebox.cli import options
from statebox.cli.command import Group, end, if_interrupted
from statebox.cli.options import Function
from statebox.cli.output import answer, json_text, say, tell

if TYPE_CHECKING:
    from statebox.gating.drafts import Draft
    from statebox.gating.gate import Gate


def _login_name() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user with no name.
        return "unknown"


_id = argument("id", help="The draft's id.")
_by = option(
    "--by",
    default=_login_name,
    show_default=False,
    metavar="NAME",
    help="For the log.  [default: your login]",
)
_note = option("--note", default="", show_default=False, metavar="TEXT", help="For the log.")
_limit = option("--limit", default=100, metavar="N", help="Only the latest N.")


@click.group("gate", cls=Group, no_args_is_help=False)
def commands() -> None:
    """Draft, audit and commit writes to a live database."""


def _command(name: str) -> Callable[[Function], click.Command]:
    """Makes a command of a function whose first argument is the open gate."""

    def register(function: Function) -> click.Command:
        @commands.command(name)
        @argument("suite", type=options.path, help="The suite whose tools and rules are enforced.")
        @option(
            "--database",
            required=True,
            envvar="STATEBOX_DATABASE",
            show_envvar=True,
            metavar="DB",
            help="The live SQLite file or Postgres URL.",
        )
        @wraps(function)
        def opened(suite: Path, database: str, **given: Any) -> None:
            with if_interrupted("No draft is left half committed."), statebox.Gate(suite, database) as gate:
                function(gate, **given)

        return opened

    return register


@_command("prepare")
def prepare(gate: "Gate") -> None:
    """Check the suite against the database, and add the gate's tables now."""
    gate.prepare()
    tell(f"The gate is ready on {gate.database}.")


@_command("propose")
@argument("calls", type=options.path, help='A file with a JSON list of {"name", "arguments"}.')
@option("--key", metavar="TEXT", help="The same key gives the same draft.")
@_by
def propose(gate: "Gate", calls: Path, **given: Any) -> None:
    """Draft and audit calls, and print the draft's id. Exits 1 if it is refused."""
    from statebox.gating.inputs import read_calls

    draft = gate.propose(read_calls(calls), **given)
    say(draft.id)
    tell(str(draft))
    end(0 if draft.status in ("allowed", "held", "committed") else 1)


@_command("approve")
@_id
@_note
@_by
def approve(gate: "Gate", **given: Any) -> None:
    """Commit a held or allowed draft. Exits 1 if it is stale or refused."""
    _conclude(gate.approve(**given))


@_command("commit")
@_id
@_by
def commit(gate: "Gate", **given: Any) -> None:
    """Commit a draft only if the rules allow it without a person."""
    _conclude(gate.commit(**given))


@_command("reject")
@_id
@_note
@_by
def reject(gate: "Gate", **given: Any) -> None:
    """End a waiting draft. The agent can read the note."""
    say(gate.reject(**given))


@_command("list")
@option("--status", type=str.lower, metavar="NAME", help="Only these, such as held.")
@_limit
@options.as_json
def drafts(gate: "Gate", as_json: bool, **given: Any) -> None:
    """List drafts, newest first."""
    from statebox.gating.wording import list_line

    found = gate.drafts(**given)
    if as_json:
        answer(list(map(_data, found)), as_json)
    else:
        for draft in found:
            say(list_line(draft))


@_command("show")
@_id
@options.as_json
def show(gate: "Gate", id: str, as_json: bool) -> None:
    """Show a draft's reasons, calls, changes and log."""
    from statebox.gating.wording import draft_lines

    draft, events = gate.get(id), gate.log(id)
    answer(_data(draft) | {"log": events} if as_json else "\n".join(draft_lines(draft, events)), as_json)


@_command("log")
@_limit
@options.as_json
def log(gate: "Gate", limit: int, as_json: bool) -> None:
    """Say who proposed, approved or rejected what. JSON lines also hold the rows before and after."""
    from statebox.gating.wording import log_line

    for event in gate.log(limit=limit):
        say(json_text(event) if as_json else log_line(event))


@_command("deliver")
@_id
@option("--again", is_flag=True, help="Also those that failed or were cut off.")
@_by
def deliver(gate: "Gate", **given: Any) -> None:
    """Run a committed draft's effects that have not run."""
    _conclude(gate.deliver(**given))


@_command("serve")
@options.address
@option("--review-port", default=8001, metavar="PORT", help="The review page's; --port is the agent's.")
def serve(gate: "Gate", **given: Any) -> None:
    """Serve the tools to an agent over MCP, and the review page to people. Prints both URLs."""
    with gate.serve(**given) as server:
        if server.made_its_token:
            tell(f"Sign in to the review page with your name and the password {server.review_token}")
        say(f"MCP: {server.mcp_url}\nReview: {server.review_url}")
        server.wait()


def _conclude(draft: "Draft") -> None:
    say(draft)
    if draft.status != "committed":
        end(1)
    if any(delivery.state != "done" for delivery in draft.effects):
        tell("`statebox gate show` says why, and `statebox gate deliver --again` tries again.")
        end(3)


def _data(draft: "Draft") -> dict[str, Any]:
    names = ("id", "status", "by", "created", "expires", "conversation", "key", "reasons", "changes")
    calls = [{"name": s.name, "arguments": s.played or s.arguments, "result": s.result} for s in draft.calls]
    return {name: getattr(draft, name) for name in names} | {"effects": draft.effects, "calls": calls}
