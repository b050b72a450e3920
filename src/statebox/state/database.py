"""A database as tools and rules see it."""

from typing import Any, Protocol, runtime_checkable

from statebox.state.change import Row


@runtime_checkable
class Database(Protocol):
    def query(self, sql: str, /, **params: Any) -> list[Row]:
        """Run a statement with `:name` parameters and return its rows."""
