"""Where a checkout keeps its tasks, and which of them a path and a selection mean."""

import os
import sys
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from statebox.errors import InputError, did_you_mean
from statebox.suites.selection import selected
from statebox.suites.thinkingbox.cases import Case, is_test_file, read_cases
from statebox.suites.thinkingbox.files import Agent, Conftest, Scenario, Settings, flat_tags, named_file, read

PARTS = ("agent", "scenario", "test_case")
_RELEASE = "releases/thinkingbox_bench_v1/testlist_thinkingbox_bench_v1.yaml"


class Entry(Struct):
    """A selected task, as its files describe it."""

    id: str
    file: Path
    case: Case
    settings: Settings
    scenario: Scenario

    @property
    def place(self) -> str:
        return (
            f"{self.file}:{self.case.line}" if self.file.suffix == ".py" else f"{self.file}, {self.case.name}"
        )

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*flat_tags(self.scenario.tags), *flat_tags(self.settings.tags)]))


class Dataset:
    def __init__(self, root: Path) -> None:
        self.folder = root if (root / "test_case").is_dir() else root / "dataset"
        self.checkout = self.folder.parent if self.folder.name == "dataset" else self.folder
        self.tests = self.folder / "test_case"
        for needed in PARTS:
            if not (self.folder / needed).is_dir():
                raise InputError(
                    f"{self.folder} has no {needed}/ folder, so it is no whole ThinkingBox dataset."
                )
        self.cases = cache(read_cases)
        self._scenario = cache(lambda path: read(path, Scenario))
        self._scenario_file: dict[str, Path] = {}
        self._by_name = cache(lambda file: {case.name: case for case in self.cases(file).cases})
        self.fixtures = cache(self._fixtures)

    @cached_property
    def agent(self) -> Agent:
        folder = self.folder / "agent"
        names = sorted(file.stem for file in folder.glob("*.yaml"))
        name = os.environ.get("STATEBOX_THINKINGBOX_AGENT") or (names[0] if len(names) == 1 else "think")
        return read(named_file(folder, name, "STATEBOX_THINKINGBOX_AGENT chooses the agent"), Agent)

    @cached_property
    def release(self) -> list[str]:
        """The ids of ThinkingBox-Bench, if this checkout has it."""
        path = self.checkout / _RELEASE
        return read(path, list[str]) if path.parent.is_dir() else []

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in sorted(self.tests.rglob("*")):
            if is_test_file(path):
                files.setdefault(path.name, []).append(path)
        return files

    def _fixtures(self, folder: Path) -> dict[str, Any]:
        """Those that hold for the tests in a folder."""
        above = self.fixtures(folder.parent) if self.tests in folder.parents else {}
        file = folder / "conftest.yaml"
        return {**above, **(read(file, Conftest).fixtures if file.is_file() else {})}

    def choose(self, given: Path, select: Sequence[str]) -> list[Entry]:
        is_whole = given in (self.checkout, self.folder)
        if select:
            offered = self.release if is_whole else self._ids_at(given)
            found = [pair for pattern in select for pair in self._matching(pattern, offered, is_whole)]
        else:
            is_release = given == self.checkout and self.release
            ids = self.release if is_release else self._ids_at(self.tests if is_whole else given)
            found = [(id, False) for id in ids]
        entries = {id: self._entry(id, given) for id in dict(found)}
        skipped = [id for id, entry in entries.items() if "skip" in entry.tags]
        for id in (id for id, is_named in found if is_named and id in skipped):
            raise InputError(f"{entries[id].place}: {id} is tagged `skip`. Remove the tag to run it.")
        if skipped:
            print(f"Tagged `skip`, and left out: {', '.join(skipped)}", file=sys.stderr)
        if len(skipped) == len(entries):
            raise InputError(f"{given} holds no task to run.")
        return [entry for id, entry in entries.items() if id not in skipped]

    def _matching(self, pattern: str, offered: list[str], is_whole: bool) -> list[tuple[str, bool]]:
        """Ids, each with whether it was named outright. A pattern looks in the release first."""
        if pattern in offered:
            return [(pattern, True)]
        if matches := [id for id in offered if fnmatchcase(id, pattern)]:
            return [(id, False) for id in matches]
        file, colon, _ = pattern.partition(":")
        if not (colon and file in self._files):
            places = [
                self.tests / pattern,
                *self._files.get(pattern, ()),
                self.checkout / pattern,
                Path(pattern),
            ]
            if place := next((place for place in places if os.path.exists(place)), None):  # noqa: PTH110 (never raises)
                return [(id, False) for id in self._ids_at(place.resolve())]
        if is_whole:
            offered = self._ids_in(self._files[file]) if file in self._files else self._ids_at(self.tests)
        return [(id, id == pattern) for id in selected(offered, [pattern])]

    def _ids_in(self, files: Iterable[Path]) -> list[str]:
        return [f"{file.name}:{name}" for file in files for name in self._by_name(file)]

    def _ids_at(self, path: Path) -> list[str]:
        if path.is_relative_to(self.tests):
            return self._ids_in(f for files in self._files.values() for f in files if f.is_relative_to(path))
        lists = sorted(path.glob("testlist*.yaml")) if path.is_dir() else [path]
        if len(lists) != 1 or lists[0].suffix not in (".yaml", ".yml"):
            raise InputError(
                f"{path} is neither a test list nor a file or folder under {self.tests}. "
                "Hydrated tasks in JSON Lines are not supported: give the dataset that they came from."
            )
        return read(lists[0], list[str])

    def _entry(self, id: str, given: Path) -> Entry:
        filename, _, name = id.partition(":")
        files = self._files.get(filename, [])
        if not files:
            hint = did_you_mean(filename, self._files)
            raise InputError(f"The task {id} is listed, but {self.tests} has no file {filename!r}. {hint}")
        file, *others = [file for file in files if file.is_relative_to(given)] or files
        if others:
            raise InputError(f"{file} and {others[0]} have the same name, so their ids clash. Rename one.")
        if (case := self._by_name(file).get(name)) is None:
            raise InputError(f"{file} has no test {name!r}. {did_you_mean(name, self._by_name(file))}")
        settings = msgspec.json.decode(case.settings, type=Settings)
        if settings.scenario not in self._scenario_file:
            self._scenario_file[settings.scenario] = named_file(
                self.folder / "scenario", settings.scenario, id
            )
        return Entry(id, file, case, settings, self._scenario(self._scenario_file[settings.scenario]))
