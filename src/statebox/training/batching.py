"""Gathering the turns of many live episodes into one call of the model."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct

from statebox.training.rollout import Sample

_QUIET_SECONDS = 0.01


class Request(Struct, frozen=True):
    prompt: tuple[int, ...]
    most: int
    seed: int


class Batcher:
    """A Sampler. A request's seed comes from its prompt, so that timing does not change what is drawn."""

    def __init__(self, generate: Callable[[Sequence[Request]], list[Sample]], seed: Sequence[int]) -> None:
        self._generate, self._seed = generate, tuple(seed)
        self._asked: Counter[int] = Counter()
        self._waiting: list[tuple[Request, asyncio.Future[Sample]]] = []
        self._serving: asyncio.Task[None] | None = None
        self.failure: Exception | None = None
        """What the model last raised. An episode would take it for its own error and carry on."""

    async def __call__(self, prompt: list[int], most: int) -> Sample:
        key = hash(ids := tuple(prompt))
        self._asked[key] += 1
        answer: asyncio.Future[Sample] = asyncio.get_running_loop().create_future()
        self._waiting.append((Request(ids, most, hash((*self._seed, key, self._asked[key]))), answer))
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        return await answer

    async def _serve(self) -> None:
        while self._waiting:
            gathered = 0
            while gathered < len(self._waiting):
                gathered = len(self._waiting)
                await asyncio.sleep(_QUIET_SECONDS)
            batch, self._waiting = sorted(self._waiting, key=lambda pair: pair[0].prompt), []
            try:
                # In a thread, so that tools and the user's model do not run out of time meanwhile.
                samples = await asyncio.to_thread(self._generate, [request for request, _ in batch])
            except Exception as error:
                self.failure = error
                for _, answer in batch:
                    if not answer.done():
                        answer.set_exception(error)
                continue
            for (_, answer), sample in zip(batch, samples, strict=True):
                if not answer.done():
                    answer.set_result(sample)
