"""A first look that needs no key: a scripted agent on the built-in retail world."""

import tempfile
from pathlib import Path

from msgspec import Struct

from statebox.episode.trial import Trial
from statebox.reporting.report import report
from statebox.reporting.show import ShownTrial, show
from statebox.runs.file import RunFile
from statebox.runs.run import run

_ONE_TASK_OF_EACH_KIND = "*-001"


class Demo(Struct, frozen=True):
    path: Path
    """The run, kept in a temporary folder for `show` and `report`."""
    failure: ShownTrial

    def __str__(self) -> str:
        return "\n\n".join(
            [
                "A scripted agent that sometimes slips serves a made-up shop. No model is used.\n"
                "Here every tool call succeeds and the agent says that it is done. The database disagrees.",
                str(self.failure).rstrip(),
                "One good trial proves little, so each task runs 20 times, each on a fresh database.",
                str(report(self.path)).rstrip(),
                f"Next:  statebox report {self.path} --html report.html\n"
                "       statebox run retail --model MODEL [--base-url URL]\n"
                "       statebox init my-suite --database my.db",
            ]
        )


def demo() -> Demo:
    path = Path(tempfile.mkdtemp(prefix="statebox-")) / "demo.db"
    run("retail", agent="sloppy", n=20, out=path, tasks=[_ONE_TASK_OF_EACH_KIND])
    with RunFile.read(path) as file:
        chosen = max((trial for trial in file.trials() if trial.verdict == "fail"), key=_how_telling)
    return Demo(path, show(path, chosen.task, chosen.repeat))


def _how_telling(trial: Trial) -> tuple[bool, bool, bool, int]:
    """Best is a short trial in English, with no error to be seen, in which the work itself was never done."""
    return (
        all(call.status == "ok" for call in trial.calls),
        all(message.content.isascii() for message in trial.messages),
        any(finding.kind == "missing" and finding.table != "tickets" for finding in trial.findings),
        -len(trial.messages),
    )
