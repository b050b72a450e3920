"""Stand-ins for the libraries through which an in-memory server would reach other processes."""

import sys
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

from statebox.suites.thinkingbox.worker.search import SearchClient


def provide(name: str, /, **members: Any) -> None:
    """Make `import name` give a package with these members."""
    parent, _, last = name.rpartition(".")
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members, __path__=[])
    if parent:
        if parent not in sys.modules:
            provide(parent)
        setattr(sys.modules[parent], last, module)


class ToolRegistry:
    """As much of FastMCP as it takes to learn a server's tools, which we then call directly."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self.tools: dict[str, Any] = {}
        self.reserved: dict[str, Callable[..., Any]] = {}

    def add_tool(self, tool: Any) -> None:
        self.tools[tool.name] = tool

    def tool(self, name: str = "", **_: Any) -> Callable[[Any], Any]:
        if not str(name).startswith("__reserved__"):
            raise ValueError("@mcp.tool is supported only for reserved tools in a SandboxToolsSystem server")
        return lambda function: self.reserved.setdefault(name, function)


def replace_transports() -> None:
    provide("fastmcp", FastMCP=ToolRegistry)
    provide("fastmcp.server.tasks.config", TaskConfig=SimpleNamespace)
    provide("fastmcp.tools.function_tool", FunctionTool=SimpleNamespace)
    provide("typesense", Client=SearchClient)
    errors = ("ObjectAlreadyExists", "ObjectNotFound", "ServiceUnavailable")
    provide("typesense.exceptions", **{name: type(name, (Exception,), {}) for name in errors})
