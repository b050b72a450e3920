"""A trial as the bytes that a run file holds. Worker processes do this packing for themselves."""

import zlib
from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from statebox.episode.trial import Trial
from statebox.models.chat import Message
from statebox.state.change import Change

MOST_TRIAL_BYTES = 512 * 2**20
"""SQLite takes no row of over a billion bytes."""
_encoder = msgspec.msgpack.Encoder(enc_hook=str)
_summary = msgspec.msgpack.Decoder(Trial)
_prompt = msgspec.msgpack.Decoder(list[Message])
_detail = msgspec.msgpack.Decoder(tuple[list[Message], list[Change] | None])
_judgements = msgspec.msgpack.Decoder(dict[bytes, str])
_INTEGERS = range(-(2**63), 2**64)

Judgements = Mapping[bytes, str]
"""The judge's replies, each under a digest of its request."""


class PackedTrial(Struct, frozen=True):
    summary: bytes
    prompt: bytes
    """The opening system messages, which many trials share."""
    detail: bytes
    judgements: bytes | None = None


def pack(trial: Trial, judgements: Judgements | None = None) -> PackedTrial:
    prompt = list(takewhile(lambda message: message.role == "system", trial.messages))
    packed = PackedTrial(
        summary=encode(replace(trial, messages=[], journal=None)),
        prompt=encode(prompt),
        detail=zlib.compress(encode((trial.messages[len(prompt) :], trial.journal)), 1),
        judgements=encode(judgements) if judgements else None,
    )
    if len(packed.summary) + len(packed.detail) <= MOST_TRIAL_BYTES:
        return packed
    error = f"The trial's messages and changed rows take over {MOST_TRIAL_BYTES >> 20} MB, too much to store."
    lost = Trial(task=trial.task, repeat=trial.repeat, verdict="error", error=error, stop="error", journal=[])
    return pack(replace(lost, official="error" if trial.official else None, usage=trial.usage))


def unpack_summary(summary: bytes) -> Trial:
    return _summary.decode(summary)


def unpack(packed: PackedTrial) -> Trial:
    messages, journal = _detail.decode(zlib.decompress(packed.detail))
    return replace(
        unpack_summary(packed.summary), messages=_prompt.decode(packed.prompt) + messages, journal=journal
    )


def unpack_judgements(packed: bytes | None) -> Judgements:
    return _judgements.decode(packed) if packed else {}


def has_error(trial: Trial) -> bool:
    """Whether either verdict is missing through no fault of the agent's, so that the trial runs again."""
    return "error" in (trial.verdict, trial.official)


def total_cost(costs: Iterable[float | None]) -> float | None:
    """None when any part is unknown."""
    total = 0.0
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total


def cost_of(trial: Trial) -> float | None:
    return total_cost(usage.cost for usage in trial.usage.values())


def encode(value: Any) -> bytes:
    try:
        return _encoder.encode(value)
    except (UnicodeEncodeError, OverflowError):
        return _encoder.encode(_storable(msgspec.to_builtins(value, builtin_types=[bytes], enc_hook=str)))


def _storable(value: Any) -> Any:
    """A model can write half a surrogate pair or a 30-digit integer; MessagePack holds neither."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, int) and value not in _INTEGERS:
        return str(value)
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(item) for item in value]
    return value
