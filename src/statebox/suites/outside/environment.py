"""A Python environment for a benchmark's own code, so that its dependencies never constrain ours."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import mkdtemp

from statebox.errors import InputError
from statebox.suites.outside.cache import cache_folder, digest


def environment(name: str, requirements: Iterable[str]) -> Path:
    """The interpreter of an environment that has the requirements. The first use installs them."""
    wanted = sorted(set(requirements))
    home = cache_folder() / "environments" / f"{name}-{digest(sys.version, sys.base_prefix, *wanted)[:16]}"
    try:
        return _finished(home) or _install(home, name, wanted)
    except OSError as error:
        raise InputError(
            f"Cannot set up the environment for {name} in {home}: {error}. "
            "Set STATEBOX_CACHE to a folder that you can write to."
        ) from error


def _finished(home: Path) -> Path | None:
    for mark in home.glob("*/finished"):
        if (python := _interpreter(mark.parent)).exists():
            return python
    return None


def _interpreter(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def _install(home: Path, name: str, requirements: list[str]) -> Path:
    from filelock import FileLock

    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "lock"):
        if python := _finished(home):
            return python
        for abandoned in home.glob("env-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A folder for each attempt, since the pip of an interrupted one may still be writing.
        folder = Path(mkdtemp(prefix="env-", dir=home))
        python = _interpreter(folder)
        print(f"Installing what {name} needs into {home}. This happens once.", file=sys.stderr)
        _step(name, sys.executable, "-m", "venv", *([] if requirements else ["--without-pip"]), str(folder))
        if requirements:
            _step(
                name,
                str(python),
                "-I",
                "-m",
                "pip",
                "install",
                "--no-input",
                "--no-compile",
                "--",
                *requirements,
            )
        (folder / "finished").write_text("\n".join(requirements), encoding="utf-8")
        return python


def _step(name: str, *command: str) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        last_words = "\n".join((done.stderr.strip() or done.stdout.strip()).splitlines()[-8:])
        raise InputError(
            f"Cannot install what {name} needs:\n{last_words}\n"
            "Check that this Python has `venv` and that pip can reach its index, then run the command again."
        )
