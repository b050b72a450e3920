"""Generating and checking must cost the same per task for a large suite as for a small one, within 20%.

    python benchmarks/generate_speed.py [--count 20000] [--world retail]

Each suite has a process of its own. The small one keeps pace with the large, since CPU time drifts with a
machine's load. The default is a kind with one look-up, on the example shop: beside so cheap a task, any cost
that grows with the suite shows most.
"""

import argparse
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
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


def cost_per_task(world, out: Path, count: int, progress) -> float:
    start = time.process_time()
    generate(world, out, count=count, progress=progress)
    return (time.process_time() - start) / count


def follow(world, out: Path, count: int) -> float:
    return cost_per_task(world, out, count, lambda made: _pace.acquire())


def keep_pace_with(pace) -> None:
    global _pace
    _pace = pace


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--world")
    options = parser.parse_args()
    many, few = options.count, options.count // SCALE
    context = get_context("spawn")
    pace = context.Semaphore(0)
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, context, keep_pace_with, (pace,)) as pool:
        world = options.world or small_world(Path(folder, "shop"))
        follower = pool.submit(follow, world, Path(folder, "small"), few)
        try:
            large = cost_per_task(
                world, Path(folder, "large"), many, lambda made: made % SCALE or pace.release()
            )
        finally:
            for _ in range(few):
                pace.release()
        small = follower.result()
    print(f"CPU per task: {small * 1000:.1f} ms at {few:,}, {large * 1000:.1f} ms at {many:,}.")
    print(f"The ratio is {large / small:.2f} (limit {LIMIT}).")
    return int(large / small > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
