"""Fixtures for the programs that some tests need: PostgreSQL and Node."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.postgres_server import PostgresServer, find_programs


def require(present, remedy):
    """A missing program skips a test on a developer's machine, and fails it in CI."""
    if not present:
        in_ci = os.environ.get("CI", "").lower() in ("1", "true")
        (pytest.fail if in_ci else pytest.skip)(remedy)


@pytest.fixture(scope="session")
def start_postgres():
    """For a test that needs settings of its own: `with start_postgres(max_connections=10) as server`."""
    require(find_programs(), "PostgreSQL's initdb was not found. Run: apt-get install postgresql")
    require(find_spec("psycopg"), 'psycopg is not installed. Run: pip install ".[postgres]"')
    return PostgresServer


@pytest.fixture(scope="session")
def postgres(start_postgres):
    """This test process's own server. `postgres.create(script)` gives the URL of a new database."""
    with start_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def node_shop():
    """The folder of the shop's Node MCP server, with its packages installed."""
    folder = Path(__file__).parent.parent / "examples" / "shop-mcp"
    require(shutil.which("node"), "Node.js was not found. Run: apt-get install nodejs npm")
    require(find_spec("mcp"), 'The MCP SDK is not installed. Run: pip install ".[mcp]"')
    require(
        (folder / "node_modules").is_dir(),
        "Packages are missing. Run: npm install --prefix examples/shop-mcp",
    )
    return folder
