"""Reading a world's `tools` when it describes an MCP server."""

import hashlib
import os
import re
import shlex
import shutil
from collections import ChainMap
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from statebox.redaction import SHORTEST_SECRET, is_secret_name, secrets_in
from statebox.tasks.nodes import Node
from statebox.tasks.scalars import json_value
from statebox.tasks.variables import expanded

SERVER_KEYS = ("command", "database_variable", "env", "stateless", "processes", "start_seconds")
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class ServerSettings(Struct, frozen=True, kw_only=True):
    node: Node
    folder: Path
    command: list[str]
    database_variable: str
    env: dict[str, Node]
    stateless: bool
    processes: int
    start_seconds: int
    sources: list[str]
    """What tells this server from another: its settings as written, and the files that its command names."""

    def variables(self, address: str) -> dict[str, str]:
        """The server's own environment variables, for a trial whose database is at `address`."""
        database = {self.database_variable: address}
        known = ChainMap(database, os.environ)
        return database | {name: expanded(node, str(node.value), known) for name, node in self.env.items()}

    def secrets(self, address: str) -> list[str]:
        """What the server is given and may quote when it fails. Short values are more often plain words."""
        written = " ".join(str(node.value) for node in self.env.values())
        taken = {name: os.environ.get(name, "") for name in re.findall(r"\$\{?(\w+)", written)}
        named = [value for name, value in (taken | self.variables(address)).items() if is_secret_name(name)]
        return named + [
            value for value in (*taken.values(), *secrets_in(address)) if len(value) >= SHORTEST_SECRET
        ]


def read_settings(node: Node) -> ServerSettings:
    fields = node.fields("`tools`", SERVER_KEYS, ("command",))
    folder = node.path.parent
    words = _words(fields["command"])
    pairs = fields["env"].pairs("`env`") if "env" in fields else []
    env = {_name(name): value for name, value in pairs}
    written = [f"{name}={value.text(f'the variable {name}')}" for name, value in env.items()]
    stateless = _typed(fields["stateless"], "boolean") if "stateless" in fields else False
    if not isinstance(stateless, bool):
        raise fields["stateless"].error("`stateless` is true or false. Write one of those.")
    # A word may be a whole script, too long for Path.is_file.
    files = [folder / word for word in words if os.path.isfile(folder / word)]  # noqa: PTH113
    settings = ServerSettings(
        node=fields["command"],
        folder=folder,
        command=[_program(fields["command"], words[0], folder), *words[1:]],
        database_variable=_name(fields["database_variable"])
        if "database_variable" in fields
        else "DATABASE_URL",
        env=env,
        stateless=stateless,
        processes=_count(fields, "processes", 32),
        start_seconds=_count(fields, "start_seconds", 30),
        sources=[*words, *written, *(_digest(file) for file in files if file.is_relative_to(folder))],
    )
    settings.variables("any address")  # An unset variable is told now, before anything starts.
    return settings


def _words(node: Node) -> list[str]:
    if isinstance(node.value, list):
        words = [word.text("a word of `command`") for word in node.value]
    else:
        lexer = shlex.shlex(node.text("`command`"), posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.escape = (
            True,
            "",
            "",
        )  # Windows paths hold backslashes.
        try:
            words = list(lexer)
        except ValueError:
            raise node.error(
                "a quote in `command` is not closed. Close it, or write a list of words."
            ) from None
    if not words:
        raise node.error("`command` is empty. Give the program and its arguments, as in: node server.js")
    return words


def _program(node: Node, name: str, folder: Path) -> str:
    found = shutil.which(folder / name if re.search(r"[/\\]", name) else name)
    if found is None:
        raise node.error(
            f"the program {name} was not found. Install it, or give its path from this folder. "
            "No shell runs the command: set variables under `env`."
        )
    return os.path.abspath(found)  # noqa: PTH100 (resolving would lead out of a virtual environment)


def _name(node: Node) -> str:
    name = node.text("the name of a variable")
    if not _VARIABLE_NAME.fullmatch(name):
        raise node.error("this cannot name an environment variable. Use letters, digits and _.")
    return name


def _count(fields: dict[str, Node], key: str, default: int) -> int:
    value = _typed(fields[key], "integer") if key in fields else default
    if not isinstance(value, int) or not 1 <= value <= 1000:
        raise fields[key].error(f"`{key}` is a whole number from 1 to 1000. Write one.")
    return value


def _typed(node: Node, kind: str) -> object:
    return json_value(replace(node, style="plain"), {"type": kind})


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
