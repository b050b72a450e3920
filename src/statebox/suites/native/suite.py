"""Finding a suite's task files, and serving them to episodes."""

from collections.abc import Sequence
from pathlib import Path

from statebox.episode.suite import Criteria, Provenance
from statebox.errors import InputError, TrialError
from statebox.state.backend import StateLostError
from statebox.state.change import Row
from statebox.suites.native.proof import ProvenTask, prove
from statebox.suites.native.sandbox import NativeSandbox
from statebox.suites.selection import selected
from statebox.tasks.nodes import read_yaml
from statebox.tasks.task import Task
from statebox.tasks.task_file import read_task
from statebox.tasks.world import World, load_world, world_file

_MOST_FAULTS = 10


class NativeSuite:
    def __init__(self, world: World, proven: dict[str, ProvenTask]) -> None:
        self.name = world.root.name
        self.path = world.root
        self.tasks = {id: task.file.task for id, task in proven.items()}
        self.provenance = Provenance()
        self.gate_terms = None if world.is_served else world.terms
        self.parts = world.parts
        self.ignored_tables = tuple(sorted(world.standards.ignore & world.schema.keys()))
        self._world = world
        self._proven = proven

    async def prepare(self) -> None:
        """Loading has done all that there is to do."""

    async def open(self, task: Task) -> NativeSandbox:
        if not self._world.is_served:
            return NativeSandbox(self._world, self._proven[task.id])
        from statebox.suites.native.served import ServedSandbox

        sandbox = ServedSandbox(self._world, self._proven[task.id])
        await sandbox.wait_for_turn()
        return sandbox

    async def criteria(self, task: Task) -> Criteria:
        return self._proven[task.id].criteria

    async def starting_rows(self, task: Task, table: str, limit: int) -> list[Row]:
        return [row for _, row in self._proven[task.id].file.start.find(table, {}, limit)]

    async def close(self) -> None:
        self._world.seed.close()


def task_files(root: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted((root / "tasks").rglob("*")):
        # Editors and Office keep their locks and backups under such names.
        if any(part.startswith((".", "~$")) for part in path.parts[len(root.parts) :]):
            continue
        if path.name.lower().endswith((".yaml.txt", ".yml.txt")):
            raise InputError(f"{path} would be skipped. Take .txt off its name, or move it out of tasks/.")
        if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
            if path.stem in files:
                raise InputError(f"{files[path.stem]} and {path} are both the task {path.stem}. Rename one.")
            files[path.stem] = path
    return dict(sorted(files.items()))


def load(root: Path, given: Path, select: Sequence[str]) -> NativeSuite:
    files = task_files(root)
    inside = given.is_relative_to(root / "tasks")
    if inside:
        files = {id: path for id, path in files.items() if path.is_relative_to(given)}
    elif given not in (root, world_file(root)):
        raise InputError(f"{given} is inside the suite {root}, but is no task. Give the suite's folder.")
    if not files:
        where = given if inside else root / "tasks"
        raise InputError(f"{where} holds no task. Add a NAME.yaml file, or write one with `statebox record`.")
    chosen = selected(files, select)
    world = load_world(root)
    try:
        proven = _proven({id: files[id] for id in chosen}, world)
    except BaseException as error:
        world.seed.close()
        if isinstance(error, StateLostError):
            raise InputError(f"{world_file(root)}: {error}") from None
        raise
    return NativeSuite(world, proven)


def _proven(files: dict[str, Path], world: World) -> dict[str, ProvenTask]:
    """One change to a world can break many tasks, so the first few are named together."""
    proven, faults = {}, []
    for id, path in files.items():
        try:
            proven[id] = prove(read_task(id, read_yaml(path), world), world)
        except InputError as error:
            faults.append(str(error))
            # A tool that hangs or a server that is down would cost as much again in each task.
            if len(faults) == _MOST_FAULTS or isinstance(error.__context__, TimeoutError | TrialError):
                break
    if faults:
        raise InputError("\n".join(faults))
    return proven
