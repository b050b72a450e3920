"""Which of a checkout's tasks a path and `--task` patterns name."""

import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from statebox.errors import InputError, did_you_mean
from statebox.suites.selection import selected
from statebox.suites.tau2.catalog import Checkout, Domain, Entry, MissingDataError
from statebox.terminal import printable

BENCHMARK = ("retail", "airline", "telecom")
OFFICIAL_SPLIT = "base"
_UNSUPPORTED = {"banking_knowledge": "its tools need a retrieval service and a sandboxed shell"}
_WILDCARDS = frozenset("*?[")


class Choice:
    def __init__(self, checkout: Checkout, given: Path, select: Sequence[str]) -> None:
        self._checkout = checkout
        self.only, self.task_file = _narrowed(checkout, given)
        """The domain that the path lies in, and the file of tasks that it names."""
        self._domains: dict[str, Domain] = {}
        self._all: dict[str, tuple[Domain, Entry]] = {}
        self.left_out: dict[str, str] = {}
        """Domains that a wildcard or the whole checkout stands for, and why they cannot run."""
        ids = {id for pattern in select or ["*"] for id in self._matches(pattern)}
        self.tasks = {id: found for id, found in self._all.items() if id in ids}
        if not self.tasks:
            raise InputError(f"{given} has no task that can run. {' '.join(self.left_out.values())}".strip())
        remarks = list(self.left_out.values())
        if not select and not self.only:
            remarks += [_unsupported(name) for name in _UNSUPPORTED if name in checkout.sources]
        for remark in remarks:
            print(printable(f"Left out: {remark}"), file=sys.stderr)

    def _matches(self, pattern: str) -> list[str]:
        name, colon, split = pattern.partition(":")
        if colon and name in self._checkout.sources:
            domain = self._domain(name)
            if split not in domain.splits:
                raise InputError(f"{name} has no split {split!r}. {did_you_mean(split, domain.splits)}")
            return _ids(domain, split)
        name, slash, _ = pattern.partition("/")
        if not slash and pattern in self._checkout.sources:
            pattern += "/*"
        elif not slash and self.only:
            name, pattern = self.only, f"{self.only}/{pattern}"
        if _WILDCARDS.isdisjoint(name):
            domain = self._domain(name)
            # An exact id may name a task outside the official split.
            if pattern in self._all:
                return [pattern]
            return selected(_ids(domain, OFFICIAL_SPLIT), [pattern])
        ids = []
        for candidate in [self.only] if self.only else BENCHMARK:
            if candidate in self._checkout.sources and (not slash or fnmatchcase(candidate, name)):
                try:
                    ids += _ids(self._domain(candidate), OFFICIAL_SPLIT)
                except MissingDataError as error:
                    self.left_out[candidate] = str(error)
        return selected(ids, [pattern]) if ids else []

    def _domain(self, name: str) -> Domain:
        if name in self._domains:
            return self._domains[name]
        sources = self._checkout.sources
        if name not in sources:
            raise InputError(
                f"There is no domain {name!r}, and ids are DOMAIN/ID. {did_you_mean(name, sources)}"
            )
        if name in _UNSUPPORTED:
            raise InputError(_unsupported(name))
        if self.only not in (None, sources[name][0]):
            raise InputError(
                f"The path leads to the {self.only} domain. For {name}, give the checkout's root."
            )
        domain = self._checkout.domain(name, self.task_file)
        for entry in domain.tasks:
            if f"{name}/{entry.id}" in self._all:
                raise InputError(f"The {name} domain has two tasks with the id {entry.id!r}. Rename one.")
            self._all[f"{name}/{entry.id}"] = domain, entry
        self._domains[name] = domain
        return domain


def _ids(domain: Domain, split: str) -> list[str]:
    """A domain without that split, such as a file of tasks, has all of them in it."""
    known = dict.fromkeys(entry.id for entry in domain.tasks)
    listed = domain.splits.get(split, known)
    if absent := [id for id in listed if id not in known]:
        raise MissingDataError(
            f"tau2-bench's {domain.name} domain lacks {len(absent)} task(s) of its {split} split, "
            f"such as {absent[0]!r}. To run those that it has, give the path of its file of tasks."
        )
    return [f"{domain.name}/{id}" for id in listed]


def _unsupported(name: str) -> str:
    return f"tau2-bench's {name} domain is not supported: {_UNSUPPORTED[name]}."


def _narrowed(checkout: Checkout, given: Path) -> tuple[str | None, Path | None]:
    homes = (checkout.root / "data" / "tau2" / "domains", checkout.code / "domains")
    if any(home.is_relative_to(given) for home in homes):
        return None, None
    for home in homes:
        if given.parent == home and given.is_dir():
            return given.name, None
        if given.parent.parent == home and given.suffix == ".json":
            return given.parent.name, given
    raise InputError(
        f"{given} is no part of tau2-bench that can run. Give the checkout's root, a domain's folder in "
        f"{homes[0]}, or a JSON file of tasks in such a folder."
    )
