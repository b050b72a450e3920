"""Many trials against a provider that fails, with kills at random moments. None may be lost or misgraded."""

import argparse
import json
import random
import shutil
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

import psutil

from benchmarks.faulty_model import FAULTS, RIGHT, conduct_of, faulty_model
from benchmarks.measure import Command, Targets, measured, require, running
from benchmarks.trials import AGENT_ONLY, ORDERS, report_of, run_command, scratch
from statebox.episode.trial import Trial
from statebox.runs.file import RunFile

TASKS = 100
CONCURRENCY = 32
QUIET = 0.4
"""The last share of the trials has no kill, so that a leak has time to show."""
MODELS = "agent: {request_seconds: 2, retries: 2, retry_delay: 0.01}"


def write_suite(root: Path) -> Path:
    shutil.copytree(ORDERS, root, ignore=shutil.ignore_patterns("*-house.yaml", "inspect_task.py"))
    for order in range(1, TASKS + 1):
        task = {
            "user": {"opens": f"Send order {order} to {RIGHT}."},
            "expect": [{"update": "orders", "where": {"id": order}, "set": {"address": RIGHT}}],
        }
        (root / "tasks" / f"{order}.yaml").write_text(json.dumps(task), encoding="utf-8")
    return root


class Witness:
    """Reads the run from outside, with the standard library's SQLite, and remembers each verdict it saw."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._seen: set[int] = set()
        self.vanished = 0

    def count(self) -> int:
        with suppress(sqlite3.OperationalError):  # It is not there yet.
            return next(self._rows("SELECT count(*) FROM trials"))[0]
        return 0

    def look(self) -> None:
        if self._seen or self.count():
            now = set(map(hash, self._rows("SELECT * FROM trials WHERE verdict != 'error'")))
            self.vanished += len(self._seen - now)
            self._seen = now

    def is_sound(self) -> bool:
        return list(self._rows("PRAGMA integrity_check")) == [("ok",)]

    def _rows(self, sql: str) -> Iterator[tuple]:
        with closing(sqlite3.connect(f"{self._out.as_uri()}?mode=ro", uri=True, timeout=60)) as db:
            yield from db.execute(sql)


def workers_of(process: psutil.Process) -> list[psutil.Process]:
    """Its other child is the sentinel, which plays no trial."""
    return [child for child in process.children() if "statebox.runs.worker" in " ".join(child.cmdline())]


def play_with_kills(
    command: Command, witness: Witness, moments: list[int], dice: random.Random
) -> Counter[str]:
    """Kill a process as the stored trials pass each moment, or now and then as the command starts."""
    kills: Counter[str] = Counter()
    while moments:
        with running(command) as process:
            is_starting = dice.random() < 0.2
            while moments and process.poll() is None:
                time.sleep(dice.uniform(0, 2 if is_starting else 0.1))
                if not is_starting and witness.count() < moments[0]:
                    continue
                witness.look()
                time.sleep(dice.uniform(0, 0.02))
                with suppress(psutil.NoSuchProcess):
                    # The last kill is of the command, so that the quiet stretch has all its processes.
                    victim = dice.choice([process, *(workers_of(process) if moments[1:] else ())])
                    victim.kill()
                    kills["worker" if victim is not process else "start" if is_starting else "main"] += 1
                    del moments[0]
                    if victim is process:
                        process.wait()
        require(process.returncode in (-9, 0, 3), f"The run exited with {process.returncode}")
        witness.look()
    return kills


def play_quietly(command: Command, witness: Witness) -> list[tuple[int, float]]:
    """Play all that is left in one command. Returns the trials stored and the megabytes held, over time."""
    samples = []
    with running(command) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                held = sum(each.memory_info().rss for each in (process, *process.children()))
                samples.append((witness.count(), held / 1e6))
            time.sleep(0.2)
    return samples


def finish(command: Command) -> None:
    """Trials that used up their retries are errors, which repeating the command plays again."""
    for _ in range(5):
        with running(command) as process:
            if (code := process.wait()) == 0:
                return
        require(code == 3, f"The run exited with {code}")
    require(False, "The run never completed")


def serial_of(trial: Trial) -> int:
    return int(trial.messages[-1].content.split()[-1])


def is_as_played(trial: Trial) -> bool:
    """Whether its calls, journal, findings and verdict follow from the serial number in its last words."""
    serial = serial_of(trial)
    writes, findings = conduct_of(serial, int(trial.task))
    calls = [call.id for message in trial.messages for call in message.calls]
    return (
        calls == [f"call_{serial}_{step}" for step in range(len(writes))]
        and [(change.after["id"], change.after["address"]) for change in trial.journal] == writes
        and {finding.kind for finding in trial.findings} == findings
        and trial.verdict == ("fail" if findings else "pass")
    )


def megabytes_between(samples: list[tuple[int, float]], low: float, high: float) -> float:
    first, last = min(stored for stored, _ in samples if stored), max(stored for stored, _ in samples)
    return median(held for stored, held in samples if low <= (stored - first) / (last - first) < high)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=1000, help=f"trials of each of {TASKS} tasks")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-memory", action="store_true", help="for a run too short to measure it")
    options = parser.parse_args()
    planned, dice = TASKS * options.n, random.Random(options.seed)
    moments = sorted(dice.randrange(int(planned * (1 - QUIET))) for _ in range(options.kills))
    with faulty_model(options.seed) as mock, scratch() as folder:
        out, models = folder / "run.db", folder / "models.yaml"
        models.write_text(MODELS, encoding="utf-8")
        more = ("--models", str(models), "--workers", 2, "--concurrency", CONCURRENCY, *AGENT_ONLY)
        command, witness = (
            run_command(write_suite(folder / "suite"), mock, options.n, out, *more),
            Witness(out),
        )
        with measured() as cost:
            kills = play_with_kills(command, witness, moments, dice)
            before_quiet = witness.count()
            samples = play_quietly(command, witness)
            quiet = witness.count() - before_quiet
            finish(command)
        witness.look()
        is_sound, requests, report = witness.is_sound(), mock.counts()["requests"], report_of(out)
        with RunFile.read(out) as file:
            errors = len(file.superseded())
            seen = [(t.task, t.repeat, serial_of(t), t.verdict, is_as_played(t)) for t in file.trials()]

    targets = Targets()
    verdicts = Counter(verdict for *_, verdict, _ in seen)
    print(f"{len(seen):,} trials in {cost.wall:.0f} s and {cost.cpu:.0f} s of CPU: {dict(verdicts)}")
    print(f"Requests: {dict(requests)}\nKills: {dict(kills)}\nErrors that were played again: {errors}")
    wanted = {(str(order), repeat) for order in range(1, TASKS + 1) for repeat in range(1, options.n + 1)}
    targets.at_least("Kills", kills.total(), options.kills)
    targets.at_least("Requests that met a fault", sum(requests[fault] for fault in FAULTS), 1)
    targets.at_most("Trials missing or unplanned", len(wanted ^ {row[:2] for row in seen}), 0)
    targets.at_most("Stored trials that vanished or changed", witness.vanished, 0)
    targets.at_most("Conversations stored twice", len(seen) - len({row[2] for row in seen}), 0)
    targets.at_most("Trials wrongly graded or recorded", sum(not row[-1] for row in seen), 0)
    # Only what was live at a kill, or was answered too late to be heard, may be played to its end in vain.
    in_vain = requests["closed"] - len(seen)
    targets.at_most("Conversations finished and not stored", in_vain, CONCURRENCY * options.kills + errors)
    targets.at_most("Trials that the report miscounts", abs(report["trials"] - planned) + report["errors"], 0)
    targets.at_most("Faults in the file's structure", not is_sound, 0)
    if not options.no_memory:
        early, late = megabytes_between(samples, 0.1, 0.2), megabytes_between(samples, 0.85, 0.95)
        print(f"Memory over {quiet:,} trials with no kill: {early:.1f} MB early, {late:.1f} MB late")
        targets.at_least("Share of the trials in that stretch", quiet / planned, QUIET / 2)
        targets.at_most("Growth in MB", late - early, 5)
    targets.finish()


if __name__ == "__main__":
    main()
