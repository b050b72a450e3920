"""Trials a second on two cores over those on one, with the scripted `reference` agent and default options."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.measure import ROOT, STATEBOX, Targets, measured, require, run
from benchmarks.trials import report_of, scratch


def seconds_of(suite: Path, repeats: int, *commands: str) -> float:
    """Wall time, start-up and report included, of commands that share the repeats, each on its cores."""
    with scratch() as folder, ThreadPoolExecutor() as pool:
        line = [STATEBOX, "run", suite, "--agent", "reference", "-n", repeats // len(commands), "--out"]
        with measured() as cost:
            list(pool.map(lambda cores: run(["taskset", "-c", cores, *line, folder / cores]), commands))
        reports = [report_of(folder / cores) for cores in commands]
    require(all(each["dependable"] == each["tasks"] for each in reports), "Not every trial passed")
    trials = sum(each["trials"] for each in reports)
    print(f"Cores {' and '.join(commands)}: {trials:,} trials in {cost.wall:.1f} s, {cost.cpu:.1f} s of CPU")
    return cost.wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", default=ROOT / "examples/shop")
    parser.add_argument("-n", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    require(len(cores := sorted(os.sched_getaffinity(0))) > 1, "This needs two cores")
    first, second = map(str, cores[:2])
    targets, ours, ceilings = Targets(), [], []
    for _ in range(options.rounds):
        both = seconds_of(options.suite, options.n, f"{first},{second}")
        one = seconds_of(options.suite, options.n, first)
        apart = seconds_of(options.suite, options.n, first, second)
        ours.append(one / both)
        ceilings.append(one / apart)
    print(f"The machine's ceiling, by two commands that share nothing, median: {median(ceilings):.3g}")
    targets.at_least("Trials a second on two cores over one, median", median(ours), 1.6)
    targets.finish()


if __name__ == "__main__":
    main()
