"""The checkout's tool servers: how each is started, and the environment that they run in."""

import os
import re
import tomllib
from collections.abc import Collection
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from statebox.errors import InputError, did_you_mean
from statebox.state.text import read_text
from statebox.suites.outside.cache import digest
from statebox.suites.outside.checkout import content_hash
from statebox.suites.outside.environment import environment
from statebox.suites.thinkingbox.files import parsed, shaped

_PYTHON = "{python}"
_STOOD_IN_FOR = ("fastmcp", "typesense")
# Servers get these from ThinkingBox's own environment. They use parts of FastMCP that version 4 removed.
_WITH_MCP = ("fastmcp>=3,<4", "pydantic[email]")


class _Declared(Struct):
    type: Literal["mcp-process", "mcp-remote"] | None = None
    command: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    endpoint: str = ""
    headers: dict[str, str] = {}
    timeout: float = 60.0
    transport: Literal["stdio", "sse", "streamable-http"] | None = None
    credential: Any = None


class _Config(Struct):
    use_internal_servers: bool = True
    servers: dict[str, Any] = {}


class Servers:
    """The servers of these names."""

    def __init__(self, checkout: Path, names: Collection[str]) -> None:
        self.checkout = checkout
        chosen = os.environ.get("TB_MCP_START_SERVERS_FILE")
        self._file = Path(chosen).expanduser().resolve() if chosen else checkout / "servers" / "servers.yaml"
        folders = {checkout, self._file.parent, *self._file.parent.glob("*/")}
        self._projects = sorted(folder for folder in folders if (folder / "pyproject.toml").is_file())
        roots = [
            *self._projects,
            *(project / "src" for project in self._projects),
            self._file.parent,
            checkout,
        ]
        self._roots = [root for root in dict.fromkeys(roots) if root.is_dir()]
        declared = self._declared(names, must_exist=bool(chosen))
        sources = {name: self._source(server) for name, server in declared.items()}
        self.in_memory = {
            name for name, source in sources.items() if self._fits_in_memory(declared[name], source)
        }
        homes = {name: self._home(source) for name, source in sources.items()}
        self.python = self._python(declared, homes)
        self.settings = {name: self._settings(name, server) for name, server in declared.items()}
        code = cache(self._code_hash)
        self.hashes = {
            name: digest(repr(declared[name]), code(source.parent)) if source else None
            for name, source in sources.items()
        }
        """Of each server's code and settings, or None where its code is not at hand."""

    @property
    def variables(self) -> dict[str, str]:
        data = Path(os.environ.get("THINKINGBOX_DATA") or self.checkout).resolve()
        return {
            "PYTHONPATH": os.pathsep.join(map(str, self._roots)),
            "THINKINGBOX_DATA": str(data),
            "TZ": "UTC",
        }

    def _declared(self, names: Collection[str], must_exist: bool) -> dict[str, _Declared]:
        # Read past the cache, since it may hold tokens.
        text = read_text(self._file) if must_exist or self._file.exists() else ""
        config = shaped(parsed(text, self._file) or {}, _Config, self._file)
        internal = (
            (self.checkout / "thinkingbox" / "tools").glob("mcp_*.py") if config.use_internal_servers else ()
        )
        known = {**{file.stem[4:]: {"command": [_PYTHON, str(file)]} for file in internal}, **config.servers}
        declared = {}
        for name in names:
            if name not in known:
                raise InputError(
                    f"A task needs the server {name!r}, which {self._file} does not declare. "
                    f"{did_you_mean(name, known)} TB_MCP_START_SERVERS_FILE names another file."
                )
            place = f"{self._file}, server {name}"
            declared[name] = server = shaped(known[name], _Declared, place)
            if bool(server.command) == bool(server.endpoint):
                raise InputError(f"{place}: give either a command or an endpoint.")
            if server.credential:
                raise InputError(f"{place}: `credential` is not supported. Put a token under `headers`.")
        return declared

    def _source(self, server: _Declared) -> Path | None:
        """The file that a Python server starts from."""
        match server.command:
            case [_, "-m", module, *_]:
                stems = [root / module.replace(".", "/") for root in self._roots]
                files = [file for stem in stems for file in (stem.with_suffix(".py"), stem / "__main__.py")]
            case [_, script, *_] if script.endswith(".py"):
                files = [self.checkout / (server.cwd or "") / script]
            case _:
                files = []
        return next((file.resolve() for file in files if file.is_file()), None)

    def _fits_in_memory(self, server: _Declared, source: Path | None) -> bool:
        is_module = server.command[:2] == [_PYTHON, "-m"]
        return bool(
            source and is_module and re.search(r"sandbox_system *= *SandboxToolsSystem\(", read_text(source))
        )

    def _home(self, source: Path | None) -> Path | None:
        """The project that a server belongs to."""
        return (
            next((folder for folder in source.parents if folder in self._projects), None) if source else None
        )

    def _code_hash(self, folder: Path) -> str:
        """Of the whole package. Outside one, only Python files count, since runs may be stored there too."""
        packages = list(takewhile(lambda path: (path / "__init__.py").is_file(), (folder, *folder.parents)))
        return (
            content_hash(self.checkout, packages[-1])
            if packages
            else content_hash(self.checkout, folder, suffix=".py")
        )

    def _python(self, declared: dict[str, _Declared], homes: dict[str, Path | None]) -> Path:
        if chosen := os.environ.get("STATEBOX_THINKINGBOX_PYTHON"):
            return Path(chosen).expanduser().absolute()
        needed = {"time-machine"} if self.in_memory else set()
        for name, home in homes.items():
            if home:
                listed = self._dependencies(home / "pyproject.toml")
            else:
                listed = ["fastmcp"] if _PYTHON in declared[name].command or declared[name].endpoint else []
            for requirement in listed:
                package = re.split(r"[^\w.-]", requirement.lower())[0]
                if name not in self.in_memory or package not in _STOOD_IN_FOR:
                    needed |= {requirement, *(_WITH_MCP if package in ("fastmcp", "mcp") else ())}
        return environment("thinkingbox", needed)

    def _dependencies(self, file: Path) -> list[str]:
        try:
            project = tomllib.loads(read_text(file)).get("project", {})
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{file} is not valid TOML: {error}") from None
        return shaped(project.get("dependencies", []), list[str], file)

    def _settings(self, name: str, server: _Declared) -> dict[str, Any]:
        if name in self.in_memory:
            return {"module": server.command[2]}
        if server.endpoint:
            return {key: getattr(server, key) for key in ("endpoint", "headers", "timeout", "transport")}
        try:
            command = [part.format(python=self.python, env=os.environ) for part in server.command]
        except (LookupError, ValueError, AttributeError) as error:
            raise InputError(f"{self._file}, server {name}: cannot fill in {error} in its command.") from None
        return {"command": command, "env": server.env, "cwd": server.cwd}
