"""Generating and checking must cost the same per task for a large suite as for a small one, within 20%.

    python benchmarks/generate_speed.py [--count 20000] [--world retail]

The small suite is made both before and after the large one, since CPU time drifts with a
machine's load. The default is a kind with one look-up, on the example shop: beside so cheap a task, any cost
that grows with the suite shows most.
"""

import argparse
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from statebox.generating.generate import generate

LIMIT = 1.2
SCALE = 10
SHOP = Path(__file__).parents[1] / "examples" / "shop"
KINDS = """
from statebox import Case, kind

@kind
def move(case: Case) -> None:
    id, address = case.id("D"), f"{case.number(1, 999)} Thimble Row"
    case.add("orders", id=id, email=case.person.email, status="shipped", address="Old Mill", total_cents=900)
    case.user(case.wording(order=id, address=address))
    case.call("get_order", order_id=id)
    case.say("It has already shipped.", mentions=["shipped"])
"""


def small_world(folder: Path) -> Path:
    shutil.copytree(SHOP, folder)
    (folder / "kinds.py").write_text(KINDS)
    (folder / "wordings.yaml").write_text('move: {train: "Send {order} to {address}."}')
    return folder


def cost_per_task(world, out: Path, count: int) -> float:
    start = time.process_time()
    generate(world, out, count=count)
    return (time.process_time() - start) / count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--world")
    options = parser.parse_args()
    many, few = options.count, options.count // SCALE
    with TemporaryDirectory() as folder:
        world = options.world or small_world(Path(folder, "shop"))
        before, large, after = (
            cost_per_task(world, Path(folder, str(n)), count) for n, count in enumerate((few, many, few))
        )
    small = (before + after) / 2
    print(f"CPU per task: {small * 1000:.1f} ms at {few:,}, {large * 1000:.1f} ms at {many:,}.")
    print(f"The ratio is {large / small:.2f} (limit {LIMIT}).")
    return int(large / small > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
