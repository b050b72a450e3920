"""How fast `statebox report` is beside `tb agg`, and how its time, memory and page grow with a run.

The runs are made up from a seed: no agent plays them. Every figure is of a whole command, in CPU seconds
or peak memory.
"""

import argparse
import json
import os
import random
import string
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import STATEBOX, Targets, require, run
from benchmarks.trials import scratch
from statebox.episode.trial import Trial
from statebox.grading.trace import CallRecord
from statebox.grading.verdict import Finding
from statebox.models.chat import Message, ToolCall, Usage
from statebox.runs.file import RunFile
from statebox.runs.info import Player, RunInfo, TaskInfo
from statebox.state.change import Change

TASKS, REPEATS, CALLS = 507, 20, 6
DOMAINS = ("retail", "travel", "insurance", "bank", "consulting")
# Tasks, and bytes of tool results in each trial.
SHAPES = {
    "tenth": (TASKS // 10, 20_000),
    "full": (TASKS, 20_000),
    "tenfold": (TASKS * 10, 20_000),
    "few-long": (10, 100_000),
    "many-long": (100, 100_000),
}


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
    with RunFile.create(path, info) as file:
        for task in info.tasks:
            rate = dice.betavariate(0.4, 0.2)
            for repeat in range(1, REPEATS + 1):
                file.add(made_up_trial(task.id, repeat, dice.random() < rate, prose, size, dice))
    return path


def cpu_and_peak(*command: str | Path) -> tuple[float, float]:
    """CPU seconds and peak MB of one process, each the least of three tries."""
    tries = []
    for _ in range(3):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        require(not process.returncode, f"{command} exited {process.returncode}")
        tries.append((used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6))
    return min(cpu for cpu, _ in tries), min(peak for _, peak in tries)


def against_tb(targets: Targets, tb: Path, path: Path, lines: Path) -> None:
    run([STATEBOX, "export", path, "--format", "thinkingbox", "--out", lines])
    ours, _ = cpu_and_peak(STATEBOX, "report", path)
    theirs, _ = cpu_and_peak(tb, "agg", lines)
    print(f"{path.name}: statebox report {ours:.2f} s, tb agg {theirs:.2f} s")
    targets.at_least("Times as fast as tb agg", theirs / ours, 5)


def growth(targets: Targets, runs: dict[str, Path], page: Path | None) -> None:
    what = "report --html" if page else "report"
    cpu, peak = {}, {}
    for name, path in runs.items():
        cpu[name], peak[name] = cpu_and_peak(STATEBOX, "report", path, *(("--html", page) if page else ()))
        tasks, size = SHAPES[name]
        print(
            f"{what}, {tasks * REPEATS:,} trials of {size // 1000} KB: {cpu[name]:.2f} s, {peak[name]:.0f} MB"
        )
        if page:
            targets.at_most("MB of page", page.stat().st_size / 1e6, 30)
    worst = max(cpu["full"] / cpu["tenth"], cpu["tenfold"] / cpu["full"])
    targets.at_most(f"{what}, times as long for ten times the trials", worst, 12)
    targets.at_most(
        f"{what}, more MB for ten times the long trials", peak["many-long"] - peak["few-long"], 50
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tb", type=Path, help="ThinkingBox's `tb` command, to compare with")
    parser.add_argument("--run", type=Path, help="a run to compare on, in place of a made-up one")
    options = parser.parse_args()
    targets = Targets()
    with scratch() as folder:
        # A child's peak memory starts from its parent's, so the parent does none of the work.
        with ProcessPoolExecutor(1) as pool:
            runs = {
                name: pool.submit(make_run, folder / f"{name}.db", *SHAPES[name]).result() for name in SHAPES
            }
        if options.tb:
            against_tb(targets, options.tb, options.run or runs["full"], folder / "results.jsonl")
        growth(targets, runs, None)
        growth(targets, runs, folder / "page.html")
    targets.finish()


if __name__ == "__main__":
    main()
