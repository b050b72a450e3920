"""An MCP server on standard streams, with its state in a global."""

import json
import os
import sys

jars = []


def init(config, session_id):
    jars.extend(config["jars"])
    return {"status": "ok"}


def shelve(food):
    print("a stray line on the protocol's stream")
    jars.append({"id": len(jars) + 1, "food": food})
    return {"status": "ok"}


def teardown(session_id):
    if folder := os.environ.get("TEARDOWN_FOLDER"):
        os.mkdir(os.path.join(folder, session_id))  # noqa: PTH102, PTH118


TOOLS = {
    "__reserved__init": init,
    "__reserved__geteffects": lambda: {"jars": jars},
    "__reserved__teardown": teardown,
    "shelve": shelve,
    "opening_hours": lambda: {"opens": os.environ["OPENS"]},
    "call_manager": lambda: {"status": "ok"},
    "audit": lambda: {"foods": [jar["food"] for jar in jars]},
    "quit": lambda: sys.exit("the pantry is closed"),
}


def schema(function):
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    properties = {name: {"$ref": "#/$defs/Word"} for name in names}
    return {
        "title": "Input",
        "properties": properties,
        "$defs": {"Word": {"type": "string", "title": "Word"}},
    }


def answer(method, params):
    if method == "tools/list":
        return {
            "tools": [{"name": name, "inputSchema": schema(function)} for name, function in TOOLS.items()]
        }
    if method != "tools/call":
        return {}
    try:
        return {
            "content": [{"type": "text", "text": json.dumps(TOOLS[params["name"]](**params["arguments"]))}]
        }
    except TypeError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        result = answer(request["method"], request["params"])
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
