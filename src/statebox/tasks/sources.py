"""Where a world's database and tools come from: files, a Postgres server or an MCP server."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from statebox.errors import InputError, did_you_mean
from statebox.extras import require_extra
from statebox.state.backend import Snapshot
from statebox.state.sqlite.seed import load_seed
from statebox.tasks.modules import load_code
from statebox.tasks.nodes import Node
from statebox.tasks.servers.settings import read_settings
from statebox.tasks.toolbox import AnyTool, Tool
from statebox.tasks.variables import expanded

_URL_LIKE = re.compile(r"://|password=|^[^/\\]{2,}:.*@", re.IGNORECASE)


def named_file(node: Node, key: str, name: str | None = None) -> Path:
    name = name or node.text(f"`{key}`")
    if "://" in name:
        raise node.error(f"`{key}` must name a file, not a URL. Give its path from this folder.")
    if "\n" in name or len(name) > 250:
        raise node.error(f"`{key}` must name a file. Move this text into one beside the world.")
    path = node.path.parent / Path(name.replace("\\", "/")).expanduser()
    if not path.is_file():
        near = [file.name for file in path.parent.glob("*") if file.is_file()]
        raise node.error(f"`{key}` names {name}, and there is no such file. {did_you_mean(path.name, near)}")
    return path


def is_url(database: str) -> bool:
    """A connection string of another kind counts too, since it may hold a password and must not be shown."""
    return _URL_LIKE.search(database) is not None


def load_url(url: str, now: datetime, ignore: Sequence[str] = ()) -> tuple[Snapshot, str, dict[str, str]]:
    require_extra("postgres", "a Postgres database")
    from statebox.state.postgres.snapshot import load_postgres

    seed, digest = load_postgres(url, now, ignore)
    return seed, digest, seed.parts


def load_database(node: Node, now: datetime, ignore: Sequence[str]) -> tuple[Snapshot, str, dict[str, str]]:
    """The seed, which the caller must close, a hash of its content, and one of each part that counts."""
    name = expanded(node, node.text("`database`"))
    if not is_url(name):
        seed, digest = load_seed(named_file(node, "database", name), now)
        return seed, digest, {"the database": digest}
    try:
        return load_url(name, now, ignore)
    except InputError as error:
        raise node.error(str(error)) from None


def load_tools(node: Node, seed: Snapshot, now: datetime) -> tuple[Snapshot, dict[str, AnyTool], list[str]]:
    """The seed as these tools use it, the tools, and the texts that make them what they are."""
    if not isinstance(node.value, dict):
        if isinstance(node.value, list) or is_url(node.value) or node.value.endswith((".js", ".mjs", ".ts")):
            raise node.error("`tools` names a Python file. Start an MCP server as {command: node server.js}.")
        code = load_code(named_file(node, "tools"), "tool")
        return seed, {name: Tool(function) for name, function in code.functions.items()}, code.sources
    settings = read_settings(node)
    try:
        require_extra("mcp", "an MCP server")
    except InputError as error:
        raise node.error(str(error)) from None
    from statebox.tasks.servers.tools import serve

    served, tools = serve(settings, seed, now)
    sources = [*settings.sources, *(repr(tool.spec) for tool in tools)]
    return served, {tool.spec.name: tool for tool in tools}, sources
