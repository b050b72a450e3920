"""Drafts and their log, kept in the live database so that they commit together with its rows."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from statebox.errors import InputError
from statebox.gating.drafts import WAITING, Draft, Event
from statebox.state.change import Change
from statebox.state.live import ConflictError, Live
from statebox.terminal import printable

FORMAT = 1
_TABLES = (
    "CREATE TABLE {prefix}format (version integer NOT NULL)",
    f"INSERT INTO {{prefix}}format VALUES ({FORMAT})",
    """CREATE TABLE {prefix}drafts (number {counter}, id text NOT NULL UNIQUE, status text NOT NULL,
        conversation text, idempotency_key text, expires text NOT NULL, body {bytes} NOT NULL)""",
    """CREATE UNIQUE INDEX statebox_gate_by_key ON {prefix}drafts (idempotency_key)
        WHERE idempotency_key IS NOT NULL""",
    """CREATE INDEX statebox_gate_by_conversation ON {prefix}drafts (conversation, number)
        WHERE conversation IS NOT NULL""",
    "CREATE UNIQUE INDEX statebox_gate_open ON {prefix}drafts (conversation) WHERE status = 'open'",
    "CREATE INDEX statebox_gate_held ON {prefix}drafts (number) WHERE status = 'held'",
    """CREATE TABLE {prefix}log (number {counter}, at text NOT NULL, draft text NOT NULL, event text NOT NULL,
        who text NOT NULL, note text NOT NULL, changes text NOT NULL)""",
    "CREATE INDEX statebox_gate_by_draft ON {prefix}log (draft)",
)
_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Draft).decode


class DraftStore:
    """Its methods belong inside a transaction."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._drafts, self._log = f"{live.prefix}drafts", f"{live.prefix}log"

    def exists(self) -> bool:
        if not self._live.has_table("format"):
            return False
        rows = self._live.read(f"SELECT version FROM {self._live.prefix}format")
        if not rows:
            raise ConflictError("The gate's tables are being made, or its format table was emptied.")
        if rows[0]["version"] != FORMAT:
            raise InputError(
                f"The drafts in {self._live.name} have format {rows[0]['version']}, and this statebox reads "
                f"format {FORMAT}. Upgrade statebox."
            )
        return True

    def create(self) -> None:
        for statement in _TABLES:
            self._live.write(statement.format(prefix=self._live.prefix, **self._live.types))

    def find(self, column: str, value: str, lock: bool = True) -> Draft | None:
        """The latest draft with this `id`, `conversation` or `idempotency_key`."""
        sql = f"SELECT id, body FROM {self._drafts} WHERE {column} = :value ORDER BY number DESC LIMIT 1"
        return next(map(_draft, self._live.read(sql, lock, value=value)), None)

    def get(self, id: str, lock: bool = True) -> Draft:
        if (draft := self.find("id", id, lock)) is None:
            raise unknown_draft(id, self._live.name)
        return draft

    def is_open(self, id: str) -> bool:
        """Whether it is stored as open, as it still is after expiring unnoticed."""
        return bool(
            self._live.read(f"SELECT id FROM {self._drafts} WHERE id = :id AND status = 'open'", id=id)
        )

    def newest(self, status: str | None, limit: int) -> list[Draft]:
        where = "1 = 1" if status is None else f"status = '{status}'"
        if status in WAITING:
            where += " AND expires > :now"
        elif status == "expired":
            where += f" OR (status IN {WAITING} AND expires <= :now)"
        sql = f"SELECT id, body FROM {self._drafts} WHERE {where} ORDER BY number DESC LIMIT :most"
        return list(map(_draft, self._live.read(sql, now=_text(datetime.now(UTC)), most=limit)))

    def add(self, draft: Draft) -> None:
        self._live.write(
            f"INSERT INTO {self._drafts} (id, status, conversation, idempotency_key, expires, body) "
            "VALUES (:id, :status, :conversation, :key, :expires, :body)",
            id=draft.id,
            status=draft.status,
            conversation=draft.conversation,
            key=draft.key,
            expires=_text(draft.expires),
            body=_pack(draft),
        )

    def save(self, draft: Draft) -> None:
        self._live.write(
            f"UPDATE {self._drafts} SET status = :status, idempotency_key = :key, body = :body "
            "WHERE id = :id",
            id=draft.id,
            status=draft.status,
            key=draft.key,
            body=_pack(draft),
        )

    def note(self, id: str, event: str, by: str, note: str = "", changes: Sequence[Change] = ()) -> None:
        self._live.write(
            f"INSERT INTO {self._log} (at, draft, event, who, note, changes) "
            "VALUES (:at, :id, :event, :who, :note, :changes)",
            at=_text(datetime.now(UTC)),
            id=id,
            event=event,
            who=by,
            note=printable(note),
            changes=msgspec.json.encode(changes).decode(),
        )

    def events(self, id: str | None, limit: int) -> list[Event]:
        """The latest ones, oldest first."""
        where = "" if id is None else "WHERE draft = :id"
        rows = self._live.read(
            f"SELECT * FROM {self._log} {where} ORDER BY number DESC LIMIT :most", id=id, most=limit
        )
        return [
            Event(number, datetime.fromisoformat(at), draft, event, who, note, msgspec.json.decode(changes))
            for number, at, draft, event, who, note, changes in map(dict.values, reversed(rows))
        ]


def unknown_draft(id: str, database: str) -> InputError:
    return InputError(
        f"There is no draft {id!r} in {database}. `statebox gate list` shows those that it has."
    )


def _text(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")


def _draft(row: dict[str, Any]) -> Draft:
    try:
        draft = _unpack(row["body"])
    except (msgspec.DecodeError, TypeError) as error:
        raise InputError(
            f"Draft {row['id']} is damaged ({error}). Delete its row, and propose it again."
        ) from None
    has_expired = draft.status in WAITING and draft.expires <= datetime.now(UTC)
    return replace(draft, status="expired", reasons=()) if has_expired else draft
