"""A training folder: its checkpoints, and the record of how it was made and on which tasks."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from os import fspath
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct

from statebox.arguments import StrPath
from statebox.errors import InputError
from statebox.runs.inputs import whole_text
from statebox.runs.output import replacing
from statebox.tasks.task import Task
from statebox.training.leaks import fingerprints

RECORD = "statebox-training.json"
CHECKPOINTS = "checkpoints"
_LOCK = ".lock"
_STAMPED_BYTES = 2**22


class Record(Struct, frozen=True):
    settings: dict[str, Any]
    """All that must stay the same for training to resume."""
    seen: list[str]
    """Fingerprints of every task that the model, or one that it came from, was trained on."""


def located(model: StrPath) -> str:
    """A folder's whole path, or a name on the Hub as it is."""
    path = Path(model).expanduser()
    return str(path.resolve()) if path.is_dir() else fspath(model)


def record_of(model: StrPath) -> Record | None:
    """Of a model that statebox wrote, or of one of its checkpoints."""
    folder = Path(model).expanduser()
    path = (folder.parent.parent if folder.parent.name == CHECKPOINTS else folder) / RECORD
    if not path.is_file():
        return None
    try:
        return msgspec.json.decode(whole_text(path), type=Record)
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}.") from None


def write_record(folder: Path, record: Record) -> None:
    with replacing(folder / RECORD) as file:
        file.write(msgspec.json.format(msgspec.json.encode(record)).decode())


def weights_stamp(model: str) -> dict[str, str]:
    """Tells a folder's weights from others by samples of them. Empty for a name on the Hub."""
    stamp = sha256()
    files = sorted(Path(model).glob("*.safetensors"))
    for path in files:
        with path.open("rb") as file:
            for start in range(0, path.stat().st_size, _STAMPED_BYTES):
                file.seek(start)
                stamp.update(file.read(_STAMPED_BYTES if start == 0 else 4096))
    return {"weights": stamp.hexdigest()[:12]} if files else {}


@contextmanager
def claimed(out: Path, model: str, tasks: Iterable[Task], settings: dict[str, Any]) -> Iterator[None]:
    """Hold a new folder, or one in which the same training was begun."""
    inherited = record_of(model)
    seen = {*(inherited.seen if inherited else ()), *(mark for task in tasks for mark in fingerprints(task))}
    settings = msgspec.json.decode(msgspec.json.encode({"model": model, **weights_stamp(model), **settings}))
    earlier = record_of(out)
    try:
        if earlier is None and out.exists() and any(path.name != _LOCK for path in out.iterdir()):
            raise InputError(f"{out} is not empty, and holds no training to resume. Give --out another name.")
        if earlier and (last_checkpoint(out) or (out / "config.json").exists()):
            _require_same(out, earlier.settings, settings)
        out.mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / _LOCK, timeout=0).acquire()
        write_record(out, Record(settings, sorted(seen)))
    except Timeout:
        raise InputError(f"Another process is training in {out}. Wait for it, or stop it.") from None
    except OSError as error:
        raise InputError(f"Cannot train in {out}: {error.strerror}.") from None
    with lock:
        yield


def last_checkpoint(out: Path) -> tuple[int, Path] | None:
    """The latest whole one, with its step. The trainer writes its state last."""
    whole = []
    for state in (out / CHECKPOINTS).glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            whole.append((json.loads(state.read_bytes())["global_step"], state.parent))
    return max(whole, default=None)


def _require_same(out: Path, old: dict[str, Any], new: dict[str, Any]) -> None:
    if changed := [name.replace("_", " ") for name in old | new if old.get(name) != new.get(name)]:
        raise InputError(
            f"The training in {out} differs from this one in its {', '.join(changed)}. "
            f"Undo that to resume it ({RECORD} has the settings), or give --out another name."
        )
