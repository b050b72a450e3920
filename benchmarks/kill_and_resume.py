"""The main job: every task 20 times over HTTP, killed half-way and started again."""

import argparse
from collections import Counter
from pathlib import Path

from benchmarks.measure import Targets, cost_of, measured, running, wait_until
from benchmarks.mock_model import mock_model
from benchmarks.trials import ALL_MOCK, report_of, run_command, scratch
from statebox.episode.trial import Trial
from statebox.runs.file import RunFile
from statebox.suites.load import load_suite


def stored_in(out: Path) -> dict[tuple[str, int], Trial]:
    with RunFile.read(out) as file:
        return {(trial.task, trial.repeat): trial for trial in file.summaries()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="such as a checkout of microsoft/thinkingbox-data")
    parser.add_argument("-n", type=int, default=20)
    options = parser.parse_args()
    tasks = list(load_suite(options.suite, ()).tasks)
    planned = len(tasks) * options.n
    with mock_model(options.suite) as mock, scratch() as folder:
        out = folder / "run.db"
        command = run_command(options.suite, mock, options.n, out, *ALL_MOCK)
        with measured() as first, running(command) as process:
            wait_until(lambda: mock.counts()["begun"].total() >= planned / 2, process)
            process.kill()
        kept = stored_in(out)
        mock.counts(reset=True)
        second = cost_of(command)
        resumed, final, report = mock.counts(), stored_in(out), report_of(out)
        megabytes = out.stat().st_size / 1e6

    targets = Targets()
    print(
        f"Killed with {len(kept):,} of {planned:,} trials stored. Then: {dict(resumed['requests'])} requests."
    )
    print(
        f"{first.wall + second.wall:.0f} s, {first.cpu + second.cpu:.0f} s of CPU, {megabytes:.0f} MB stored"
    )
    left = Counter(dict.fromkeys(tasks, options.n)) - Counter(task for task, _ in kept)
    targets.at_least("Trials left at the kill", left.total(), 1)
    targets.at_most("Finished trials played again", (resumed["begun"] - left).total(), 0)
    targets.at_most("Finished trials changed", sum(final.get(key) != trial for key, trial in kept.items()), 0)
    targets.at_most("Rows missing or too many", abs(len(final) - planned), 0)
    targets.at_most("Errors", report["errors"], 0)
    targets.at_least("Dependable tasks", report["dependable"], len(tasks))
    if official := report.get("official"):
        targets.at_least("Dependable tasks by the official verdict", official["dependable"], len(tasks))
    targets.finish()


if __name__ == "__main__":
    main()
