"""Making a working suite, from nothing or from the user's own database."""

import json
import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

from msgspec.structs import replace

from statebox.arguments import StrPath
from statebox.authoring.record import record
from statebox.authoring.samples import Sample, is_log, samples
from statebox.authoring.schemas import (
    TASK_SCHEMA_FILE,
    WORLD_SCHEMA_FILE,
    modeline,
    task_schema,
    world_schema,
)
from statebox.authoring.writing import as_yaml
from statebox.checking.check import check
from statebox.errors import InputError
from statebox.state.backend import Snapshot
from statebox.state.postgres.address import Address, parse_address
from statebox.state.sqlite.seed import load_seed, read_image
from statebox.state.text import read_text
from statebox.tasks.nodes import Node
from statebox.tasks.sources import is_url, load_url
from statebox.tasks.variables import expanded

_STARTER = Path(__file__).with_name("starter")
_POLICY = "You look after the records in this database. Do what the user asks, and change nothing else.\n"
_IGNORE = "# ignore: [table.column]        free text and logs, which are never graded\n"
_MORE_KEYS = """\
# generated: [table.column]     ids that your tools make up
# rules: rules.py               Python checks on every change
"""


def init(folder: StrPath, database: StrPath | None = None) -> list[Path]:
    """Write a suite into `folder`, and return its files. If any of them exists, nothing is written.

    `database` is a SQLite file or a .sql script, of which the suite gets a copy unless it is in `folder`
    already. Or it is a Postgres URL, whose password the suite takes from an environment variable.
    """
    root = Path(folder).expanduser()
    _refuse_existing(root, ["world.yaml", "world.yml"])
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    if database is None:
        files = _from_nothing(now)
    elif is_url(str(database)) or str(database).startswith("$"):
        files = _from_url(str(database), now)
    else:
        files = _from_file(root, Path(database).expanduser(), now)
    files[WORLD_SCHEMA_FILE] = json.dumps(world_schema(), indent=2) + "\n"
    files[TASK_SCHEMA_FILE] = json.dumps(task_schema(), indent=2) + "\n"
    _refuse_existing(root, list(files))
    _write(root, files)
    return [root / name for name in files]


def _from_nothing(now: datetime) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {
        "world.yaml": _world("schema.sql", now),
        "schema.sql": read_text(_STARTER / "schema.sql"),
        "tools.py": read_text(_STARTER / "tools.py.txt"),
        "policy.md": read_text(_STARTER / "policy.md"),
    }
    for task in sorted(_STARTER.glob("tasks/*.yaml")):
        files[f"tasks/{task.name}"] = modeline(TASK_SCHEMA_FILE, 1) + read_text(task)
    return files


def _from_file(root: Path, database: Path, now: datetime) -> dict[str, str | bytes]:
    if not database.is_file():
        raise InputError(f"{database} is not a file. Give a SQLite file, a .sql script or a Postgres URL.")
    database = database.resolve()
    is_inside = database.is_relative_to(root.resolve())
    name = database.relative_to(root.resolve()).as_posix() if is_inside else database.name
    files = _with_sample(load_seed(database, now)[0], database.as_posix(), name, now)
    if not is_inside:
        files[name] = database.read_bytes() if database.suffix.lower() == ".sql" else read_image(database)
    return files


def _from_url(written: str, now: datetime) -> dict[str, str | bytes]:
    url = expanded(Node(Path("--database"), 1, written), written)
    address = parse_address(url)
    # The scratch suites read the URL from a variable, so that its password reaches no disk.
    variable = f"STATEBOX_INIT_{secrets.token_hex(4)}".upper()
    os.environ[variable] = url
    try:
        with closing(load_url(url, now)[0]) as seed:
            return _with_sample(seed, f"${{{variable}}}", _without_password(written, address), now)
    finally:
        del os.environ[variable]


def _without_password(written: str, address: Address) -> str:
    if address.hide(unquote(written)) == unquote(written):
        return written
    return replace(address, password="PGPASSWORD").url().replace(":PGPASSWORD@", ":${PGPASSWORD}@", 1)


def _with_sample(seed: Snapshot, database: str, name: str, now: datetime) -> dict[str, str | bytes]:
    """`database` is how a scratch suite reaches the seed, and `name` how the new one will."""
    refusal = None
    for sample in samples(seed):
        try:
            logs = _logs_written(seed, sample)
            task = _tried(sample, _world(database, now, logs))
        except InputError as error:
            refusal = error
            continue
        return {
            "world.yaml": _world(name, now, logs),
            "tools.py": sample.tools,
            "policy.md": _POLICY,
            "tasks/sample.yaml": modeline(TASK_SCHEMA_FILE, 1) + task,
        }
    raise InputError(f"No first task could be made from {name}: {refusal}")


def _logs_written(seed: Snapshot, sample: Sample) -> list[str]:
    """The logs that triggers fill at the sample's write. Raises InputError if that is refused."""
    with closing(seed.open()) as store:
        try:
            _, changes = store.transact(lambda db: db.query(sample.sql, **sample.arguments), 1)
        except Exception as error:  # Whatever the database raises, as in a tool.
            raise InputError(str(error)) from None
    return sorted({c.table for c in changes if c.table != sample.table and is_log(c.table)})


def _tried(sample: Sample, world: str) -> str:
    """The sample's task file, recorded and checked in a scratch suite."""
    with tempfile.TemporaryDirectory() as scratch:
        _write(Path(scratch), {"world.yaml": world, "tools.py": sample.tools, "policy.md": _POLICY})
        task = record(scratch, "sample", sample.steps, opens=sample.opens, mentions=sample.mentions)
        if problems := check(scratch).problems:
            raise InputError(problems[0].message)
        return read_text(task)


def _world(database: str, now: datetime, logs: Sequence[str] = ()) -> str:
    files = as_yaml({"database": database, "tools": "tools.py", "policy": "policy.md"})
    ignore = as_yaml({"ignore": list(logs)}) if logs else _IGNORE
    return f"{modeline(WORLD_SCHEMA_FILE)}{files}now: {now:%Y-%m-%dT%H:%M:%SZ}\n{ignore}{_MORE_KEYS}"


def _refuse_existing(root: Path, names: list[str]) -> None:
    if taken := [name for name in names if (root / name).exists() or (root / name).is_symlink()]:
        raise InputError(
            f"{root} already has {', '.join(taken)}, and nothing is overwritten. Give a new folder."
        )


def _write(root: Path, files: dict[str, str | bytes]) -> None:
    written: list[Path] = []
    try:
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            with (root / name).open("xb") as file:
                written.append(root / name)
                file.write(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        for path in written:
            path.unlink()
        raise InputError(
            f"{error.filename or root} cannot be written: {error.strerror}. Give another folder."
        ) from None
