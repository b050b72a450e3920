"""Memory per live trial on our own format, with every trial waiting for its 15th model call."""

import argparse

from benchmarks.measure import Targets, allow_many_files, megabytes_of, running, wait_until
from benchmarks.mock_model import mock_model
from benchmarks.trials import AGENT_ONLY, ORDERS, run_command, scratch


def megabytes_with(live: int) -> float:
    with mock_model(ORDERS, "--hold") as mock, scratch() as folder:
        options = (*AGENT_ONLY, "--concurrency", live, "--workers", 1)
        with running(run_command(ORDERS, mock, live, folder / "run.db", *options)) as process:
            wait_until(lambda: mock.counts()["requests"]["held"] == live, process)
            return megabytes_of(process)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--live", type=int, default=2000)
    live = parser.parse_args().live
    allow_many_files()
    one, many = megabytes_with(1), megabytes_with(live)
    targets = Targets()
    print(f"1 live trial: {one:.0f} MB; {live:,} live trials: {many:.0f} MB")
    targets.at_most("MB for each further live trial", (many - one) / (live - 1), 1)
    targets.finish()


if __name__ == "__main__":
    main()
