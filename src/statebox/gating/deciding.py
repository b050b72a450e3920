"""Committing and rejecting drafts."""

from msgspec.structs import replace

from statebox.errors import InputError
from statebox.gating.desk import Desk
from statebox.gating.drafts import WAITING, Draft, Status
from statebox.gating.play import StaleError, replay


class _NeedsApprovalError(Exception):
    """The gate's terms have changed, and no longer allow a draft that they did."""


def commit(desk: Desk, id: str, by: str, approves: bool, note: str = "") -> Draft:
    """The rows, the draft's new status and the log are one transaction, so a draft commits exactly once."""

    def work() -> Draft:
        draft = desk.store.get(id)
        if draft.status in ("committed", "stale", "refused") or (draft.status == "held" and not approves):
            return draft
        if draft.status not in ("allowed", "held"):
            raise InputError(str(draft))
        if changed := mismatch(desk, draft):
            raise InputError(
                f"Draft {id} cannot be committed: {changed}. Nothing was changed. "
                "Undo that, or reject the draft and propose it again."
            )
        play = replay(draft, desk.suite, desk.book, desk.live)
        audit = desk.book.audit(play.changes, play.effects)
        if audit.decision == "refused":
            raise StaleError(*audit.reasons)
        if audit.decision == "held" and not approves:
            raise _NeedsApprovalError(*audit.reasons)
        draft = replace(play.written_into(draft), status="committed", reasons=())
        desk.store.save(draft)
        if approves:
            desk.store.note(id, "approved", by, note)
        desk.store.note(id, "committed", by, changes=draft.changes)
        return draft

    try:
        return desk.do("commit", work)
    except (StaleError, _NeedsApprovalError) as error:
        status: Status = "stale" if isinstance(error, StaleError) else "held"
        reasons = error.args

    def record() -> Draft:
        draft = desk.store.get(id)  # Somebody else may have settled it since the rollback.
        return settled(desk, draft, status, by, reasons) if draft.status in WAITING else draft

    return desk.do("commit", record)


def reject(desk: Desk, id: str, by: str, note: str) -> Draft:
    def work() -> Draft:
        draft = desk.store.get(id)
        if draft.status in WAITING:
            return settled(desk, draft, "rejected", by, (note,) if note else ())
        if draft.status != "rejected":
            raise InputError(f"It is too late to reject it. {draft}")
        return draft

    return desk.do("draft", work)


def settled(desk: Desk, draft: Draft, status: Status, by: str, reasons: tuple[str, ...] = ()) -> Draft:
    draft = replace(draft, status=status, reasons=reasons)
    desk.store.save(draft)
    desk.store.note(draft.id, status, by, "; ".join(reasons))
    return draft


def mismatch(desk: Desk, draft: Draft) -> str | None:
    if draft.tools_hash != desk.suite.tools_hash:
        return "the tools have changed since it was made"
    if draft.schema_hash != desk.live.shape:
        return "the database's schema has changed since it was made"
    return None
