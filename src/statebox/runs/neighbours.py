"""The files of its own project that a module imports, at any depth and also inside functions."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def neighbours_of(start: Path, package_name: str | None = None) -> list[Path]:
    package = package_name.split(".") if package_name else []
    root = start.parents[min(len(package), len(start.parents) - 1)]
    # What lies beside an installed package is other people's.
    home = root / (package or [start.name])[0] if root.name.endswith("-packages") else root
    found, waiting = {start}, [start]
    while waiting:
        for file in _imported_by(waiting.pop(), root):
            if file not in found and file.is_relative_to(home) and file.is_file():
                found.add(file)
                waiting.append(file)
    return sorted(found - {start})


def _imported_by(file: Path, root: Path) -> Iterator[Path]:
    """Each file that an import could mean, whether it exists or not."""
    with suppress(SyntaxError, ValueError, IndexError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from _files(root, alias.name)
            elif isinstance(node, ast.ImportFrom):
                folder = file.parents[node.level - 1] if node.level else root
                for alias in node.names:
                    yield from _files(folder, f"{node.module or ''}.{alias.name}".strip("."))


def _files(folder: Path, dotted: str) -> Iterator[Path]:
    for part in dotted.split("."):
        yield folder / f"{part}.py"
        yield (folder := folder / part) / "__init__.py"
