"""Tell what kind of suite a path holds, and load it."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from statebox.arguments import StrPath
from statebox.episode.suite import Suite
from statebox.errors import InputError
from statebox.worlds import WORLDS

# Each kind of suite, by a path that only its root folder holds.
_LANDMARKS = {
    "world.yaml": "native",
    "world.yml": "native",
    "dataset/test_case": "thinkingbox.suite",
    "test_case": "thinkingbox.suite",
    "src/tau2/domains": "tau2.suite",
}


def load_suite(path: StrPath, select: Sequence[str] = ()) -> Suite:
    """Load the suite at or above `path`. A path inside a suite, and `select`, narrow its tasks."""
    given = Path(path).expanduser().resolve()
    if str(path) in WORLDS and not any((given / landmark).exists() for landmark in _LANDMARKS):
        builtin: Suite = import_module("statebox.suites.builtin").load(str(path), select)
        return builtin
    if not given.exists():
        raise InputError(
            f"{path} does not exist. Give a suite's folder (`statebox init` makes one), "
            f"or a built-in world: {', '.join(WORLDS)}."
        )
    for root in (given, *given.parents):
        for landmark, kind in _LANDMARKS.items():
            if (root / landmark).exists():
                suite: Suite = import_module(f"statebox.suites.{kind}").load(root, given, select)
                return suite
    for misnamed in given.glob("[Ww]orld.[Yy]*"):
        raise InputError(f"{path} has no world.yaml. Give {misnamed.name} exactly that name.")
    raise InputError(
        f"{path} is not a suite: it has no world.yaml, and is no checkout of thinkingbox-data or tau2-bench."
    )
