"""Any other MCP server. A trial has a process or a session of its own, as it has in ThinkingBox."""

import json
from contextlib import suppress
from typing import Any

from statebox.errors import TrialError
from statebox.suites.outside.tables import Row
from statebox.suites.thinkingbox.worker.connections import ProcessConnection, RefusedError, RemoteConnection
from statebox.suites.thinkingbox.worker.effects import Tables, as_tables, differences
from statebox.suites.thinkingbox.worker.results import (
    EFFECTS,
    INIT,
    TEARDOWN,
    Answer,
    init_result,
    json_object,
    listed,
    status_of,
)


class McpState:
    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        self._name, self._session_id = name, ""
        self._connection = (ProcessConnection if "command" in settings else RemoteConnection)(name, settings)
        self.init_result: dict[str, Any] = {}
        self._report = "{}"
        self._tables: Tables = {}
        self.tools: dict[str, tuple[str, dict[str, Any]]] = {}
        params: dict[str, Any] | None = {}
        while params is not None:
            page = self._connection.request("tools/list", params)
            self.tools |= {t["name"]: listed(t.get("description"), t["inputSchema"]) for t in page["tools"]}
            params = {"cursor": page["nextCursor"]} if page.get("nextCursor") else None

    def begin(self, config: dict[str, Any], session_id: str) -> None:
        self._session_id = session_id
        self.init_result = init_result(self._name, self._reserved(INIT, config=config))
        self._changes()

    def has(self, tool: str) -> bool:
        return tool in self.tools

    def call(self, tool: str, arguments: dict[str, Any]) -> Answer:
        text, failed = self._call(tool, arguments)
        return text, "error" if failed else status_of(text), self._changes()

    def effects(self) -> dict[str, Any]:
        return json_object(self._report) or {}

    def rows(self, table: str) -> list[Row]:
        return list(self._tables.get(table, {}).values())

    def close(self) -> None:
        if self._session_id:
            with suppress(TrialError):
                self._reserved(TEARDOWN)
        self._connection.close()

    def _changes(self) -> Any:
        """All that we can see of such a server is its report, so we compare that from call to call."""
        report, last = self._reserved(EFFECTS), self._report
        if report == last:
            return []
        self._report = report
        before, self._tables = self._tables, as_tables(self._name, self.effects())
        return differences(before, self._tables)

    def _reserved(self, tool: str, **arguments: Any) -> str:
        if tool not in self.tools:
            return "{}"
        if "session_id" in self.tools[tool][1].get("properties", ()):
            arguments["session_id"] = self._session_id
        return self._call(tool, arguments)[0]

    def _call(self, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        try:
            result = self._connection.request("tools/call", {"name": tool, "arguments": arguments})
        except RefusedError as error:
            return f"Error: {error}", True
        texts = [block["text"] for block in result.get("content", ()) if "text" in block]
        structured = result.get("structuredContent")
        text = texts[0] if texts else "" if structured is None else json.dumps(structured)
        return text, bool(result.get("isError"))
