"""An MCP server's tools, made callable like those written in Python."""

import asyncio
import json
from contextlib import closing
from datetime import datetime
from typing import Any

from mcp import Client, MCPError
from mcp_types import INVALID_PARAMS, CallToolResult, EmbeddedResource, ResourceLink, TextContent

from statebox.errors import did_you_mean
from statebox.state.backend import Snapshot, StateLostError, Store
from statebox.tasks.servers.pool import ServerPool
from statebox.tasks.servers.served import ServedSnapshot, ServedStore
from statebox.tasks.servers.settings import ServerSettings
from statebox.tasks.task import ToolSpec
from statebox.tasks.toolbox import MAX_RESULT_CHARACTERS, Answer, answer_of

_MOST_PAGES = 1000
_CUT = " [The rest is cut off. Ask for less.]"
_OPEN_ENDED = ("additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref")


class ServerTool:
    def __init__(self, spec: ToolSpec) -> None:
        self.spec = spec
        self._takes_any = any(spec.parameters.get(key, False) is not False for key in _OPEN_ENDED)

    def call(self, store: Store, arguments: dict[str, Any], number: int) -> Answer:
        """The server ends its own transactions, so what a failed call committed stays, and is journalled."""
        assert isinstance(store, ServedStore)
        known = self.spec.parameters["properties"]
        # An argument that the agent was never shown could reach what the task does not offer.
        if not self._takes_any and (unknown := [name for name in arguments if name not in known]):
            hint = did_you_mean(unknown[0], known)
            return answer_of(f"bad arguments. {self.spec.name} takes no {unknown[0]!r}. {hint}", "error", [])
        try:
            result: CallToolResult = store.ask(lambda client: client.call_tool(self.spec.name, arguments))
            text, status = text_of(result), "error" if result.is_error else "ok"
        except MCPError as error:
            text, status = error.message, "error" if error.code == INVALID_PARAMS else "crash"
        except (ValueError, RuntimeError) as error:
            text, status = f"{type(error).__name__}: {error}", "crash"
        if len(text) > MAX_RESULT_CHARACTERS:  # Not an error, as a Python tool's is: its writes stand.
            text = text[: MAX_RESULT_CHARACTERS - len(_CUT)] + _CUT
        text = store.without_secrets(text, is_failure=status != "ok")
        return answer_of(text, status, store.changes(number, arguments))  # type: ignore[arg-type]


def text_of(result: CallToolResult) -> str:
    texts = []
    for block in result.content:
        if isinstance(block, TextContent):
            texts.append(block.text)
        elif isinstance(block, EmbeddedResource):
            texts.append(getattr(block.resource, "text", f"[resource {block.resource.uri}]"))
        else:
            texts.append(f"[resource {block.uri}]" if isinstance(block, ResourceLink) else f"[{block.type}]")
    has_text = any(isinstance(block, TextContent) and block.text for block in result.content)
    if result.structured_content is not None and not has_text:
        texts.insert(0, json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(filter(None, texts))


def serve(settings: ServerSettings, seed: Snapshot, now: datetime) -> tuple[ServedSnapshot, list[ServerTool]]:
    """The seed with servers for its trials, and their tools. One server is started to list those."""
    served = ServedSnapshot(seed, ServerPool(settings), now)
    try:
        with closing(served.open()) as store:
            specs: list[ToolSpec] = store.ask(
                lambda client: asyncio.wait_for(_listed(client), settings.start_seconds)
            )
            store.changes(1, {})  # This tells of a server that migrates its database as it starts.
    except (StateLostError, MCPError, ValueError, TimeoutError) as error:
        served.close()
        reason = str(error) if isinstance(error, StateLostError) else f"It did not list its tools. {error}"
        raise settings.node.error(
            f"the MCP server cannot be used. {reason}\nRun the command in {settings.folder} with "
            f"{settings.database_variable} set, and mend what stops it. It must speak MCP on stdin and "
            "stdout, and sees only the variables under `env`. A slow one needs more `start_seconds`."
        ) from None
    if not specs:
        served.close()
        raise settings.node.error("the MCP server lists no tools. Give a command that starts one with tools.")
    return served, [ServerTool(spec) for spec in specs]


async def _listed(client: Client) -> list[ToolSpec]:
    specs, cursor, asked = {}, None, set()
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            parameters = {**tool.input_schema, "properties": tool.input_schema.get("properties") or {}}
            specs[tool.name] = ToolSpec(tool.name, tool.description or "", parameters)
        # An empty cursor is a cursor too. A server that means "no more" by it starts again, and repeats it.
        if (cursor := page.next_cursor) is None or cursor in asked:
            return list(specs.values())
        asked.add(cursor)
    raise ValueError(f"Its list goes on for over {_MOST_PAGES} pages.")
