"""The parts of a checkout's `tau2` package that a domain needs, without its runner and model clients."""

import ast
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from statebox.errors import InputError


class Package:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # The real `__init__` imports litellm and pandas, which take seconds and which no domain uses.
        sys.modules["tau2"] = bare = ModuleType("tau2")
        bare.__path__ = [str(folder)]

    def module(self, name: str) -> Any:
        return import_module(f"tau2.{name}")

    def constants(self, file: str, *names: str, **known: Any) -> list[Any]:
        """Values that a module assigns at its top level, read without running its imports."""
        path = self._folder / file
        for node in ast.parse(path.read_bytes(), path).body:
            if isinstance(node, ast.Assign) and (name := ast.unparse(node.targets[0])) in names:
                known[name] = eval(compile(ast.Expression(node.value), path, "eval"), dict(known))
        if absent := [name for name in names if name not in known]:
            raise InputError(
                f"{path} does not define {absent[0]}, so this version of tau2-bench is not supported. "
                "Version 1.0 is."
            )
        return [known[name] for name in names]
