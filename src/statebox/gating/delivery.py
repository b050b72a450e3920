"""Running a committed draft's effects."""

import asyncio
import inspect
from collections.abc import Collection

from msgspec.structs import replace
from pydantic import validate_call

from statebox.episode.blocking import wait_for
from statebox.gating.desk import Desk
from statebox.gating.drafts import Delivery, Draft
from statebox.redaction import redact
from statebox.state.backend import StateLostError
from statebox.tasks.effects import KEY_PARAMETER, Effect


def deliver(desk: Desk, draft: Draft, by: str, again: bool = False) -> Draft:
    """Each effect is claimed before it runs, so that no crash or rival makes it run twice unasked."""
    due = ("waiting", "failed", "started") if again else ("waiting",)
    for index, delivery in enumerate(draft.effects if draft.status == "committed" else ()):
        if delivery.state not in due:
            continue
        is_ours, draft = _moved_on(
            desk, draft.id, index, due, replace(delivery, state="started", error=None), by
        )
        if is_ours:
            error = _run(desk, delivery.effect, f"{draft.id}-{index + 1}")
            ended = replace(delivery, state="failed" if error else "done", error=error)
            _, draft = _moved_on(desk, draft.id, index, ("started", "failed"), ended, by)
    return draft


def _moved_on(
    desk: Desk, id: str, index: int, states: Collection[str], new: Delivery, by: str
) -> tuple[bool, Draft]:
    def work() -> tuple[bool, Draft]:
        draft = desk.store.get(id)
        if draft.effects[index].state not in states:
            return False, draft
        draft = replace(draft, effects=(*draft.effects[:index], new, *draft.effects[index + 1 :]))
        desk.store.save(draft)
        desk.store.note(id, f"effect {new.state}", by, ": ".join(filter(None, (new.effect.name, new.error))))
        return True, draft

    try:
        return desk.do("draft", work)
    except StateLostError as error:
        raise StateLostError(
            f"Draft {id} is committed, but the gate could not note that its effect {new.effect.name} is "
            f"{new.state}. Look at `statebox gate show`, then run `statebox gate deliver`. The cause: {error}"
        ) from None


def _run(desk: Desk, effect: Effect, key: str) -> str | None:
    """What went wrong, if anything did."""
    function = desk.suite.effect_function(effect)
    if function is None:
        return "its file has not been imported. Import it at the top of the tools file"
    keyed = {KEY_PARAMETER: key} if KEY_PARAMETER in inspect.signature(function).parameters else {}
    try:
        result = validate_call(function)(**effect.arguments, **keyed)
        if inspect.iscoroutine(result):
            wait_for(result)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        return redact(f"{type(error).__name__}: {error}").encode(errors="replace").decode()
    return None
