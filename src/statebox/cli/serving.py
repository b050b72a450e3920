"""The command that serves episodes."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import option

import statebox
from statebox.cli import model_options, options
from statebox.cli.command import command
from statebox.cli.output import json_text, say, tell

if TYPE_CHECKING:
    from statebox.episode.trial import Trial

_LOGGED = ("task", "repeat", "verdict", "findings", "official", "error", "stop")


@command
@options.suite
@options.address
@options.tasks
@option("--base-url", metavar="URL", help="The user's and the judge's OpenAI-compatible server.")
@option("--api-key-env", metavar="VARIABLE", help="The variable that holds their key.")
@model_options.user_and_judge()
@options.state_only
@option("--official", is_flag=True, help="Reward an outside benchmark's own verdict.")
@option("--verdicts", type=options.path, metavar="FILE", help="Add a JSON line with each episode's findings.")
@option("--max-episodes", default=2048, metavar="N", help="Episodes at once.")
@option("--idle-seconds", default=900.0, metavar="S", help="Time until an idle one expires.")
@options.limits
def serve(verdicts: Path | None, **given: Any) -> None:
    """Serve episodes over OpenEnv and plain HTTP, and their tools over MCP. Prints the server's URL."""
    from statebox.serving.serve import tell_of_error

    def note(trial: "Trial") -> None:
        tell_of_error(trial)
        if log:
            print(json_text({name: getattr(trial, name) for name in _LOGGED}), file=log, flush=True)

    with (
        verdicts.open("a", encoding="utf-8") if verdicts else nullcontext() as log,
        statebox.serve(**given, on_trial=note) as server,
    ):
        tell(f"Serving {len(server.tasks)} tasks of {given['suite']}. Ctrl-C stops.")
        say(server.url)
        server.wait()
