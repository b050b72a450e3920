"""What a checkout holds: its domains as plain data, read once by a worker and then kept in the cache."""

import json
import os
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from statebox.episode.blocking import wait_for
from statebox.errors import InputError, TrialError
from statebox.suites.outside.cache import cached, digest
from statebox.suites.outside.checkout import content_hash
from statebox.suites.outside.environment import environment
from statebox.suites.outside.workers import Workers
from statebox.tasks.task import ToolSpec

# All that a domain imports. The rest of tau2's dependencies serve its own runner.
_REQUIREMENTS = (
    "addict>=2.4,<3",
    "deepdiff>=8.4.2",
    "docstring-parser>=0.16",
    "loguru>=0.7.3",
    "pydantic>=2.10,<3",
    "python-dotenv>=1.2",
    "pyyaml>=6.0.2",
    "toml>=0.10.2",
)
_SHARED_CODE = (
    *("config.py", "data_model", "environment", "utils"),
    *("agent/llm_agent.py", "orchestrator/orchestrator.py"),
    *("user/user_simulator.py", "user/user_simulator_base.py"),
)
_VARIANTS = {"telecom-workflow": ("telecom", {"policy_type": "workflow"})}


class Entry(Struct, frozen=True):
    """One task. `start` and `criteria` are tau2's initial state and evaluation criteria, as JSON."""

    id: str
    scenario: str
    wants: str
    knows: str
    user_tools: list[str] | None
    start: str
    criteria: str


class Domain(Struct, frozen=True):
    name: str
    world_hash: str
    """Covers the code, policy, prompts and database, but not the tasks."""
    content_hash: str
    system: str
    greeting: str
    user_prompt: tuple[str, str]
    """The text before a task's scenario, and after it."""
    user_prompt_with_tools: tuple[str, str]
    leave_markers: tuple[str, ...]
    tools: tuple[ToolSpec, ...]
    user_tools: tuple[ToolSpec, ...]
    max_steps: int
    max_errors: int
    user_model: str
    judge_model: str
    splits: dict[str, list[str]]
    tasks: list[Entry]


class MissingDataError(InputError):
    pass


class Checkout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.code = root / "src" / "tau2"
        self.data = Path(os.environ.get("TAU2_DATA_DIR") or root / "data").resolve()
        folders = sorted(path.parent.name for path in self.code.glob("domains/*/environment.py"))
        self.sources: dict[str, tuple[str, dict[str, Any]]] = {name: (name, {}) for name in folders}
        """Each domain's folder, and the arguments of its `get_environment`."""
        self.sources |= {name: source for name, source in _VARIANTS.items() if source[0] in folders}

    @cached_property
    def workers(self) -> Workers:
        variables = {
            "TAU2_DATA_DIR": str(self.data),
            "PYTHON_DOTENV_DISABLED": "1",  # The checkout's .env holds keys, which no tool needs.
            "LOGURU_AUTOINIT": "False",
        }
        host = "statebox.suites.tau2.worker.host:Host"
        python = environment("tau2-bench", _REQUIREMENTS)
        return Workers(python, host, str(self.code), self.sources, variables=variables)

    def domain(self, name: str, task_file: Path | None = None) -> Domain:
        """With `task_file`, its tasks stand in place of the domain's own."""
        folder = self.sources[name][0]
        data = self.data / "tau2" / "domains" / folder
        # Recordings of past runs and settings for voice lie beside the files that a domain reads.
        files = [f for f in data.glob("*") if f.name != "task_issues" and not f.stem.endswith("_voice")]
        lists = [f for f in files if f.name.startswith(("tasks", "split_")) or f == task_file]
        world_hash = digest(
            name,
            content_hash(self.code, self.code / "domains" / folder, *(self.code / p for p in _SHARED_CODE)),
            content_hash(self.data, self.data / "tau2" / "user_simulator", *set(files).difference(lists)),
        )
        whole = digest(world_hash, content_hash(data, *([task_file] if task_file else lists)))
        here = Path(__file__).parent
        key = digest(whole, str(self.root), str(self.data), content_hash(here, here / "worker"))
        try:
            described = cached("tau2", key, lambda: wait_for(self._describe(name, task_file)))
        except TrialError as error:
            cause = _unreadable([task_file, *files] if task_file else files) or str(error)
            raise InputError(f"Cannot load tau2-bench's {name} domain. {cause}") from None
        if isinstance(described, str):
            raise MissingDataError(f"tau2-bench's {name} domain needs {described}, which is missing.")
        return msgspec.convert(
            {"name": name, "world_hash": world_hash, "content_hash": whole, **described}, Domain
        )

    async def _describe(self, name: str, task_file: Path | None) -> Any:
        try:
            return await self.workers.ask("describe", name, str(task_file) if task_file else None)
        finally:
            await self.workers.close()


def _unreadable(files: list[Path]) -> str | None:
    """tau2's own errors do not say which file was cut off or mistyped."""
    for file in files:
        if file.suffix in (".json", ".toml"):
            try:
                (json.loads if file.suffix == ".json" else tomllib.loads)(file.read_text(encoding="utf-8"))
            except (OSError, ValueError) as error:
                return f"{file} cannot be read: {error}. Mend it, or restore it from the repository."
    return None
