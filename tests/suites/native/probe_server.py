"""An MCP server on the standard library alone, so that it starts fast and can answer in any shape."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

if "BROKEN" in os.environ:
    sys.exit(f"cannot reach {os.environ['DATABASE_URL']} with {os.environ['BROKEN']}")
if "MUTE" in os.environ:
    time.sleep(600)
print("Listening...", flush=True)
address = os.environ["DATABASE_URL"]
file = None if "://" in address else sqlite3.connect(address, isolation_level=None)
cached = (
    file and file.execute("PRAGMA journal_mode = WAL").execute("SELECT count(*) FROM notes").fetchone()[0]
)
calls = 0


def text(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


def sql(statement):
    return text(file.execute(statement).fetchall())


def blot(row):
    """No trigger sees this write."""
    with file.blobopen("notes", "at", row) as blob:
        blob.write(b"#")
    return text("done")


def answer(result):
    return result


def repeat(code, times):
    return {"content": [{"type": "text", "text": chr(code) * times}]}


def about():
    return text({"pid": os.getpid(), "calls": calls, "cached": cached, "env": dict(os.environ)})


def spawn(note, then):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    Path(note).write_text(json.dumps({"pids": [os.getpid(), child.pid], "address": address}))
    if then == "hang":
        time.sleep(600)
    return text("done") if then == "return" else os._exit(7)


TOOLS = {tool.__name__: tool for tool in (sql, blot, answer, repeat, about, spawn)}


def listing(cursor):
    """One tool a page. The second page's cursor is empty, which the protocol allows."""
    name, code = list(TOOLS)[cursor], list(TOOLS.values())[cursor].__code__
    schema = {"type": "object", "properties": {key: {} for key in code.co_varnames[: code.co_argcount]}}
    more = {"nextCursor": "." * cursor} if cursor + 1 < len(TOOLS) else {}
    return {"tools": [{"name": name, "inputSchema": schema}], **more}


def result_of(method, params):
    global calls
    if method == "initialize":
        info = {"name": "probe", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return listing(len(params["cursor"]) + 1 if "cursor" in params else 0)
    calls += 1
    arguments = params.get("arguments", {})
    return TOOLS[arguments.pop("_tool", params["name"])](**arguments)


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        try:
            reply = {"result": result_of(request["method"], request.get("params") or {})}
        except sqlite3.Error as error:
            reply = {"error": {"code": -32000, "message": str(error)}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
