"""The write gate, as Python calls."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, get_args

from statebox.errors import InputError, did_you_mean
from statebox.extras import require_extra
from statebox.gating import deciding, drafting
from statebox.gating.delivery import deliver
from statebox.gating.desk import Desk
from statebox.gating.drafts import Draft, Event, Reply, Status
from statebox.gating.inputs import label, named_calls, plain_arguments
from statebox.gating.store import unknown_draft
from statebox.tasks.task import ToolSpec
from statebox.terminal import printable

if TYPE_CHECKING:
    from statebox.gating.serve import GateServer

_MOST_LISTED = 1_000_000


class Gate:
    """Stands between a suite's tools and a live database: a SQLite file or a Postgres URL.

    No transaction outlasts a method. Threads may share a gate, and any number of processes may each have one.
    Methods raise InputError for what must be mended, and another StateboxError if the database is lost.
    """

    def __init__(self, suite: str | PathLike[str], database: str | PathLike[str]) -> None:
        self._desk = Desk(suite, database)
        self.name = self._desk.suite.root.name
        self.database = self._desk.live.name
        """Its name, with no password."""
        self.tools: tuple[ToolSpec, ...] = tuple(tool.spec for tool in self._desk.suite.tools.values())

    def prepare(self) -> None:
        """Check the suite against the database and add the gate's tables now, not at the first write."""
        self._desk.prepare()

    def propose(
        self, calls: Sequence[Mapping[str, Any]], *, by: str = "agent", key: str | None = None
    ) -> Draft:
        """Draft and audit calls, each `{"name", "arguments"}`. It writes no business row.

        The draft is allowed, held or refused. The same idempotency `key` gives the same draft again.
        """
        named = named_calls(calls)
        for number, (name, _) in enumerate(named, 1):
            if problem := self._desk.suite.unknown_tool(name):
                raise InputError(f"call {number}: {problem}")
        return drafting.propose(self._desk, named, label("`by`", by), _key(key))

    def call(
        self,
        conversation: str,
        name: str,
        arguments: Any = None,
        *,
        by: str = "agent",
        key: str | None = None,
    ) -> Reply:
        """Run one of an agent's calls on top of its conversation's open draft, which any write joins.

        A call that fails or breaks a rule is left out. The same `key` gives the same answer again.
        """
        if problem := self._desk.suite.unknown_tool(name):
            return Reply(f"Error: {problem}", True)
        try:
            named = (name, plain_arguments(arguments))
        except ValueError as error:
            return Reply(f"Error: {error}.", True)
        return drafting.call(self._desk, _conversation(conversation), named, label("`by`", by), _key(key))

    def submit(self, conversation: str, *, by: str = "agent", key: str | None = None) -> Draft | None:
        """Close and audit the conversation's open draft. With none open, give its latest draft, if any."""
        return drafting.submit(self._desk, _conversation(conversation), label("`by`", by), _key(key))

    def discard(self, conversation: str, *, by: str = "agent") -> Draft | None:
        """Drop the conversation's open draft. With none open, give its latest draft, if any."""
        return drafting.discard(self._desk, _conversation(conversation), label("`by`", by))

    def commit(self, id: str, *, by: str = "agent") -> Draft:
        """Commit an allowed draft and run its effects. A held one stays held: look at its `status`."""
        draft = deciding.commit(self._desk, self._id(id), label("`by`", by), approves=False)
        return deliver(self._desk, draft, by)

    def approve(self, id: str, *, by: str, note: str = "") -> Draft:
        """Commit a held or allowed draft in a person's name. It comes back committed, stale or refused."""
        draft = deciding.commit(self._desk, self._id(id), label("`by`", by), approves=True, note=note)
        return deliver(self._desk, draft, by)

    def reject(self, id: str, *, by: str, note: str = "") -> Draft:
        """End a waiting draft. The agent can read the note."""
        return deciding.reject(self._desk, self._id(id), label("`by`", by), printable(note))

    def deliver(self, id: str, *, by: str, again: bool = False) -> Draft:
        """Run a committed draft's waiting effects; with `again`, also those that failed or were cut off."""
        if (draft := self.get(id)).status != "committed":
            raise InputError(f"Only a committed draft's effects can run. {draft}")
        return deliver(self._desk, draft, label("`by`", by), again)

    def get(self, id: str) -> Draft:
        id = self._id(id)
        return self._desk.do("read", lambda: self._desk.store.get(id, lock=False))

    def latest(self, conversation: str) -> Draft | None:
        name, desk = _conversation(conversation), self._desk
        return (
            desk.do("read", lambda: desk.store.find("conversation", name, False))
            if desk.has_store()
            else None
        )

    def drafts(self, status: str | None = None, limit: int = 100) -> list[Draft]:
        """Newest first."""
        if status is not None and status not in get_args(Status):
            raise InputError(f"There is no status {status!r}. {did_you_mean(status, get_args(Status))}")
        most, desk = _limit(limit), self._desk
        return desk.do("read", lambda: desk.store.newest(status, most)) if desk.has_store() else []

    def log(self, id: str | None = None, limit: int = 100) -> list[Event]:
        """The latest events of one draft or of all, oldest first."""
        known, most, desk = None if id is None else self.get(id).id, _limit(limit), self._desk
        return desk.do("read", lambda: desk.store.events(known, most)) if desk.has_store() else []

    def serve(
        self,
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        review_port: int = 0,
        token: str | None = None,
        review_token: str | None = None,
        allowed_hosts: Sequence[str] = (),
    ) -> "GateServer":
        """Serve the tools at `.mcp_url` and the review page at `.review_url`, until the server is closed.

        The tokens default to STATEBOX_TOKEN and STATEBOX_REVIEW_TOKEN. The page's is `.review_token`.
        """
        require_extra("serve", "Serving a gate")
        from statebox.gating.serve import GateServer

        return GateServer(self, host, (port, review_port), (token, review_token), allowed_hosts)

    def close(self) -> None:
        self._desk.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _id(self, id: str) -> str:
        id = label("A draft's id", id.strip() if isinstance(id, str) else id).lower()
        if not self._desk.has_store():
            raise unknown_draft(id, self.database)
        return id


def _key(key: str | None) -> str | None:
    return None if key is None else label("An idempotency key", key)


def _conversation(name: str) -> str:
    return label("A conversation's name", name)


def _limit(limit: int) -> int:
    if not 1 <= limit <= _MOST_LISTED:
        raise InputError(f"--limit must be from 1 to {_MOST_LISTED:,}; got {limit}.")
    return limit
