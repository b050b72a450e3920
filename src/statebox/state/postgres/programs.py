"""Finding PostgreSQL's own programs, which packagers often keep off the PATH."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path


def installed(program: str) -> Iterator[Path]:
    """Each copy of a program such as pg_dump, starting with the one on the PATH."""
    for folder in _folders():
        if found := shutil.which(program, path=folder):
            yield Path(found)


def _folders() -> Iterator[str | None]:
    yield None
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True, check=False)
        if answer.returncode == 0:
            yield answer.stdout.strip()
    yield from sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
