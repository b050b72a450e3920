"""An agent that is a program: it starts once for each turn, and reaches its tools over MCP."""

import asyncio
import os
from collections.abc import Sequence
from shutil import disk_usage
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any

import msgspec
from msgspec import Struct

from statebox.episode.crashes import AgentFailed
from statebox.episode.turn import Turn
from statebox.errors import InputError, TrialError
from statebox.models.wire import encode
from statebox.processes import kill_with_children

URL_VARIABLE = "STATEBOX_MCP_URL"
# EX_TEMPFAIL of sysexits.h, and SIGKILL or SIGTERM: a kill comes from outside, as when memory runs out.
_OUTAGES = (75, -9, -15)
MOST_OUTPUT_BYTES = 16 * 2**20
_LAST_LINES = 12


class _Request(Struct, forbid_unknown_fields=True):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    model: str | None = None
    cost: float | None = None


class _Output(Struct, forbid_unknown_fields=True):
    reply: str | None
    usage: list[_Request] = []
    memory: dict[str, Any] | None = None


async def ask_command(command: Sequence[str], turn: Turn) -> str | None:
    url = turn.mcp_url
    handed = {"mcp_url": url, "system": turn.system, "messages": turn.messages, "memory": turn.memory}
    # Files, since a child that the program leaves behind would keep a pipe from ending.
    with TemporaryFile() as given, TemporaryFile() as said, TemporaryFile() as logged:
        given.write(encode(handed) + b"\n")
        given.seek(0)
        code = await _run(command, url, given, said, logged)
        if disk_usage(gettempdir()).free == 0 < disk_usage(gettempdir()).total:
            raise TrialError(f"The disk of {gettempdir()} is full, so the agent's output may be cut off.")
        if code:
            logged.seek(max(0, logged.seek(0, os.SEEK_END) - 2**16))
            lines = logged.read().decode(errors="replace").replace(url, "MCP_URL").strip().splitlines()
            what = "\n  ".join([f"the command exited with code {code}", *lines[-_LAST_LINES:]])
            raise TrialError(f"The agent met an outage: {what}") if code in _OUTAGES else AgentFailed(what)
        said.seek(0)
        if len(output := said.read(MOST_OUTPUT_BYTES + 1)) > MOST_OUTPUT_BYTES:
            raise AgentFailed(f"the command printed over {MOST_OUTPUT_BYTES // 2**20} MB")
    return _reply_in(output.decode("utf-8-sig", errors="replace").strip(), turn)


async def _run(command: Sequence[str], url: str, given: IO[bytes], said: IO[bytes], logged: IO[bytes]) -> int:
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=given,
            stdout=said,
            stderr=logged,
            env={**os.environ, URL_VARIABLE: url},
            start_new_session=True,
        )
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot start the agent's program {command[0]}: {error.strerror}.") from None
    except OSError as error:
        raise TrialError(f"Cannot start the agent's program {command[0]}: {error.strerror}.") from None
    try:
        return await process.wait()
    finally:
        kill_with_children(process.pid, process.returncode)
        await process.wait()


def _reply_in(text: str, turn: Turn) -> str | None:
    """All that it printed, unless the last line or the whole is a JSON object with a `reply`."""
    for candidate in (text.rpartition("\n")[2], text):
        try:
            fields = msgspec.json.decode(candidate, type=dict[str, Any])
        except (ValueError, RecursionError):
            continue
        if "reply" in fields:
            break
    else:
        return text
    try:
        output = msgspec.convert(fields, _Output)
    except msgspec.ValidationError as error:
        raise InputError(f"The agent's command printed JSON that does not fit: {error}.") from None
    for request in output.usage:
        turn.report_usage(**msgspec.structs.asdict(request))
    if output.memory is not None:
        turn.memory.clear()
        turn.memory.update(output.memory)
    return output.reply
