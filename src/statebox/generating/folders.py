"""The folder that a suite is generated from, and the one that it is written to."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from statebox.arguments import StrPath
from statebox.errors import InputError
from statebox.tasks.world import world_file
from statebox.worlds import WORLDS

_NOT_THE_WORLD = ("tasks", "kinds.py", "wordings.yaml")


def own_folder(world: StrPath) -> Path | None:
    """The user's world, or None where `world` names one of ours."""
    folder = Path(world).expanduser().resolve()
    if str(world) in WORLDS and not (folder / "kinds.py").is_file():
        return None
    if not world_file(folder).is_file():
        raise InputError(
            f"There is no world called {str(world)!r}. Give one of {', '.join(WORLDS)}, "
            "or a folder with world.yaml, kinds.py and wordings.yaml."
        )
    return folder


def copy_world(source: Path, target: Path) -> None:
    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if _is_left_out(Path(folder, name), source)]

    shutil.copytree(source, target, ignore=left_out, copy_function=shutil.copyfile, dirs_exist_ok=True)


def _is_left_out(path: Path, source: Path) -> bool:
    if path.name.startswith(".") or path.name == "__pycache__":
        return True
    if path.parent == source and path.name in _NOT_THE_WORLD:
        return True
    # Suites generated earlier, and virtual environments.
    return path.is_dir() and (world_file(path).exists() or (path / "pyvenv.cfg").exists())


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A folder whose content becomes that of `out` if all goes well, so that no half of a suite is left."""
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"{out} is not an empty folder. Choose another, or empty it.")
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".statebox-", dir=out if out.exists() else out.parent) as stage:
            yield Path(stage)
            out.mkdir(exist_ok=True)
            for path in list(Path(stage).iterdir()):
                path.rename(out / path.name)
    except OSError as error:
        raise InputError(f"The suite cannot be written to {out}: {error}") from None
