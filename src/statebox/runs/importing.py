"""Turn another tool's result file into a run."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct
from msgspec.structs import replace

from statebox.arguments import StrPath
from statebox.episode.suite import Provenance
from statebox.episode.trial import Trial
from statebox.errors import InputError
from statebox.runs.file import RunFile
from statebox.runs.foreign import tau2, taubench, thinkingbox
from statebox.runs.foreign.common import UNNUMBERED, Source
from statebox.runs.info import MOST_REPEATS, MOST_TRIALS, Player, RunInfo, TaskInfo, stamp
from statebox.runs.inputs import numbered_lines, whole_text
from statebox.tasks.nodes import parse_yaml

_READERS = {"thinkingbox": thinkingbox, "tau-bench": taubench, "tau2": tau2}
_NO_RESULTS = "is no result file of ThinkingBox, tau-bench or tau2"


class Imported(Struct, frozen=True):
    path: Path
    tool: str
    tasks: int
    trials: int
    errors: int
    uneven: bool
    """Some tasks have fewer trials than others, as in a file that was cut off between two lines."""

    def __fspath__(self) -> str:
        return str(self.path)


def import_run(file: StrPath, out: StrPath, *, agent: str | None = None) -> Imported:
    """Read results of ThinkingBox, tau-bench or tau2 into a new run. `agent` names who played them."""
    path, target, source = Path(file).expanduser(), Path(out).expanduser(), Source()
    path = path / "results.json" if path.is_dir() else path
    repeats: defaultdict[str, set[int]] = defaultdict(set)
    errors = 0
    with RunFile.draft(target, RunInfo(suite="", tasks=(), repeats=0, players={}, **stamp())) as run:
        for place, trial in chain(_trials(path, source), _absent(source, repeats)):
            taken = repeats[trial.task]
            if trial.repeat == UNNUMBERED:
                trial = replace(trial, repeat=next(n for n in count(len(taken) + 1) if n not in taken))
            if trial.repeat in taken:
                raise InputError(
                    f"{place}: task {trial.task!r} has its trial {trial.repeat - 1} a second time. "
                    "Import each run by itself, or number the trials apart."
                )
            taken.add(trial.repeat)
            errors += trial.verdict == "error"
            run.add(trial)
        if not repeats:
            raise InputError(f"{path} holds no trials.")
        counts = [len(taken) for taken in repeats.values()]
        players = {
            "agent": Player(path.name.partition(".json")[0]),
            "user": Player("unknown"),
        } | source.players
        described = replace(
            run.info,
            suite=source.suite or source.tool,
            provenance=Provenance(source.tool, source.commit),
            tasks=tuple(source.tasks.get(task, TaskInfo(task)) for task in repeats),
            repeats=max(counts),
            players=players | ({"agent": Player(agent)} if agent else {}),
            imported_from=source.tool,
        )
        try:
            run.describe(described)
        except UnicodeEncodeError:
            raise InputError(f"{path} has half a character in the name of a task or model.") from None
    return Imported(target, source.tool, len(counts), sum(counts), errors, min(counts) < max(counts))


def _trials(path: Path, source: Source) -> Iterator[tuple[str, Trial]]:
    for place, record in _records(path):
        tool = next(
            (t for t, r in _READERS.items() if isinstance(record, dict) and r.recognises(record)), None
        )
        if tool is None or source.tool not in ("", tool):
            raise InputError(
                f"{place} is no {source.tool} result." if source.tool else f"{path} {_NO_RESULTS}."
            )
        source.tool = tool
        if tool == "tau2" and not record.get("simulations"):
            record["simulations"] = [part for _, part in _simulations_beside(path)]
        try:
            for trial in _READERS[tool].read(record, source):
                yield place, trial
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{place} is not as {tool} writes it: {error}.") from None


def _simulations_beside(path: Path) -> Iterator[tuple[str, Any]]:
    return chain.from_iterable(map(_records, sorted(path.with_name("simulations").glob("*.json"))))


def _absent(source: Source, repeats: dict[str, set[int]]) -> Iterator[tuple[str, Trial]]:
    """Trials that the file promises and lacks are errors, so that half a run cannot pass for a whole one."""
    if source.promised_repeats > MOST_REPEATS or source.promised_repeats * len(source.tasks) > MOST_TRIALS:
        raise InputError(f"The file promises {source.promised_repeats:,} trials of each task: too many.")
    for task in source.tasks if repeats else ():
        for repeat in range(1, source.promised_repeats + 1):
            if repeat not in repeats.get(task, ()):
                yield "", Trial(task=task, repeat=repeat, verdict="error", error="The file lacks this trial.")


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    for place, document in _documents(path):
        if isinstance(document, list):
            yield from ((f"{place}, entry {number}", item) for number, item in enumerate(document, 1))
        else:
            yield place, document


def _documents(path: Path) -> Iterator[tuple[str, Any]]:
    """Each line if the first is JSON by itself, and otherwise the whole file."""
    for index, (number, line) in enumerate(numbered_lines(path)):
        try:
            document = _parsed(path, line, number)
        except InputError:
            if index:
                raise
            break
        yield f"{path}, line {number}", document
    else:
        return
    if line.lstrip().startswith(("{", "[")):
        yield str(path), _parsed(path, whole_text(path), 1)
    else:
        yield str(path), _yaml_document(path)


def _parsed(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        ends_early = error.pos == len(error.doc) or not error.doc.endswith(("}", "]", ","))
        fault = "the file is cut off here" if ends_early else f"this is not JSON, or is cut off ({error.msg})"
        raise InputError(f"{path}, line {first_line + error.lineno - 1}: {fault}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}, line {first_line}: this JSON cannot be read ({error}).") from None


def _yaml_document(path: Path) -> Any:
    """ThinkingBox writes a single trial as YAML, where its output file is so named."""
    text = whole_text(path)
    if not text.startswith("uid:"):
        raise InputError(f"{path} {_NO_RESULTS}.")
    parse_yaml(text, path)  # It refuses endless nesting and aliases.
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is cut off, or is not YAML: {error}") from None
