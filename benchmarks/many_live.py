"""Wall time over the ideal, with 1,000 live trials and a mock model that takes 2 s for each answer."""

import argparse

from benchmarks.measure import Targets, allow_many_files
from benchmarks.mock_model import mock_model
from benchmarks.trials import AGENT_ONLY, ORDERS, play_statebox


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--live", type=int, default=1000)
    parser.add_argument("--latency", type=float, default=2.0)
    options = parser.parse_args()
    allow_many_files()
    targets = Targets()
    with mock_model(ORDERS, "--latency", str(options.latency)) as mock:
        for trials in (options.live, 3 * options.live):
            mock.counts(reset=True)
            cost = play_statebox(ORDERS, mock, trials, *AGENT_ONLY, "--concurrency", str(options.live))
            # Every trial makes as many requests, so the ideal run keeps all its places busy to the end.
            ideal = mock.counts()["requests"].total() * options.latency / options.live
            print(
                f"{trials:,} trials: {cost.wall:.1f} s, {cost.cpu:.1f} s of CPU; the ideal is {ideal:.0f} s"
            )
            targets.at_most("Wall time over the ideal, start-up included", cost.wall / ideal, 1.3)
    targets.finish()


if __name__ == "__main__":
    main()
