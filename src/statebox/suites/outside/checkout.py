"""Which version of a benchmark a folder holds."""

import os
import subprocess
from pathlib import Path

from statebox.suites.outside.cache import digest

_BUILT = ("__pycache__", "build", "node_modules", "venv")


def commit_of(root: Path) -> str | None:
    """The commit that is checked out, or None for a copy that is no repository of its own."""
    if not (root / ".git").exists():
        return None
    try:
        done = subprocess.run(["git", "rev-parse", "HEAD"], cwd=root, capture_output=True, text=True)
    except OSError:
        return None
    return None if done.returncode else done.stdout.strip()


def content_hash(root: Path, *paths: Path, suffix: str = "") -> str:
    """A hash of these files and folders that is the same wherever, and on whichever system, `root` lies.

    Hidden files, build products and paths that do not exist are left out, as are files without `suffix`.
    """
    parts: list[str | bytes] = []
    for name, file in sorted({_name(file, root): file for path in paths for file in _files(path)}.items()):
        if name.endswith(suffix):
            parts += (name, file.read_bytes().replace(b"\r\n", b"\n"))
    return digest(*parts)


def _name(file: Path, root: Path) -> str:
    return os.path.relpath(file, root).replace(os.sep, "/")


def _files(path: Path) -> list[Path]:
    found = [path]
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [
            name
            for name in subfolders
            if name not in _BUILT and not name.startswith(".") and not name.endswith(".egg-info")
        ]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return [file for file in found if file.is_file()]
