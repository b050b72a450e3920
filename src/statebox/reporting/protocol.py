"""Whether a run of an outside benchmark can stand beside its published scores."""

from collections.abc import Iterator

from msgspec import Struct

from statebox.episode.trial import Role
from statebox.runs.info import RunInfo

_LIMITS = {
    "max_steps": "agent steps",
    "max_turns": "user turns",
    "trial_seconds": "seconds for a trial",
    "tool_seconds": "seconds for a tool call",
}


class Protocol(Struct, frozen=True):
    benchmark: str
    commit: str | None
    content_hash: str | None
    followed: bool
    departures: list[str]


def protocol_of(info: RunInfo) -> Protocol | None:
    """None for a suite in our own format, and for an import, whose settings nobody recorded."""
    source = info.provenance
    if source.kind == "statebox" or info.imported_from is not None:
        return None
    departures = [*_departures(info), *source.departures]
    return Protocol(source.kind, source.commit, source.content_hash, not departures, departures)


def _departures(info: RunInfo) -> Iterator[str]:
    source = info.provenance
    if source.official_repeats not in (None, info.repeats):
        yield f"Repeats: {info.repeats}, where the protocol has {source.official_repeats}."
    if info.stop_early:
        yield "Each task stopped at its first failure."
    if (agent := info.players.get("agent")) and agent.scripted:
        yield "The agent is scripted, not a model."
    yield from _other_model(info, "user", source.official_user_model)
    yield from _other_model(info, "judge", source.official_judge_model)
    limits = info.settings.get("limits", {})
    for name, counted in _LIMITS.items():
        if limits.get(name) is not None:
            yield f"The limit on {counted} was set to {limits[name]}."
    if info.settings.get("faults"):
        yield "Faults were injected into tool calls."
    if info.settings.get("refine", {}).get("condition") not in (None, "baseline"):
        yield "The agent's replies were rewritten to clear a quality floor."
    if info.settings.get("state_only"):
        yield "Replies were not graded."


def _other_model(info: RunInfo, role: Role, official: str | None) -> Iterator[str]:
    player = info.players.get(role)
    if player and player.scripted:
        yield f"The {role} is scripted, where the protocol has {official or 'a model'}."
    elif official and not (player and _bare(player.name) == _bare(official)):
        yield f"The {role} is {player.name if player else 'absent'}, where the protocol has {official}."


def _bare(model: str) -> str:
    """A model's name without its provider."""
    return model.replace(":", "/").rpartition("/")[2].casefold()
