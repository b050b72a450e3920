"""What is sent to each machine: the suite, the agent's file, the plan and the keys."""

import io
import os
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from statebox.episode.suite import Suite
from statebox.errors import InputError
from statebox.models.address import address_of, key_for
from statebox.models.settings import Model
from statebox.runs.agent_source import AgentSource
from statebox.runs.cluster.settings import Cluster
from statebox.runs.lanes import Briefing
from statebox.runs.neighbours import neighbours_of

MOST_BYTES = 512 * 2**20


class Parcel(Struct, frozen=True):
    """Paths in its briefing that are `relative` lie in the archive."""

    briefing: Briefing
    variables: dict[str, str]
    archive: bytes
    relative: frozenset[str]

    def __repr__(self) -> str:
        return "Parcel(...)"  # Dask logs the arguments of a call that fails.

    def unpack(self, folder: Path) -> Briefing:
        with tarfile.open(fileobj=io.BytesIO(self.archive)) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # New in Python 3.11.4.
            archive.extractall(folder)
        briefing, agent = self.briefing, self.briefing.plan.cast.agent
        if briefing.suite_path in self.relative:
            briefing = replace(briefing, suite_path=str(folder / briefing.suite_path))
        if isinstance(agent, AgentSource) and agent.place in self.relative:
            briefing = _with_cast(briefing, agent=replace(agent, place=str(folder / agent.place)))
        return briefing


def pack_parcel(suite: Suite, briefing: Briefing, cluster: Cluster, run_file: Path) -> Parcel:
    files: dict[str, Path] = {}
    relative = set()
    suite_path, agent = str(suite.path), briefing.plan.cast.agent
    if suite.path.is_absolute() and not cluster.shared_files:  # A built-in world has only a name.
        suite_path = f"suite/{suite.path.name}"
        relative.add(suite_path)
        for file in _files_in(suite.path):
            if not str(file).startswith(str(run_file.resolve())):  # Its -wal and lock files too.
                files[f"{suite_path}/{file.relative_to(suite.path).as_posix()}"] = file
    if isinstance(agent, AgentSource) and agent.place.endswith(".py") and not cluster.shared_files:
        own = Path(agent.place)
        if (inside := next((name for name, file in files.items() if file == own), None)) is None:
            sent = (*own.parent.glob("*.py"), *neighbours_of(own))
            files |= {f"agent/{file.relative_to(own.parent).as_posix()}": file for file in sent}
        relative.add(place := inside or f"agent/{own.name}")
        briefing = _with_cast(briefing, agent=replace(agent, place=place))
    briefing = _with_cast(briefing, **{role: _settled(m) for role, m in briefing.plan.cast.models().items()})
    briefing = replace(
        briefing, suite_path=suite_path, plan=replace(briefing.plan, select=tuple(suite.tasks))
    )
    variables = {name: os.environ[name] for name in cluster.variables}
    return Parcel(briefing, variables, _archive(files, suite.path), frozenset(relative))


def _with_cast(briefing: Briefing, **roles: object) -> Briefing:
    return replace(briefing, plan=replace(briefing.plan, cast=replace(briefing.plan.cast, **roles)))


def _settled(model: Model) -> Model:
    """The URL and key that hold here, since a worker's environment may say otherwise."""
    address = address_of(model)
    return replace(model, base_url=address.base_url, api_key=key_for(model, address), api_key_env=None)


def _files_in(root: Path) -> Iterator[Path]:
    """Hidden files stay behind: they are where keys and histories are kept."""
    for folder, folders, names in os.walk(root, followlinks=True):
        here = Path(folder)
        folders[:] = [
            name
            for name in _visible(folders)
            if not (here / name / "pyvenv.cfg").exists()
            and not here.resolve().is_relative_to((here / name).resolve())
        ]
        yield from (here / name for name in _visible(names) if (here / name).is_file())


def _visible(names: Sequence[str]) -> list[str]:
    return [name for name in names if not name.startswith(".") and name != "__pycache__"]


def _archive(files: dict[str, Path], root: Path) -> bytes:
    packed = io.BytesIO()
    try:
        if (size := sum(file.stat().st_size for file in files.values())) > MOST_BYTES:
            raise InputError(
                f"{root} holds {size >> 20} MB, and at most {MOST_BYTES >> 20} MB are sent to workers. "
                "Put it where they all see it, and add --shared-files."
            )
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1, dereference=True) as archive:
            for name, file in files.items():
                archive.add(file, name)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename} to send it to the workers: {error.strerror}."
        ) from None
    return packed.getvalue()
