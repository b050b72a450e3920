"""A server in the manner of the benchmark's five."""

import json
from functools import partial
from hashlib import sha256

from fastmcp import FastMCP
from fastmcp.tools.function_tool import FunctionTool

from tiny_servers.system import SandboxToolsSystem, Ticket, build_index

mcp = FastMCP("desk")
sandbox_system = SandboxToolsSystem()
settings = initial_db_state = None


def get_stable_database_state(db):
    return db.state(skip=("subject", "expires"))


def calculate_database_hash(db):
    return sha256(json.dumps(get_stable_database_state(db)).encode()).hexdigest()


def calculate_deep_diff(result, golden):
    return [table for table in result if result[table] != golden[table]]


def patch(system):
    for row in settings["data_patch"]["desk_tickets"]:
        system.db.put(Ticket(**row))


async def run(system, tool, /, **arguments):
    try:
        return json.dumps(await system.call_tool(tool, arguments))
    except RuntimeError as error:
        return json.dumps({"error": str(error), "tool": tool})


@mcp.tool(name="__reserved__init")
async def init(config):
    global settings, initial_db_state
    settings = config
    build_index(config["sources"])
    try:
        patch(sandbox_system)
    except ValueError as error:
        return json.dumps({"status": "error", "message": str(error)})
    initial_db_state = sandbox_system.db.state()
    return "{}"


@mcp.tool(name="__reserved__geteffects")
async def effects():
    patch(golden := SandboxToolsSystem())
    for call in (settings["golden_test_case"] or {}).get("tool_interactions", []):
        await run(golden, call["tool"], **call["parameters"])
    report = {
        "initial_db_state": initial_db_state,
        "result_db_state": sandbox_system.db.state(),
        "result_db_hash": calculate_database_hash(sandbox_system.db),
        "golden_db_hash": calculate_database_hash(golden.db),
        "diff": calculate_deep_diff(*map(get_stable_database_state, (sandbox_system.db, golden.db))),
        "rubrics_yesno": settings.get("rubrics_yesno", []),
    }
    return json.dumps(report)


for name in vars(SandboxToolsSystem):
    if not name.startswith(("_", "call_")):
        schema = {"type": "object", "properties": {"subject": {"title": "Subject", "type": "string"}}}
        mcp.add_tool(
            FunctionTool(
                fn=partial(run, sandbox_system, name), name=name, description=name, parameters=schema
            )
        )
