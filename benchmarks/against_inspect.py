"""CPU per trial at 15 model calls, and the time to print help, beside Inspect."""

import argparse
import json
from pathlib import Path
from statistics import median

from benchmarks.measure import STATEBOX, Cost, cost_of, require, run
from benchmarks.mock_model import Mock, mock_model
from benchmarks.trials import AGENT_ONLY, ORDERS, compare, figures_of, play_statebox, scratch


def play_inspect(inspect: Path, mock: Mock, repeats: int) -> Cost:
    env = {"MOCK_BASE_URL": mock.url, "MOCK_API_KEY": "none"}
    with scratch() as logs:
        options = ["--epochs", repeats, "--max-connections", 32, "--display", "none", "--log-dir", logs]
        command = [inspect, "eval", "inspect_task.py", "--model", "openai-api/mock/agent", *options]
        cost = cost_of(command, env, ORDERS)
        header = json.loads(run([inspect, "log", "dump", "--header-only", next(logs.glob("*.eval"))]))
    require(header["status"] == "success", f"Inspect failed: {header.get('error')}")
    results = header["results"]
    passed = results["completed_samples"] * results["scores"][0]["metrics"]["accuracy"]["value"]
    require(passed == repeats, f"Inspect passed {passed} of {repeats} trials")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inspect", type=Path, required=True, help="Inspect's `inspect` command")
    inspect = parser.parse_args().inspect.absolute()
    with mock_model(ORDERS) as mock:
        ours = figures_of(mock, lambda n: play_statebox(ORDERS, mock, n, *AGENT_ONLY), 20, 2000)
        theirs = figures_of(mock, lambda n: play_inspect(inspect, mock, n), 10, 160)
    targets = compare(ours, theirs, "Inspect", 20)
    helps = [[cost_of([command, "--help"]) for command in (STATEBOX, inspect)] for _ in range(9)]
    for clock in ("cpu", "wall"):
        our_time, their_time = (
            median(getattr(cost, clock) for cost in side) for side in zip(*helps, strict=True)
        )
        print(f"--help, {clock} time: statebox {our_time:.2f} s, Inspect {their_time:.2f} s")
        targets.at_least(f"Times less {clock} time for --help", their_time / our_time, 4)
    targets.finish()


if __name__ == "__main__":
    main()
