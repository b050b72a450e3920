"""Optional dependencies, and the command that installs them."""

import sys
from importlib.util import find_spec

from statebox.errors import InputError

# `mcp_types` came with version 2 of the MCP SDK, so it tells an older one apart.
MODULES = {
    "dask": ("distributed",),
    "mcp": ("mcp", "mcp_types"),
    "postgres": ("psycopg",),
    "providers": ("pydantic_ai",),
    "serve": ("mcp", "mcp_types", "websockets"),
    "train": ("torch", "transformers", "trl", "peft"),
    "verl": ("verl",),
}


def require_extra(extra: str, what: str) -> None:
    if not all(map(find_spec, MODULES[extra])):
        raise InputError(f"{what} needs the `{extra}` extra. Run: {install_command(extra)}")


def install_command(extra: str) -> str:
    """It names this Python and the extra's own packages: an index may give another's project for our name."""
    from importlib.metadata import requires

    lines = (line.partition(";") for line in requires("statebox") or ())
    packages = " ".join(f'"{package.strip()}"' for package, _, marker in lines if f"'{extra}'" in marker)
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    installer = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    return f"{installer} {packages}"
