"""What a run file says about itself and its tasks."""

from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from statebox.episode.suite import Provenance
from statebox.episode.trial import Role

MOST_REPEATS = 100_000
MOST_TRIALS = 10_000_000


class Player(Struct, frozen=True, omit_defaults=True):
    """Who played a role. It never holds a key."""

    name: str
    scripted: bool = False
    base_url: str | None = None
    params: dict[str, Any] = {}


class TaskInfo(Struct, frozen=True, omit_defaults=True):
    id: str
    domain: str = ""
    tags: tuple[str, ...] = ()
    setup_hash: str | None = None
    grading_hash: str | None = None
    likeness: str | None = None


class RunInfo(Struct, frozen=True, kw_only=True):
    suite: str
    suite_path: str | None = None
    provenance: Provenance = Provenance()
    tasks: tuple[TaskInfo, ...]
    world: dict[str, str] = {}
    """A hash of each part of the world, under its name in words."""
    ignored_tables: tuple[str, ...] = ()
    repeats: int
    players: dict[Role, Player]
    """A run with no judge has no entry for one."""
    settings: dict[str, Any] = {}
    """Whatever else affects results: limits, seed and injected faults."""
    stop_early: bool = False
    probe: bool = False
    """Each task stopped once `select` could decide on it."""
    imported_from: str | None = None
    version: str
    started: str


def stamp() -> dict[str, Any]:
    """The `version` and `started` of a run that starts now."""
    from importlib.metadata import version  # Slow to import, and those who only read runs never need it.

    return {"version": version("statebox"), "started": datetime.now(UTC).isoformat(timespec="seconds")}
