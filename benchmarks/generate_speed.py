"""Generating and checking must cost the same per task for a large suite as for a small one, within 20%.

    python benchmarks/generate_speed.py [--count 20000] [--world retail]

A suite's first tenth is the suite of a tenth the size, so one run gives both figures. The default is a kind
with one call on the example shop: beside so cheap a task, any cost that grows with the suite shows most.
"""

import argparse
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from statebox.generating.generate import generate

LIMIT = 1.2
SHOP = Path(__file__).parents[1] / "examples" / "shop"
KINDS = """
from statebox import Case, kind

@kind
def move(case: Case) -> None:
    id, address = case.id("D"), f"{case.number(1, 999)} Thimble Row"
    case.add("orders", id=id, email=case.person.email, status="paid", address="Old Mill", total_cents=900)
    case.user(case.wording(order=id, address=address))
    case.call("set_address", order_id=id, address=address)
    case.say("It was going to Old Mill.", mentions=["Old Mill"])
"""


def small_world(folder: Path) -> Path:
    shutil.copytree(SHOP, folder)
    (folder / "kinds.py").write_text(KINDS)
    (folder / "wordings.yaml").write_text('move: {train: "Send {order} to {address}."}')
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--world")
    options = parser.parse_args()
    tenth = options.count // 10
    costs = []

    def note(made: int) -> None:
        if made % tenth == 0:
            costs.append((time.process_time() - start) / made)
            print(f"{made:>7,} tasks: {costs[-1] * 1000:.1f} ms of CPU each", flush=True)

    with TemporaryDirectory() as folder:
        world = options.world or small_world(Path(folder, "shop"))
        start = time.process_time()
        generate(world, Path(folder, "out"), count=options.count, progress=note)
        ratio = (time.process_time() - start) / options.count / costs[0]
    print(f"A task costs {ratio:.2f} times as much at {options.count:,} as at {tenth:,} (limit {LIMIT}).")
    return int(ratio > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
