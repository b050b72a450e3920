"""A checkout of tau2-bench as a suite."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from statebox.episode.suite import Criteria, Provenance, Sandbox
from statebox.errors import InputError, TrialError
from statebox.state.change import Row
from statebox.suites.outside.cache import digest
from statebox.suites.outside.checkout import commit_of
from statebox.suites.outside.once import OncePerTask
from statebox.suites.tau2.case import case_of
from statebox.suites.tau2.catalog import Checkout
from statebox.suites.tau2.choice import OFFICIAL_SPLIT, Choice
from statebox.suites.tau2.outcome import Golden, Outcome, outcome
from statebox.suites.tau2.sandbox import Tau2Sandbox
from statebox.tasks.task import Task

_OFFICIAL_REPEATS = 4


def load(root: Path, given: Path, select: Sequence[str]) -> "Tau2Suite":
    checkout = Checkout(root)
    return Tau2Suite(checkout, given, Choice(checkout, given, select))


class Tau2Suite:
    def __init__(self, checkout: Checkout, given: Path, choice: Choice) -> None:
        self._checkout = checkout
        self._cases = {id: case_of(id, *found) for id, found in choice.tasks.items()}
        self._outcome = OncePerTask(self._work_out)
        self._domains = {case.domain.name: case.domain for case in self._cases.values()}
        self.name = "tau2-bench"
        self.path = given
        self.tasks: Mapping[str, Task] = {id: case.task for id, case in self._cases.items()}
        self.provenance = self._provenance(choice)

    async def prepare(self) -> None:
        for name in self._domains:
            try:
                await self._checkout.workers.ask("prepare", name)
            except TrialError as error:
                raise InputError(f"Cannot load tau2-bench's {name} domain. {error}") from None

    async def open(self, task: Task) -> Sandbox:
        case = self._cases[task.id]
        return Tau2Sandbox(case, await self._outcome(task), await self._checkout.workers.open(case.ticket))

    async def criteria(self, task: Task) -> Criteria | None:
        return (await self._outcome(task)).criteria

    async def starting_rows(self, task: Task, table: str, limit: int) -> list[Row]:
        ticket = self._cases[task.id].ticket
        rows: list[Row] = await self._checkout.workers.ask("starting_rows", ticket, table, limit)
        return rows

    async def close(self) -> None:
        if "workers" in vars(self._checkout):
            await self._checkout.workers.close()

    async def _work_out(self, task: Task) -> Outcome:
        case = self._cases[task.id]
        try:
            golden = await self._checkout.workers.ask("golden", case.ticket)
        except InputError as error:
            raise InputError(f"{task.id} cannot run: {error}") from None
        return outcome(msgspec.convert(golden, Golden), case.reward)

    def _provenance(self, choice: Choice) -> Provenance:
        departures = [
            f"The {name} domain was left out, since its data is missing." for name in choice.left_out
        ]
        for name, domain in self._domains.items():
            ours = {entry.id for found, entry in choice.tasks.values() if found is domain}
            official = domain.splits.get(OFFICIAL_SPLIT)
            if choice.task_file:
                departures.append(f"The {name} tasks come from {choice.task_file.name}.")
            elif official and ours != set(official):
                departures.append(
                    f"Tasks: {len(ours)} of {name}, where the protocol has the {len(official)} of its "
                    f"{OFFICIAL_SPLIT} split."
                )
        judged = any(task.needs_judge for task in self.tasks.values())
        if judged:
            departures.append("Natural-language assertions go to the judge in statebox's prompt, not tau2's.")
        first = next(iter(self._domains.values()))
        return Provenance(
            kind="tau2-bench",
            commit=commit_of(self._checkout.root),
            content_hash=digest(*sorted(domain.content_hash for domain in self._domains.values())),
            official_repeats=_OFFICIAL_REPEATS,
            official_user_model=first.user_model,
            official_judge_model=first.judge_model if judged else None,
            departures=tuple(departures),
        )
