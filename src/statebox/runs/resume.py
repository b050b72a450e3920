"""Carrying on the run that a file already holds."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from statebox.episode.suite import Suite
from statebox.episode.trial import Role, Trial
from statebox.errors import InputError
from statebox.models.chat import ChatModel
from statebox.runs.brakes import ErrorStreak
from statebox.runs.concurrent import in_order
from statebox.runs.file import RunFile
from statebox.runs.info import Player, RunInfo
from statebox.runs.judgements import RememberingJudge, graded_again
from statebox.runs.rows import has_error
from statebox.runs.wording import some

_ROLES: tuple[Role, ...] = ("agent", "user", "judge", "evaluator", "rewriter")


def resume(run: RunFile, wanted: RunInfo, server_moved: bool = False) -> None:
    """Bring the file's description up to date, or refuse if stored verdicts rest on something else."""
    stored = run.info
    if stored.imported_from:
        raise InputError(f"{run.path} holds imported trials, so it cannot go on. Give --out another name.")
    has_verdicts = False
    heard: set[Role] = {"agent", "rewriter"}
    for trial in run.summaries():
        if not has_error(trial):
            has_verdicts = True
            heard.update(role for role, usage in trial.usage.items() if usage.requests)
        elif _lacks_only_a_verdict(trial) and "user" in trial.usage:
            heard.add("user")
    if server_moved:
        stored = replace(stored, players=_at_new_addresses(stored, wanted))
    if changes := [*_suite_changes(stored, wanted), *_setting_changes(stored, wanted, heard)]:
        if has_verdicts:
            hint = " If the same model now answers at another host or port, add --server-moved."
            raise InputError(
                f"{run.path} holds a run that this command would not repeat:\n"
                + "".join(f"  - {change}\n" for change in changes)
                + "Undo that to resume it, or give --out another name."
                + (hint if _at_new_addresses(stored, wanted) != stored.players else "")
            )
        run.describe(wanted, drop_errors=True)
    else:
        run.describe(replace(wanted, started=stored.started))


async def finish_grading(run: RunFile, suite: Suite, judge: ChatModel | None, concurrency: int) -> bool:
    """Grade the trials that ended and could not be graded, and say whether there were any.

    To play them anew would cost more and lower the score: only a trial whose state passes meets the judge.
    """
    ungraded = [(trial.task, trial.repeat) for trial in run.summaries() if _lacks_only_a_verdict(trial)]
    streak = ErrorStreak()
    state_only = run.info.settings["state_only"]
    jobs = (
        graded_again(suite, trial, RememberingJudge(judge, {}) if judge else None, state_only)
        for task, repeat in takewhile(lambda _: streak.allows(len(suite.tasks)), ungraded)
        if (trial := run.trial(task, repeat))
    )
    await in_order(jobs, concurrency, lambda packed: streak.count(run.add_packed(packed, amends=True)))
    return bool(ungraded)


def _lacks_only_a_verdict(trial: Trial) -> bool:
    return has_error(trial) and trial.stop not in (None, "error", "time_limit")


def _suite_changes(stored: RunInfo, wanted: RunInfo) -> Iterator[str]:
    old, new = ({task.id: task for task in info.tasks} for info in (stored, wanted))
    if added := [id for id in new if id not in old]:
        yield f"tasks were added: {some(added)}"
    if removed := [id for id in old if id not in new]:
        yield f"tasks were left out: {some(removed)}"
    kept = [id for id in new if id in old]
    if moved := [id for id in kept if old[id].setup_hash != new[id].setup_hash]:
        yield f"the starting rows, tools, policy or user changed in: {some(moved)}"
    elif moved := [id for id in kept if old[id].grading_hash != new[id].grading_hash]:
        yield f"the expectations or rules changed in: {some(moved)} (`statebox regrade` applies them)"


def _setting_changes(stored: RunInfo, wanted: RunInfo, heard: set[Role]) -> Iterator[str]:
    if wanted.repeats < stored.repeats:
        yield f"-n was {stored.repeats} and is now {wanted.repeats}; it can only grow"
    if wanted.stop_early and not stored.stop_early:
        yield "--stop-early was off and is now on"
    if wanted.probe and not stored.probe:
        yield "--probe was off and is now on"
    for role in _ROLES:
        old, new = stored.players.get(role), wanted.players.get(role)
        # A model that no verdict has heard from can be swapped, so that a mistyped name can be mended.
        if role in heard or not (old and new) or old.scripted or new.scripted:
            yield from _differences(role, _traits(old), _traits(new))
    yield from _differences("", _without_time_limits(stored), _without_time_limits(wanted))


def _without_time_limits(info: RunInfo) -> dict[str, Any]:
    """Running out of time is an error, so no verdict rests on them, and raising one is the usual cure."""
    limits = info.settings.get("limits", {})
    return info.settings | {
        "limits": {name: limits[name] for name in limits if not name.endswith("_seconds")}
    }


def _at_new_addresses(stored: RunInfo, wanted: RunInfo) -> dict[Role, Player]:
    """Only the user can vouch for a move: two servers often give different weights the same name."""
    players = dict(stored.players)
    for role in players.keys() & wanted.players.keys():
        old, new = players[role].base_url, wanted.players[role].base_url
        if old and new and urlsplit(old)[2:] == urlsplit(new)[2:]:
            players[role] = replace(players[role], base_url=new)
    return players


def _traits(player: Player | None) -> dict[str, Any] | None:
    return {"model": player.name, "URL": player.base_url, "parameter": player.params} if player else None


def _differences(name: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(f"{name} {key}".strip(), old.get(key), new.get(key))
    elif old != new:
        yield f"{name}: was {_shown(old)}, now {_shown(new)}"


def _shown(value: Any) -> str:
    if isinstance(value, dict) and "model" in value:
        return repr(value["model"])
    return "not set" if value is None else repr(value)
