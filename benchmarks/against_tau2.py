"""CPU per trial on tau2-bench's retail tasks, beside tau2 itself."""

import argparse
import json
from pathlib import Path

from benchmarks.measure import Cost, cost_of, require
from benchmarks.mock_model import Mock, mock_model
from benchmarks.trials import ALL_MOCK, compare, figures_of, play_statebox, scratch

RETAIL = "data/tau2/domains/retail"
_PASSING = 0.9
"""The golden calls of a few tasks fail, so a faithful run does not pass them all."""


def play_tau2(tau2: Path, checkout: Path, mock: Mock, count: int) -> Cost:
    ids = [task["id"] for task in json.loads((checkout / RETAIL / "tasks.json").read_bytes())]
    chosen = [ids[at * len(ids) // count] for at in range(count)]
    with scratch() as data:
        # tau2 writes its results into its data folder, and the checkout should stay as it is.
        (data / "tau2").symlink_to(checkout / "data/tau2")
        env = {"TAU2_DATA_DIR": str(data), "LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENAI_API_KEY": "none"}
        env |= {"OPENAI_BASE_URL": mock.url, "OPENAI_API_BASE": mock.url}
        models = ["--agent-llm", "openai/agent", "--user-llm", "openai/user"]
        command = [tau2, "run", "--domain", "retail", *models, "--save-to", "run", "--task-ids", *chosen]
        cost = cost_of(command, env, data)
        results = json.loads((data / "simulations/run/results.json").read_bytes())["simulations"]
    passed = sum((result["reward_info"] or {}).get("reward") == 1 for result in results)
    require(passed >= _PASSING * count, f"tau2 passed {passed} of {count} trials")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of sierra-research/tau2-bench")
    parser.add_argument("--tau2", type=Path, required=True, help="tau2's own command")
    parser.add_argument("--sample", type=int, default=38, help="how many trials tau2 plays")
    options = parser.parse_args()
    checkout, tau2 = options.checkout.absolute(), options.tau2.absolute()
    retail = ("--task", "retail")
    with mock_model(checkout, *retail) as mock:
        ours = figures_of(
            mock, lambda n: play_statebox(checkout, mock, n, *retail, *ALL_MOCK, passing=_PASSING), 1, 20
        )
        theirs = figures_of(mock, lambda n: play_tau2(tau2, checkout, mock, n), 3, options.sample)
    compare(ours, theirs, "tau2", 10).finish()


if __name__ == "__main__":
    main()
