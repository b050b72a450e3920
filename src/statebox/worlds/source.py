"""Where tasks come from: one of our worlds, or a user's folder with kinds.py and wordings.yaml."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

from msgspec import Struct

from statebox.errors import InputError, did_you_mean
from statebox.state.text import read_text
from statebox.tasks.modules import load_code, place_of
from statebox.worlds.wordings import Wordings, read_wordings

HOME = Path(__file__).parent
DESK = HOME / "desk"


class Kind(Struct, frozen=True):
    name: str
    function: Callable[..., None]
    sides: tuple[object, ...]
    """The values of its second parameter, if it has one."""
    wordings: Wordings


def builtin_kinds(world: str) -> list[Kind]:
    return read_kinds(HOME / world, read_wordings(DESK / "wordings.yaml"))


def builtin_files(world: str) -> dict[str, str]:
    """A suite's files but for its tasks. What the worlds share is copied in, so that it stands alone."""
    own = HOME / world
    files = {
        "world.yaml": "".join(
            map(read_text, (DESK / "world.yaml", own / "transitions.yaml", own / "gate.yaml"))
        ),
        "schema.sql": read_text(DESK / "schema.sql") + "\n" + read_text(own / "schema.sql"),
        "policy.md": read_text(own / "policy.md") + "\n" + read_text(DESK / "policy.md"),
    }
    for name in ("tools.py", "rules.py"):
        files[name] = read_text(own / name).replace("from ..desk.", "from .desk.")
    for name in ("__init__.py", "rows.py", "limits.py", "tools.py", "rules.py"):
        files[f"desk/{name}"] = read_text(DESK / name)
    return files


def read_kinds(folder: Path, shared: dict[str, Wordings] | None = None) -> list[Kind]:
    for name in ("kinds.py", "wordings.yaml"):
        if not (folder / name).is_file():
            raise InputError(f"{folder} has no {name}. Add one, as docs/worlds.md shows.")
    functions = load_code(folder / "kinds.py", "kind").functions
    wordings = read_wordings(folder / "wordings.yaml") | (shared or {})
    for name in wordings:
        if name not in functions:
            hint = did_you_mean(name, functions)
            raise InputError(f"{folder / 'wordings.yaml'} words {name!r}, which is no kind. {hint}")
    for name, function in functions.items():
        if not any(wordings.get(name, {}).values()):
            raise InputError(f"{place_of(function)}: {name} has no wording. Add one to wordings.yaml.")
    return [Kind(name, function, _sides(function), wordings[name]) for name, function in functions.items()]


def _sides(function: Callable[..., None]) -> tuple[object, ...]:
    if inspect.iscoroutinefunction(function):
        raise InputError(f"{place_of(function)}: a kind is a plain function. Remove `async`.")
    parameters = list(inspect.signature(function).parameters)
    if len(parameters) == 1:
        return ()
    try:
        hint = get_type_hints(function).get(parameters[1]) if len(parameters) == 2 else None
    except NameError as error:
        raise InputError(f"{place_of(function)}: {error}. Import it at the top of the file.") from None
    if get_origin(hint) is not Literal:
        raise InputError(
            f"{place_of(function)}: a kind takes a case and, if it has sides, one more parameter that lists "
            f'them. Write {function.__name__}(case: Case, side: Literal["early", "late"]).'
        )
    return get_args(hint)
