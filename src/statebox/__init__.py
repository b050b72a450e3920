"""Run an agent many times on business tasks and grade what changed in the database."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from statebox.errors import InputError as InputError
    from statebox.errors import StateboxError as StateboxError
    from statebox.errors import ToolError as ToolError
    from statebox.models.settings import Model as Model
    from statebox.state.change import Change as Change
    from statebox.state.database import Database as Database

# Names load on first use, so that each command pays only for what it needs.
_HOMES = {
    "Case": "worlds.case",
    "Change": "state.change",
    "Database": "state.database",
    "InputError": "errors",
    "Model": "models.settings",
    "Price": "models.settings",
    "StateboxError": "errors",
    "ToolError": "errors",
    "check": "checking.check",
    "compare": "reporting.compare",
    "demo": "authoring.demo",
    "export": "runs.export",
    "generate": "generating.generate",
    "import_run": "runs.importing",
    "init": "authoring.init",
    "kind": "worlds.case",
    "record": "authoring.record",
    "regrade": "runs.regrade",
    "replay": "runs.replay",
    "report": "reporting.report",
    "rule": "tasks.rules",
    "run": "runs.run",
    "show": "reporting.show",
    "select": "training.select",
    "warm_up": "training.warm_up",
    "train": "training.train",
    "merge": "training.merge",
    "prove": "training.prove",
    "export_training": "training.export_training",
    "run_local": "training.run_local",
    "Environment": "training.environment",
    "serve": "serving.serve",
    "tool": "tasks.tools",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'statebox' has no attribute {name!r}")
    return getattr(import_module(f"statebox.{_HOMES[name]}"), name)
