"""Our own worlds as suites: each name stands for a fixed draw from its test split."""

import atexit
import shutil
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from filelock import FileLock

from statebox.episode.suite import Suite
from statebox.suites.native.proof import ProvenTask, prove
from statebox.suites.native.suite import NativeSuite
from statebox.suites.outside.cache import cache_folder, digest
from statebox.suites.selection import selected
from statebox.tasks.nodes import parse_yaml
from statebox.tasks.task_file import read_task
from statebox.tasks.world import World, load_world
from statebox.worlds.drawing import Draft, chosen_kinds, drafts
from statebox.worlds.settings import Settings
from statebox.worlds.source import builtin_files, builtin_kinds

TEST_SPLIT = Settings(seed=0, split="test")
TASKS_PER_KIND = 6


def load(name: str, select: Sequence[str] = ()) -> Suite:
    world = load_world(world_folder(name))
    drawn = {
        draft.id: draft
        for kind in chosen_kinds(builtin_kinds(name), TEST_SPLIT)
        for draft in islice(drafts(name, kind, TEST_SPLIT, world.now.date()), TASKS_PER_KIND)
    }
    suite = NativeSuite(world, {id: prove_draft(drawn[id], world) for id in selected(sorted(drawn), select)})
    # The name finds the suite again on any machine, and the cache folder would not.
    suite.path = Path(name)
    return suite


def prove_draft(draft: Draft, world: World) -> ProvenTask:
    document = parse_yaml(draft.text, Path(f"{draft.id}.yaml"))
    return prove(read_task(draft.id, document, world), world)


def write_files(folder: Path, files: dict[str, str]) -> None:
    """With the same bytes on every system. A file that is already right is left alone for its readers."""
    for name, text in files.items():
        path, content = folder / name, text.encode()
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def world_folder(name: str) -> Path:
    files = builtin_files(name)
    folder = cache_folder() / "worlds" / digest(*files.values())[:16] / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            write_files(folder, files)
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="statebox-")) / name
        atexit.register(shutil.rmtree, folder.parent, ignore_errors=True)
        write_files(folder, files)
    return folder
