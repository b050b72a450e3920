"""Grading beside the size of the database and of the outcome, loading, and `check` beside Inspect."""

import argparse
import asyncio
import random
import shutil
from pathlib import Path

import statebox
from benchmarks.against_inspect import play_inspect
from benchmarks.measure import ROOT, STATEBOX, Targets, cost_of, cpu_of, require
from benchmarks.mock_model import mock_model
from benchmarks.trials import ORDERS, scratch
from statebox.episode.play import play_steps
from statebox.grading.derive import outcome_of
from statebox.grading.grader import Grader
from statebox.state.change import Change
from statebox.state.schema import Table
from statebox.suites.load import load_suite
from statebox.tasks.outcome import Standards

SHOP = ROOT / "examples" / "shop"
SCHEMA = {
    "parents": Table("parents", {}, ("id",), frozenset({"id"})),
    "children": Table("children", {}, ("id",), frozenset({"id"}), {"parent": ("parents", "id")}),
}
FILL = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
INSERT INTO orders SELECT 'N-' || i, 'n@example.com', 'packing', 'Old Street', i FROM n;
"""


def cpu_of_ten_changes(rows: int) -> float:
    """A whole trial: a fresh database, ten writes and the verdict."""
    with scratch() as folder:
        for name in ("world.yaml", "tools.py", "policy.md"):
            (folder / name).write_text((SHOP / name).read_text())
        (folder / "schema.sql").write_text((SHOP / "schema.sql").read_text() + FILL.format(rows=rows))
        steps = [f"{{set_address: {{order_id: N-{i * rows // 10}, address: New}}}}" for i in range(1, 11)]
        (folder / "tasks").mkdir()
        (folder / "tasks" / "ten.yaml").write_text(f"user: {{opens: Hi}}\nreference: [{', '.join(steps)}]")
        suite = load_suite(folder)
        task = suite.tasks["ten"]

        async def trials() -> None:
            for _ in range(200):
                trial = await play_steps(suite, task, task.reference or ())
                require(trial.verdict == "pass" and len(trial.journal or ()) == 10, "The reference failed")

        return cpu_of(lambda: asyncio.run(trials())) / 200


def families(amounts: list[int]) -> list[Change]:
    journal = []
    for id, amount in enumerate(amounts, 1):
        journal.append(Change("parents", (id,), None, {"id": id, "kind": "same"}, id))
        journal.append(Change("children", (id,), None, {"id": id, "parent": id, "amount": amount}, id))
    return journal


def cpu_of_matching(count: int, distinct: int, right: bool) -> float:
    amounts = [i % distinct for i in range(count)]
    grader = Grader(SCHEMA, Standards(), outcome_of(families(amounts), SCHEMA, Standards()))
    random.Random(0).shuffle(amounts)
    journal = families(amounts if right else [-1, *amounts[1:]])
    require((not grader.findings(journal)) == right, "The verdict is wrong")
    repeats = 4000 // count
    return cpu_of(lambda: [grader.findings(journal) for _ in range(repeats)]) / repeats


def many_shops(folder: Path, copies: int) -> Path:
    suite = Path(shutil.copytree(SHOP, folder / "shop"))
    for task in list((suite / "tasks").iterdir()):
        for copy in range(1, copies):
            shutil.copy(task, task.with_stem(f"{task.stem}-{copy}"))
    return suite


def cpu_of_loading(tasks: int) -> float:
    with scratch() as folder:
        suite = many_shops(folder, copies=tasks // 4)
        return cpu_of(lambda: load_suite(suite))


def checks_a_second(suite: Path | str) -> float:
    """Of the whole command, its start-up included."""
    cost = cost_of([STATEBOX, "check", suite])
    return statebox.check(suite).trials / cost.cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inspect", type=Path, help="Inspect's `inspect` command")
    arguments = parser.parse_args()
    targets = Targets()
    small, large = cpu_of_ten_changes(100), cpu_of_ten_changes(1_000_000)
    print(f"A trial of 10 changes: {small * 1000:.2f} ms on 100 rows, {large * 1000:.2f} ms on a million")
    targets.at_most("A million rows over a hundred", large / small, 2)
    for distinct, children in ((1, "alike"), (3, "of three kinds"), (200, "all different")):
        for right in (True, False):
            few, many = (cpu_of_matching(count, distinct, right) for count in (20, 200))
            what = f"200 look-alikes ({many * 1000:.1f} ms) over 20, children {children}"
            targets.at_most(f"{what}, {'right' if right else 'one wrong'}", many / few, 20)
    few, many = cpu_of_loading(1000), cpu_of_loading(10_000)
    targets.at_most(f"Loading 10,000 task files ({many:.1f} s) over 1,000", many / few, 12)
    if arguments.inspect:
        with scratch() as folder:
            ours = checks_a_second(many_shops(folder, copies=50))
        retail = checks_a_second("retail")
        with mock_model(ORDERS) as mock:
            few, many = (play_inspect(arguments.inspect.absolute(), mock, n).cpu for n in (10, 110))
        theirs = 100 / (many - few)
        print(
            f"Trials a CPU second: check {ours:.0f} on the shop, {retail:.0f} on retail; Inspect {theirs:.1f}"
        )
        targets.at_least("check on the shop over Inspect", ours / theirs, 100)
        targets.at_least(
            "check on retail, with its rules and 60 tasks to draw, over Inspect", retail / theirs, 100
        )
    targets.finish()


if __name__ == "__main__":
    main()
