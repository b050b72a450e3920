"""Recording a task at a prompt."""

import sys
from pathlib import Path

from statebox.authoring.recording import Recording
from statebox.authoring.writing import as_yaml, reference_entries
from statebox.errors import InputError
from statebox.grading.values import shown
from statebox.state.change import Change
from statebox.terminal import printable

_MOST_SHOWN = 20
_HELP = """\
TOOL name=value ...  call a tool; TOOL {name: value} works too
say TEXT             tell the user something
/tools               list the tools
/sql QUERY           look at the database
/undo                take the last step back
/done                write the task; Ctrl-C leaves without writing"""


def converse(recording: Recording) -> Path:
    """Read lines until the task is written. A line that fails loses none of the steps before it."""
    _tell(f"{_tools(recording)}\n\n{_HELP}")
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        try:
            if not line or line.strip() == "/done":
                return recording.save(at_prompt=True)
            if line.strip():
                _tell(_answer(recording, line.strip()))
        except InputError as error:
            if not line:
                steps = as_yaml({"reference": reference_entries(recording.steps)})
                raise InputError(f"{error}\nThe steps so far:\n{steps}") from None
            _tell(f"error: {error}")


def _answer(recording: Recording, line: str) -> str:
    command, _, rest = line.partition(" ")
    if command == "/tools":
        return _tools(recording)
    if command == "/sql":
        return _listed([shown(row, 300) for row in recording.look(rest)]) or "No rows."
    if command == "/undo":
        recording.undo()
        return f"Steps left: {len(recording.steps)}."
    if command.startswith("/"):
        return _HELP
    answer = recording.take(recording.parse(line, len(recording.steps) + 1))
    if answer is None:
        return "Noted."
    if answer.failed:
        return f"error: {answer.text}\nThe call is not recorded."
    return "\n".join(filter(None, [answer.text[:2000], _listed([_change(c) for c in answer.changes])]))


def _tools(recording: Recording) -> str:
    return "\n".join(
        " ".join([spec.name, *(f"{name}=" for name in spec.parameters["properties"])])
        for spec in recording.file.task.tools
    )


def _change(change: Change) -> str:
    row = f"{change.table} {shown(list(change.key))}"
    if change.before is None or change.after is None:
        return f"  {'inserted' if change.after else 'deleted'} {row}"
    cells = [f"{c} = {shown(value)}" for c, value in change.after.items() if value != change.before[c]]
    return f"  updated {row}: {', '.join(cells)}"


def _listed(lines: list[str]) -> str:
    more = [f"... and {len(lines) - _MOST_SHOWN:,} more"] if len(lines) > _MOST_SHOWN else []
    return "\n".join([*lines[:_MOST_SHOWN], *more])


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr)
