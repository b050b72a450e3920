"""How fast `statebox report` is beside `tb agg`, and how its time, memory and page grow with a run.

    python benchmarks/report_speed.py [--tb PATH_TO_TB] [--keep FOLDER]

The runs are made up from a seed: no agent plays them. Every figure is of a whole command, in CPU seconds
or peak memory. Exits 1 if a bound is missed. Needs os.wait4, so Linux or macOS.
"""

import argparse
import json
import os
import random
import string
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from statebox.episode.trial import Trial
from statebox.grading.trace import CallRecord
from statebox.grading.verdict import Finding
from statebox.models.chat import Message, ToolCall, Usage
from statebox.runs.file import RunFile
from statebox.runs.info import Player, RunInfo, TaskInfo
from statebox.state.change import Change

STATEBOX = (sys.executable, "-m", "statebox")
TASKS, REPEATS, CALLS = 507, 20, 6
DOMAINS = ("retail", "travel", "insurance", "bank", "consulting")
TYPICAL_BYTES = 20_000


def made_up_trial(task: str, repeat: int, passes: bool, prose: str, size: int, dice: random.Random) -> Trial:
    def text(length: int) -> str:
        start = dice.randrange(len(prose) - length)
        return prose[start : start + length]

    messages = [Message("system", prose[:2000]), Message("user", text(300))]
    for number in range(1, CALLS + 1):
        call = ToolCall(f"c{number}", f"tool_{number}", json.dumps({"id": task, "note": text(40)}))
        messages += [
            Message("assistant", calls=(call,)),
            Message("tool", text(size // CALLS), call_id=call.id),
        ]
    column, amount = f"amount_{dice.randrange(8)}", 100 if passes else dice.randrange(101, 999)
    wrong = Finding("wrong_value", f"{column} is {amount}", "refunds", (1,), column, 100, amount, CALLS)
    return Trial(
        task=task,
        repeat=repeat,
        verdict="pass" if passes else "fail",
        findings=() if passes else (wrong,),
        official="pass" if passes else "fail",
        stop="agent_done",
        calls=[CallRecord(f"tool_{n}", changes=int(n == CALLS)) for n in range(1, CALLS + 1)],
        usage={
            "agent": Usage(7, 40_000, 30_000, 900, 400, 20.0, 0.08),
            "user": Usage(2, 2000, 0, 80, cost=0.004),
        },
        seconds=dice.uniform(10, 60),
        messages=[*messages, Message("assistant", text(400))],
        journal=[Change("refunds", (1,), None, {"id": 1, column: amount, "note": text(40)}, CALLS)],
    )


def make_run(path: Path, tasks: int, size: int) -> Path:
    """Its text shares little between trials, so it compresses worse than real transcripts do."""
    dice = random.Random(0)
    vocabulary = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 9))) for _ in range(2000)]
    prose = " ".join(dice.choices(vocabulary, k=400_000))
    info = RunInfo(
        suite="made-up",
        tasks=tuple(TaskInfo(f"task_{n:04}", DOMAINS[n % len(DOMAINS)]) for n in range(tasks)),
        repeats=REPEATS,
        players={"agent": Player("made-up", scripted=True), "user": Player("scripted", scripted=True)},
        version="0",
        started="2026-01-01T00:00:00Z",
    )
    with RunFile.create(path, info) as run:
        for task in info.tasks:
            rate = dice.betavariate(0.4, 0.2)
            for repeat in range(1, REPEATS + 1):
                run.add(made_up_trial(task.id, repeat, dice.random() < rate, prose, size, dice))
    return path


def measure(*command: object) -> tuple[float, float]:
    """CPU seconds and peak MB, each the least of three tries."""
    tries = []
    for _ in range(3):
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{command} failed")
        tries.append(
            (used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
        )
    return min(cpu for cpu, _ in tries), min(memory for _, memory in tries)


def holds(name: str, figure: float, bound: float, detail: str, at_least: bool = False) -> bool:
    met = figure >= bound if at_least else figure <= bound
    limit = f"at {'least' if at_least else 'most'} {bound:g}"
    print(f"{'ok  ' if met else 'MISS'} {name}: {figure:.1f} ({limit}; {detail})", flush=True)
    return met


def check(folder: Path, tb: str | None) -> Sequence[bool]:
    shapes = {
        "full": (TASKS, TYPICAL_BYTES),
        "tenth": (TASKS // 10, TYPICAL_BYTES),
        "tenfold": (TASKS * 10, TYPICAL_BYTES),
        "few-long": (10, 100_000),
        "many-long": (100, 100_000),
    }
    # A child's peak memory starts from its parent's, so the parent does none of the work.
    with ProcessPoolExecutor(1) as pool:
        run = {name: pool.submit(make_run, folder / f"{name}.db", *shapes[name]).result() for name in shapes}
    outcomes = []
    if tb:
        lines = folder / "full.jsonl"
        subprocess.run(
            [*STATEBOX, "export", run["full"], "--format", "thinkingbox", "--out", lines], check=True
        )
        ours, _ = measure(*STATEBOX, "report", run["full"])
        for options in ((), ("--output-format", "json")):
            theirs, _ = measure(tb, "agg", lines, *options)
            name = f"times as fast as {' '.join(('tb agg', *options))}"
            outcomes.append(
                holds(name, theirs / ours, 5, f"{ours:.2f} s against {theirs:.2f} s", at_least=True)
            )
    else:
        print("No --tb, so no comparison with tb agg.")
    for what in ("report", "page"):
        taken = {
            name: measure(
                *STATEBOX, "report", path, *(("--html", path.with_suffix(".html")) * (what == "page"))
            )
            for name, path in run.items()
        }
        for small, large in (("tenth", "full"), ("full", "tenfold")):
            before, after = taken[small][0], taken[large][0]
            name = (
                f"{what}, time for {shapes[large][0] * REPEATS:,} trials over {shapes[small][0] * REPEATS:,}"
            )
            outcomes.append(holds(name, after / before, 12, f"{after:.2f} s over {before:.2f} s"))
        few, many = taken["few-long"][1], taken["many-long"][1]
        name = f"{what}, more MB for 2,000 trials of 100 KB than for 200"
        outcomes.append(holds(name, many - few, 50, f"{many:.0f} MB against {few:.0f} MB"))
    for name in ("full", "tenfold"):
        size = run[name].with_suffix(".html").stat().st_size / 1e6
        outcomes.append(holds("page, MB", size, 30, f"{shapes[name][0] * REPEATS:,} trials"))
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tb", help="ThinkingBox's `tb` command")
    parser.add_argument("--keep", type=Path, help="an empty folder to leave the runs and pages in")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        sys.exit(not all(check(arguments.keep or Path(scratch), arguments.tb)))
