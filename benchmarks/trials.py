"""CPU per trial, measured the same way for statebox and for each peer."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import ROOT, STATEBOX, Command, Cost, Targets, cost_of, require, run
from benchmarks.mock_model import Mock

ORDERS = ROOT / "benchmarks" / "orders"
"""A suite in our own format, whose one task takes 15 model calls."""
ALL_MOCK = ("--user-model", "user", "--judge-model", "judge")
AGENT_ONLY = ("--user-model", "scripted", "--judge-model", "none")


@dataclass
class Figures:
    """From a small run and a large one. What the large one adds is the cost of trials alone."""

    trials: int
    whole: Cost
    marginal: float
    model_calls: float

    def show(self, name: str) -> None:
        start_up = self.whole.cpu - self.marginal * self.trials
        print(
            f"{name}: {self.trials:,} trials of {self.model_calls:.1f} requests in {self.whole.wall:.1f} s; "
            f"CPU {self.whole.cpu / self.trials * 1000:.1f} ms a trial in all, "
            f"or {self.marginal * 1000:.1f} ms after a start-up of {start_up:.1f} s"
        )


def figures_of(mock: Mock, play: Callable[[int], Cost], small: int, large: int) -> Figures:
    """`play` runs a job of the given size. The mock, not the tool, says how many trials that was."""
    play(small)  # Fills caches, such as compiled bytecode, that a user fills once.
    seen = []
    for size in (small, large):
        mock.counts(reset=True)
        cost = play(size)
        counts = mock.counts()
        seen.append((cost, counts["begun"].total(), counts["requests"].total()))
    (little, few, _), (whole, trials, requests) = seen
    return Figures(trials, whole, (whole.cpu - little.cpu) / (trials - few), requests / trials)


def compare(ours: Figures, theirs: Figures, peer: str, target: float) -> Targets:
    ours.show("statebox")
    theirs.show(peer)
    targets = Targets()
    print(f"Times less CPU per trial, with neither start-up: {theirs.marginal / ours.marginal:.3g}")
    ratio = theirs.marginal / (ours.whole.cpu / ours.trials)
    targets.at_least(f"Times less CPU per trial, with our start-up and without {peer}'s", ratio, target)
    return targets


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


def run_command(suite: Path, mock: Mock, repeats: int, out: Path, *options: str | int) -> Command:
    return [
        STATEBOX,
        "run",
        suite,
        "--model",
        "agent",
        "--base-url",
        mock.url,
        "-n",
        repeats,
        "--out",
        out,
        *options,
    ]


def report_of(out: Path) -> dict:
    return json.loads(run([STATEBOX, "report", out, "--json"]))


def play_statebox(suite: Path, mock: Mock, repeats: int, *options: str, passing: float = 1.0) -> Cost:
    with scratch() as folder:
        cost = cost_of(run_command(suite, mock, repeats, folder / "run.db", *options))
        report = report_of(folder / "run.db")
    dependable, tasks = report["dependable"], report["tasks"]
    require(dependable >= passing * tasks, f"statebox passed only {dependable} of {tasks} tasks every time")
    return cost
