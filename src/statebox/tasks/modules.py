"""Loading a world's Python files, and the neighbours that they import."""

import ast
import importlib
import inspect
import itertools
import sys
import threading
import traceback
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from msgspec import Struct

from statebox.errors import InputError
from statebox.state.text import read_text

_numbers = itertools.count()
_loading = threading.RLock()
_neighbours: dict[str, Path] = {}
"""The modules that the last file to be loaded imported from its own folder."""


class Code(Struct, frozen=True):
    functions: dict[str, Callable[..., Any]]
    sources: list[str]
    """The file and the neighbours that it imported, without their comments and layout."""


def place_of(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else repr(function)


def describe_failure(error: BaseException, path: Path) -> str:
    """The exception, at the last line that it passed through in or beside the user's file."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    places = [
        f"{frame.filename}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent == path.parent
    ]
    return f"{places[-1] if places else path}: {type(error).__name__}: {error}"


def load_code(path: Path, role: str) -> Code:
    """Run the file and collect its functions that are marked `@tool` or `@rule`, as `role` says."""
    source = read_text(path)
    name = f"statebox_world_{next(_numbers)}"
    # As a package, it can also import its neighbours with a leading dot.
    spec = spec_from_file_location(
        name, path, loader=SourceFileLoader(name, str(path)), submodule_search_locations=[str(path.parent)]
    )
    assert spec
    module = module_from_spec(spec)
    # Standard output is kept for results, which are often JSON.
    vars(module)["print"] = _print_to_stderr
    with _loading:
        neighbours = _execute(module, source, path)
    functions: dict[str, Callable[..., Any]] = {}
    for value in list(vars(module).values()):
        marked = callable(value) and inspect.getattr_static(value, "statebox_role", None) == role
        if marked and functions.setdefault(value.__name__, value) is not value:
            raise InputError(f"{place_of(value)}: two {role}s are called {value.__name__}. Rename one.")
    if not functions:
        raise InputError(f"{path}:1: this file has no {role}. Put @{role} (from statebox) above each one.")
    _refuse_redefinitions(path, source, functions)
    texts: list[str | bytes] = [source, *(file.read_bytes() for file in sorted(neighbours))]
    return Code(functions, [ast.unparse(ast.parse(text)) for text in texts])


def _print_to_stderr(*values: Any, **options: Any) -> None:
    print(*values, **{"file": sys.stderr, **options})


def _execute(module: ModuleType, source: str, path: Path) -> list[Path]:
    folder = path.parent
    # Two worlds may each have a helpers.py, and one world's may have been edited since it was last loaded.
    while _neighbours:
        sys.modules.pop(_neighbours.popitem()[0], None)
    importlib.invalidate_caches()
    before = set(sys.modules)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(folder))
    wrote_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{describe_failure(error, path)}. Mend the file so that Python can import it."
        ) from None
    finally:
        sys.dont_write_bytecode = wrote_no_bytecode
        sys.path.remove(str(folder))
        _neighbours.update(_imported_from(folder, set(sys.modules) - before))
    # A tool may import a neighbour only when it runs.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return list(_neighbours.values())


def _imported_from(folder: Path, names: set[str]) -> dict[str, Path]:
    found = {}
    for name in names:
        file = getattr(sys.modules.get(name), "__file__", None)
        parts = name.split(".")[name.startswith("statebox_world_") :]
        home = folder.joinpath(*parts)
        if parts and file in (f"{home}.py", str(home / "__init__.py")):
            found[name] = Path(file)
    return found


def _refuse_redefinitions(path: Path, source: str, functions: dict[str, Any]) -> None:
    seen: set[str] = set()
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name in functions:
            if node.name in seen:
                raise InputError(f"{path}:{node.lineno}: {node.name} is defined twice. Rename one.")
            seen.add(node.name)
