"""A model in this process, as a run's agent."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import Annotated

import msgspec
import torch
from msgspec import Meta, Struct

from statebox.arguments import StrPath
from statebox.errors import InputError
from statebox.models.chat import Message, ModelLimitError, Usage
from statebox.models.endpoint import Tokens
from statebox.models.prices import pricer_for
from statebox.models.settings import Model
from statebox.reporting.results import open_run
from statebox.runs.access import is_database
from statebox.training.batching import Batcher
from statebox.training.chat import Tools
from statebox.training.decoding import Decoder
from statebox.training.folders import located, weights_stamp
from statebox.training.loading import load_format, load_policy
from statebox.training.rollout import Room, message_of

# A run records a URL for each model. This one is never asked, and says that no price list applies.
_NO_SERVER = "http://localhost"


class _Sampling(Struct, frozen=True, forbid_unknown_fields=True):
    temperature: Annotated[float, Meta(ge=0, le=100)] = 1.0
    max_tokens: Annotated[int, Meta(ge=1)] = 2048
    context: Annotated[int, Meta(ge=1)] | None = None
    chat_template: str | None = None


class LocalModel:
    def __init__(self, model: Model, seed: int, run: StrPath) -> None:
        try:
            self._sampling = sampling = msgspec.convert(model.params, _Sampling)
        except msgspec.ValidationError as error:
            known = ", ".join(_Sampling.__struct_fields__)
            raise InputError(f"A local model takes the parameters {known}. {error}.") from None
        self._source = located(model.name)
        self._format, context = load_format(self._source, sampling.chat_template, sampling.context)
        self._room = Room(context, sampling.max_tokens)
        # So that a run is not resumed with other weights under the same name.
        params = model.params | weights_stamp(self._source)
        self.described = Model(model.name, _NO_SERVER, "", params, price=model.price)
        self._pricer = pricer_for(self.described) if model.price else None
        self._seed = (seed, _trials_in(Path(run).expanduser()))  # A resumed run must not repeat its draws.

    async def complete(
        self, messages: Sequence[Message], usage: Usage, tools: Tools = (), parallel_calls: bool | None = None
    ) -> Message:
        prompt = self._format.prompt(messages, tools)
        if (left := self._room.left(len(prompt))) < 1:
            problem = (
                f"The conversation has {len(prompt):,} tokens, and the context holds {self._room.context:,}."
            )
            if usage.requests:
                raise ModelLimitError("context_limit", problem)
            raise InputError(f"{problem} Use a longer context, or fewer `tools` and a shorter policy.")
        batcher, started = self._batcher, monotonic()
        sample = await batcher(prompt, min(left, self._room.message))
        usage.requests += 1
        usage.seconds += monotonic() - started
        usage.input_tokens += len(prompt)
        usage.output_tokens += len(sample.ids)
        usage.cost = self._pricer(Tokens(usage.input_tokens, usage.output_tokens)) if self._pricer else None
        return message_of(sample, prompt, self._format, self._room, tools, messages)

    async def close(self) -> None:
        """The weights go when this does."""

    @cached_property
    def _batcher(self) -> Batcher:
        """Loaded at the first request, which a finished run never makes."""
        weights = load_policy(self._source, self._format, all_weights_learn=False)
        weights.to(torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu")
        return Batcher(Decoder(weights, self._format.stop_ids, self._sampling.temperature), self._seed)


def _trials_in(run: Path) -> int:
    if not is_database(run):
        return 0
    with open_run(run) as file:
        return sum(1 for _ in file.summaries())
