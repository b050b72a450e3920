"""Finding the user's own agent: a function by its name or as it is, or a command."""

import hashlib
import inspect
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import ModuleType

from msgspec import Struct

from statebox.episode.turn import AgentFunction
from statebox.errors import InputError, did_you_mean
from statebox.extras import require_extra
from statebox.runs.info import Player
from statebox.runs.neighbours import neighbours_of
from statebox.state.text import read_text
from statebox.tasks.modules import describe_failure

_SCRIPT_BYTES = 4 * 2**20


class AgentSource(Struct, frozen=True):
    player: Player
    """Its `code` parameter is a hash, so that a run does not go on with an edited agent."""
    place: str = ""
    """A module's name, or a file's whole path."""
    name: str = ""
    command: tuple[str, ...] = ()
    function: AgentFunction | None = None
    """Only where it was given as it is. No other process can have it then."""

    def load(self) -> AgentFunction:
        if self.command:
            from statebox.episode.command_agent import ask_command

            return partial(ask_command, self.command)
        return self.function or _function(self.place, self.name)


def names_a_function(agent: str) -> bool:
    return ":" in agent or agent.endswith(".py")


def named_agent(agent: str) -> AgentSource:
    place, _, name = (agent, "", "agent") if agent.endswith(".py") else agent.rpartition(":")
    shown = place
    if place.endswith(".py"):
        place = str(Path(place).expanduser().resolve())
        shown = Path(place).name
    _function(place, name)
    return AgentSource(_player(f"{shown}:{name}", _code_of(_module(place))), place, name)


def given_agent(function: AgentFunction) -> AgentSource:
    named = function.func if isinstance(function, partial) else function
    name = getattr(named, "__qualname__", type(named).__qualname__)
    _require_callable(function, name)
    return AgentSource(_player(name, _code_of(named)), function=function)


def command_agent(command: str | Sequence[str]) -> AgentSource:
    try:
        words = shlex.split(command, posix=os.name != "nt") if isinstance(command, str) else list(command)
    except ValueError as error:
        raise InputError(f"--agent-command cannot be read: {error}.") from None
    words = [str(word).strip('"') if os.name == "nt" else str(word) for word in words]
    if not (words and (program := shutil.which(words[0]))):
        raise InputError(f"--agent-command: there is no program {(words or [''])[0]!r}. No shell is used.")
    require_extra("mcp", "--agent-command")
    files = [Path(word) for word in words if os.path.isfile(word)]  # noqa: PTH113 (it takes any word)
    scripts = [file.read_bytes() for file in files if file.stat().st_size < _SCRIPT_BYTES]
    # Its other words may hold a key, so they go into the hash alone.
    name = " ".join(dict.fromkeys(file.name for file in (Path(words[0]), *files)))
    code = b"\0".join([*map(os.fsencode, words), *scripts])
    return AgentSource(_player(name, code), command=(program if os.name == "nt" else words[0], *words[1:]))


def _player(name: str, code: bytes) -> Player:
    return Player(name, params={"code": hashlib.sha256(code).hexdigest()[:12]} if code else {})


def _code_of(thing: object) -> bytes:
    """Its own source, and that of the files that its module imports from the same project."""
    code = []
    with suppress(OSError, TypeError):
        if isinstance(thing, ModuleType):
            code.append(Path(inspect.getfile(thing)).read_bytes())
        else:
            code.append(inspect.getsource(thing if inspect.isroutine(thing) else type(thing)).encode())
        if (module := inspect.getmodule(thing)) and (file := getattr(module, "__file__", None)):
            code += [each.read_bytes() for each in neighbours_of(Path(file), module.__package__)]
    return b"\0".join(code)


def _function(place: str, name: str) -> AgentFunction:
    module = _module(place)
    try:
        function: AgentFunction = attrgetter(name)(module)
    except AttributeError:
        known = [n for n, value in vars(module).items() if inspect.isfunction(value)]
        raise InputError(f"{place} has no {name!r}. {did_you_mean(name, known)}") from None
    _require_callable(function, f"{place}:{name}")
    return function


def _require_callable(function: AgentFunction, name: str) -> None:
    try:
        with suppress(ValueError):  # Some callables do not tell their signature.
            inspect.signature(function).bind(None)
    except TypeError:
        raise InputError(
            f"The agent {name} must be a function of one argument, the turn, that returns its reply. "
            "examples/agents shows how to wrap a framework's agent in one."
        ) from None


def _module(place: str) -> ModuleType:
    is_file = place.endswith(".py")
    source = read_text(Path(place)) if is_file else ""
    if (folder := str(Path(place).parent if is_file else Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)  # As `python file.py` and `python -m module` do.
    try:
        return _run_file(place, source) if is_file else import_module(place)
    except (Exception, SystemExit) as error:
        where = Path(place) if is_file else Path(folder, *place.split("."))
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise InputError(
                f"There is no module {place!r} here or among the installed ones. "
                "Write --agent module:name or --agent path/to/file.py:name."
            ) from None
        raise InputError(f"The agent cannot be imported: {describe_failure(error, where)}") from None


def _run_file(path: str, source: str) -> ModuleType:
    name = f"statebox_agent_{hashlib.sha256(f'{path}{source}'.encode()).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = path
        try:
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
