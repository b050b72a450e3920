"""Trials a second on two cores over those on one, with the scripted `reference` agent and default options."""

import argparse
import os
from pathlib import Path
from statistics import median

from benchmarks.measure import ROOT, STATEBOX, Targets, cost_of, require
from benchmarks.trials import scratch
from statebox import report


def rate_on(cores: list[int], suite: Path, repeats: int) -> float:
    """Over the whole command, start-up included."""
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)  # The command inherits it.
    with scratch() as folder:
        cost = cost_of(
            [STATEBOX, "run", suite, "--agent", "reference", "-n", repeats, "--out", folder / "run.db"]
        )
        os.sched_setaffinity(0, usual)
        figures = report(folder / "run.db")
    require(figures.complete and figures.dependable == figures.tasks, "Not every trial passed")
    print(
        f"{len(cores)} core(s): {figures.trials:,} trials in {cost.wall:.1f} s, with {cost.cpu:.1f} s of CPU"
    )
    return figures.trials / cost.wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", type=Path, default=ROOT / "examples/shop")
    parser.add_argument("-n", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    two = sorted(os.sched_getaffinity(0))[:2]
    require(len(two) == 2, "This needs two cores")
    targets = Targets()
    ratios = [
        rate_on(two, options.suite, options.n) / rate_on(two[:1], options.suite, options.n)
        for _ in range(options.rounds)
    ]
    targets.at_least("Trials a second on two cores over one, median", median(ratios), 1.6)
    targets.finish()


if __name__ == "__main__":
    main()
