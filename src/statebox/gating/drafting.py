"""Making drafts. Calls really run, inside a transaction that keeps only the draft."""

import secrets
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from statebox.errors import InputError
from statebox.gating.deciding import mismatch, settled
from statebox.gating.desk import Desk
from statebox.gating.drafts import Draft, Reply, Step
from statebox.gating.inputs import MOST_CALLS, NamedCall
from statebox.gating.play import Play, StaleError, replay

_MOST_HOURS = 24 * 365 * 100
_INCLUDES = "This answer counts the changes of draft {}, which have not happened yet."


class _FailedCallError(Exception):
    """It may have ended the transaction, so the refusal is stored in another."""


class _OutdatedError(Exception):
    """An open draft, and why it cannot go on."""


def propose(desk: Desk, calls: list[NamedCall], by: str, key: str | None) -> Draft:
    def earlier() -> Draft | None:
        draft = desk.store.find("idempotency_key", key) if key else None
        if draft and [(step.name, step.arguments) for step in draft.calls] != calls:
            raise InputError(
                f"The key {key!r} belongs to draft {draft.id}, which has other calls. Use another."
            )
        return draft

    def drafted() -> Draft:
        play = Play(desk.suite, desk.book, desk.live)
        with desk.live.attempt():
            for number, (name, arguments) in enumerate(calls, 1):
                if (answer := play.add(name, arguments)).failed:
                    raise _FailedCallError(f"call {number}, {name}, failed: {answer.text}")
            audit = desk.book.audit(play.changes, play.effects)
        return replace(play.written_into(_blank(desk, by)), status=audit.decision, reasons=audit.reasons)

    def added(draft: Draft) -> Draft:
        draft = replace(draft, key=key)
        desk.store.add(draft)
        _note_proposal(desk, draft, by)
        return draft

    try:
        return desk.do("draft", lambda: earlier() or added(drafted()))
    except _FailedCallError as failure:
        steps = tuple(Step(name, arguments, "") for name, arguments in calls)
        refused = replace(_blank(desk, by), status="refused", reasons=failure.args, calls=steps)
        return desk.do("draft", lambda: earlier() or added(refused))


def call(desk: Desk, conversation: str, named: NamedCall, by: str, key: str | None) -> Reply:
    def work() -> Reply:
        latest = desk.store.find("conversation", conversation)
        if latest and key and (step := next((s for s in latest.calls if s.request == key), None)):
            if (step.name, step.arguments) != named:
                return Reply(f"Error: the key {key!r} was used for another call.", True, latest.id)
            return Reply(step.result, False, latest.id, str(latest))
        if latest and latest.status == "expired" and desk.store.is_open(latest.id):
            settled(desk, latest, "expired", "gate")
            return Reply(f"Error: this call was not made. {latest}", True, latest.id)
        return _extended(
            desk, latest if latest and latest.status == "open" else None, conversation, named, by, key
        )

    try:
        return desk.do("draft", work)
    except _OutdatedError as outdated:
        draft, reasons = outdated.args
        stale = desk.do("draft", lambda: _abandoned(desk, draft.id, reasons))
        return Reply(f"Error: this call was not made. {stale}", True, stale.id)


def _extended(
    desk: Desk, draft: Draft | None, conversation: str, named: NamedCall, by: str, key: str | None
) -> Reply:
    id = draft.id if draft else None
    if draft and len(draft.calls) >= MOST_CALLS:
        return Reply(f"Error: a draft holds at most {MOST_CALLS:,} calls. Submit or discard it.", True, id)
    with desk.live.attempt():
        play = _resumed(desk, draft) if draft else Play(desk.suite, desk.book, desk.live)
        answer = play.add(*named, key)
        writes = answer.changes or answer.effects
        audit = desk.book.audit(play.changes, play.effects) if writes else None
    if answer.failed:
        return Reply(f"Error: {answer.text}", True, id)
    moved = play.note_moved_keys(answer.text)
    if audit is None:
        if draft and tuple(play.told) != draft.told_keys:
            desk.store.save(replace(draft, told_keys=tuple(play.told)))
        return Reply(answer.text, False, id, moved + (_INCLUDES.format(id) if id else ""))
    if audit.decision == "refused":
        reasons = "; ".join(audit.reasons)
        desk.store.note(id or "", "refused call", by, f"{named[0]}: {reasons}", answer.changes)
        return Reply(f"Error: this call was refused and changed nothing: {reasons}.", True, id)
    extended = play.written_into(draft or replace(_blank(desk, by), conversation=conversation))
    extended = replace(extended, reasons=audit.reasons)
    (desk.store.save if draft else desk.store.add)(extended)
    needs = " It will then need a person's approval." if audit.reasons else ""
    return Reply(answer.text, False, extended.id, f"{moved}{replace(extended, reasons=())}{needs}")


def submit(desk: Desk, conversation: str, by: str, key: str | None) -> Draft | None:
    def work() -> Draft | None:
        draft = desk.store.find("conversation", conversation)
        earlier = desk.store.find("idempotency_key", key) if key else None
        if earlier and earlier.conversation != conversation:
            raise InputError(f"The key {key!r} belongs to another conversation's draft. Use another.")
        if draft is None or draft.status != "open":
            return earlier or draft
        if earlier:
            settled(desk, draft, "discarded", "gate", (f"its idempotency key belongs to draft {earlier.id}",))
            return earlier
        with desk.live.attempt():
            play = _resumed(desk, draft)
            audit = desk.book.audit(play.changes, play.effects)
        draft = replace(play.written_into(draft), status=audit.decision, reasons=audit.reasons, key=key)
        desk.store.save(draft)
        _note_proposal(desk, draft, by)
        return draft

    try:
        return desk.do("draft", work)
    except _OutdatedError as outdated:
        draft, reasons = outdated.args
        return desk.do("draft", lambda: _abandoned(desk, draft.id, reasons))


def discard(desk: Desk, conversation: str, by: str) -> Draft | None:
    def work() -> Draft | None:
        draft = desk.store.find("conversation", conversation)
        return settled(desk, draft, "discarded", by) if draft and draft.status == "open" else draft

    return desk.do("draft", work)


def _resumed(desk: Desk, draft: Draft) -> Play:
    if changed := mismatch(desk, draft):
        raise _OutdatedError(draft, (changed,))
    try:
        return replay(draft, desk.suite, desk.book, desk.live)
    except StaleError as error:
        raise _OutdatedError(draft, error.args) from None


def _abandoned(desk: Desk, id: str, reasons: tuple[str, ...]) -> Draft:
    draft = desk.store.get(id)
    return settled(desk, draft, "stale", "gate", reasons) if draft.status == "open" else draft


def _blank(desk: Desk, by: str) -> Draft:
    now = datetime.now(UTC)
    return Draft(
        id=f"d{secrets.token_hex(8)}",
        status="open",
        by=by,
        created=now,
        expires=now + timedelta(hours=min(desk.book.law.terms.expires_hours, _MOST_HOURS)),
        tools_hash=desk.suite.tools_hash,
        schema_hash=desk.live.shape,
    )


def _note_proposal(desk: Desk, draft: Draft, by: str) -> None:
    desk.store.note(draft.id, "proposed", by, "; ".join((draft.status, *draft.reasons)), draft.changes)
