"""Run an agent many times on business tasks and grade what changed in the database."""

from importlib import import_module

TYPE_CHECKING = False  # Type checkers take it as true, and `typing` is slow to import.
if TYPE_CHECKING:
    from statebox.authoring.demo import demo as demo
    from statebox.authoring.init import init as init
    from statebox.authoring.record import record as record
    from statebox.checking.check import check as check
    from statebox.episode.episode import Limits as Limits
    from statebox.episode.turn import Turn as Turn
    from statebox.errors import InputError as InputError
    from statebox.errors import StateboxError as StateboxError
    from statebox.errors import ToolError as ToolError
    from statebox.errors import TrialError as TrialError
    from statebox.gating.gate import Gate as Gate
    from statebox.generating.generate import generate as generate
    from statebox.models.settings import Model as Model
    from statebox.models.settings import Price as Price
    from statebox.refining.refine import refine as refine
    from statebox.refining.refiner import Refiner as Refiner
    from statebox.reporting.compare import compare as compare
    from statebox.reporting.report import report as report
    from statebox.reporting.show import show as show
    from statebox.runs.export import export as export
    from statebox.runs.importing import import_run as import_run
    from statebox.runs.regrade import regrade as regrade
    from statebox.runs.replay import replay as replay
    from statebox.runs.run import run as run
    from statebox.serving.serve import serve as serve
    from statebox.state.change import Change as Change
    from statebox.state.database import Database as Database
    from statebox.tasks.effects import effect as effect
    from statebox.tasks.rules import rule as rule
    from statebox.tasks.tools import tool as tool
    from statebox.training.environment import Environment as Environment
    from statebox.training.export_training import export_training as export_training
    from statebox.training.merge import merge as merge
    from statebox.training.prove import prove as prove
    from statebox.training.run_local import run_local as run_local
    from statebox.training.select import select as select
    from statebox.training.train import train as train
    from statebox.training.warm_up import warm_up as warm_up
    from statebox.worlds.case import Case as Case
    from statebox.worlds.case import kind as kind

# Names load on first use, so that each command pays only for what it needs.
_HOMES = {
    "Case": "worlds.case",
    "Change": "state.change",
    "Database": "state.database",
    "Environment": "training.environment",
    "Gate": "gating.gate",
    "InputError": "errors",
    "Limits": "episode.episode",
    "Model": "models.settings",
    "Price": "models.settings",
    "Refiner": "refining.refiner",
    "StateboxError": "errors",
    "ToolError": "errors",
    "TrialError": "errors",
    "Turn": "episode.turn",
    "check": "checking.check",
    "compare": "reporting.compare",
    "demo": "authoring.demo",
    "effect": "tasks.effects",
    "export": "runs.export",
    "export_training": "training.export_training",
    "generate": "generating.generate",
    "import_run": "runs.importing",
    "init": "authoring.init",
    "kind": "worlds.case",
    "merge": "training.merge",
    "prove": "training.prove",
    "record": "authoring.record",
    "refine": "refining.refine",
    "regrade": "runs.regrade",
    "replay": "runs.replay",
    "report": "reporting.report",
    "rule": "tasks.rules",
    "run": "runs.run",
    "run_local": "training.run_local",
    "select": "training.select",
    "serve": "serving.serve",
    "show": "reporting.show",
    "tool": "tasks.tools",
    "train": "training.train",
    "warm_up": "training.warm_up",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:  # A type checker that saw it would accept any misspelt name.

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'statebox' has no attribute {name!r}")
        return getattr(import_module(f"statebox.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
