"""Writing a task file from what some calls changed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from statebox.arguments import StrPath, listed
from statebox.authoring.recording import Recording
from statebox.errors import InputError, did_you_mean
from statebox.runs.file import RunFile
from statebox.state.change import Change
from statebox.suites.native.suite import task_files
from statebox.tasks.nodes import read_yaml
from statebox.tasks.task import Call, Say, Step
from statebox.tasks.task_file import read_task
from statebox.tasks.world import World, load_world, world_file


def record(
    suite: StrPath,
    name: str,
    steps: Iterable[str | Mapping[str, Any]] = (),
    *,
    opens: str | None = None,
    wants: str | None = None,
    knows: Mapping[str, str] | None = None,
    mentions: Sequence[str] = (),
    like: str | None = None,
    run: StrPath | None = None,
    repeat: int = 1,
) -> Path:
    """Take `steps`, write the task `name` with them as its reference and their changes as its outcome.

    A step is a line such as `refund ticket_id=1` or a mapping such as `{"refund": {"ticket_id": 1}}`.
    `like` names a task whose starting rows and user to copy. With `run`, the calls of that task's stored
    trial number `repeat` come first. Returns the file's path.
    """
    with closing(begin(suite, name, opens, wants, knows, mentions, like)) as recording:
        if run is not None:
            stored, journal = _stored_steps(recording.world, Path(run), like or name, repeat)
            recording.learn_ids(journal)
            for step in stored:
                _take(recording, step, f"{run}, repeat {repeat}")
        for number, written in enumerate([steps] if isinstance(steps, str) else steps, 1):
            if not isinstance(written, str):
                _take(recording, _step(recording, written, number), f"<input>:{number}")
            elif written.strip() and not written.lstrip().startswith("#"):
                _take(recording, recording.parse(written, number), f"<input>:{number}")
        return recording.save()


def begin(
    suite: StrPath,
    name: str,
    opens: str | None,
    wants: str | None,
    knows: Mapping[str, str] | None,
    mentions: Sequence[str],
    like: str | None,
) -> Recording:
    root = Path(suite).expanduser().resolve()
    if not world_file(root).is_file():
        raise InputError(f"{suite} has no world.yaml. Give the folder of a suite; `statebox init` makes one.")
    user = {"opens": opens, "wants": wants, "knows": dict(knows or {})}
    if not opens and any(user.values()):
        raise InputError("--wants and --knows describe a new user, who needs a first message. Add --opens.")
    sections = {
        "user": {key: value for key, value in user.items() if value},
        "reply": {"mentions": list(listed(mentions))} if mentions else {},
    }
    name = name.removesuffix(".yaml")
    world = load_world(root)
    try:
        return Recording(world, name, like, {key: value for key, value in sections.items() if value})
    except BaseException:
        world.seed.close()
        raise


def _step(recording: Recording, step: Mapping[str, Any], number: int) -> Step:
    if len(step) != 1:
        raise InputError(f"<input>:{number}: a step is {{tool: arguments}} or {{'say': text}}, with one key.")
    ((name, body),) = step.items()
    if isinstance(body, str):
        return recording.parse(f"{name}: {body}", number)
    call = recording.parse(name, number)
    assert isinstance(call, Call)
    return Call(call.name, json.loads(json.dumps(body or {}, default=str)))


def _take(recording: Recording, step: Step, place: str) -> None:
    answer = recording.take(step)
    if isinstance(step, Call) and answer and answer.failed:
        raise InputError(f"{place}: {step.name} failed, so nothing is written: {answer.text}")


def _stored_steps(world: World, path: Path, task: str, repeat: int) -> tuple[list[Step], list[Change]]:
    """The calls that succeeded or wrote, whatever the agent was told; its last words; the journal."""
    with RunFile.read(path) as run:
        hashes = {info.id: info.setup_hash for info in run.info.tasks}
        trial = run.trial(task, repeat)
    if task not in hashes:
        raise InputError(
            f"{path} has no task {task!r}. Name the trial's task with --like. {did_you_mean(task, hashes)}"
        )
    if trial is None:
        raise InputError(f"{path} has no repeat {repeat} of {task}. `statebox show` lists what it has.")
    files = task_files(world.root)
    if task not in files or hashes[task] != read_task(task, read_yaml(files[task]), world).task.setup_hash:
        raise InputError(
            f"The starting state, tools or prompts of {task} differ from those in {path}. Run it again."
        )
    took_effect = iter(call.changes > 0 or call.status in ("ok", "empty") for call in trial.calls)
    steps: list[Step] = [
        Call(call.name, json.loads(call.arguments.strip() or "{}"))
        for message in trial.messages
        for call in message.calls
        if next(took_effect, False)
    ]
    said = [m.content.strip() for m in trial.messages if m.role == "assistant" and m.content.strip()]
    return [*steps, *map(Say, said[-1:])], trial.journal or []
