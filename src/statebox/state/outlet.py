"""A trial's database as a real one, which another process opens and writes by itself."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Protocol

from statebox.state.change import Change

if TYPE_CHECKING:
    from statebox.state.backend import Snapshot

UNJOURNALLED = (
    "The tool server made, altered or dropped a table, so what it writes can no longer be followed. "
    "Run its migrations on the world's database first."
)


class Outlet(Protocol):
    """It serves one trial after another. Methods raise StateLostError."""

    address: str
    """A file's path or a URL. It may change at a `show` that keeps no sessions."""

    def show(self, start: "Snapshot", keep_sessions: bool) -> None:
        """Put the database into a trial's starting state."""

    def changes(self, call: int, asked: str) -> list[Change]:
        """What was committed since the last time. `asked` is the text of the call's arguments."""

    def last_changes(self, call: int) -> list[Change]:
        """Whatever the journal still lacks when the trial ends."""

    def watch_keys(self, tables: Collection[str]) -> set[str]:
        """As for a Store."""

    def hide(self, text: str) -> str:
        """The text without the database's password."""

    def close(self) -> None:
        """Destroy the database."""
