"""One trial as the tokens that a trainer learns from."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from statebox.episode.episode import Episode
from statebox.episode.play import play
from statebox.episode.trial import Trial
from statebox.models.chat import Message, ModelLimitError
from statebox.models.names import routed
from statebox.training.chat import ChatFormat, Tools


class Sample(Struct, frozen=True):
    ids: list[int]
    """As they were drawn, with the token that ended them."""
    logprobs: list[float]
    message: Message | None = None
    """From a sampler that has a parser of its own."""


Sampler = Callable[[list[int], int], Awaitable[Sample]]
"""Takes the ids so far, and the most that it may add."""


class Room(Struct, frozen=True):
    """In tokens."""

    context: int
    message: int
    completion: int | None = None
    """For all that follows the prompt."""

    def left(self, prompt: int, completion: int = 0) -> int:
        return min(self.context - prompt, self.completion or self.context) - completion


class Rollout(Struct):
    trial: Trial
    prompt_ids: list[int]
    completion_ids: list[int]
    mask: list[int]
    """1 on what the model drew, and 0 on what the tools, the user and the template added."""
    logprobs: list[float]

    @property
    def reward(self) -> float | None:
        return reward_of(self.trial)


def reward_of(trial: Trial) -> float | None:
    return {"pass": 1.0, "fail": 0.0, "error": None}[trial.verdict]


def teaches(rewards: Sequence[float | None]) -> bool:
    """Whether any rollout of a group stands out from the others."""
    return len(set(rewards) - {None}) > 1


async def roll_out(episode: Episode, format: ChatFormat, sampler: Sampler, room: Room) -> Rollout:
    agent = _TokenAgent(format, sampler, room)
    trial = await play(episode, agent)
    mask = [0] * len(agent.mask) if trial.verdict == "error" else agent.mask
    return Rollout(trial, agent.prompt, agent.completion, mask, agent.logprobs)


def message_of(
    sample: Sample,
    prompt: list[int],
    format: ChatFormat,
    room: Room,
    tools: Tools,
    history: Sequence[Message],
) -> Message:
    """Raises ModelLimitError for a sample that was cut off: half a message is never acted on."""
    if not sample.ids or sample.ids[-1] not in format.stop_ids:
        is_long = len(sample.ids) >= room.message
        raise ModelLimitError("token_limit" if is_long else "context_limit", "The model ran out of room.")
    message = sample.message or format.read(sample.ids, prompt, tools)
    return replace(message, calls=routed(message.calls, tools, history))


class _TokenAgent:
    """Only ever appends: what it drew is never decoded and encoded again."""

    def __init__(self, format: ChatFormat, sampler: Sampler, room: Room) -> None:
        self._format, self._sampler, self._room = format, sampler, room
        self._seen = 0
        self.prompt: list[int] = []
        self.completion: list[int] = []
        self.mask: list[int] = []
        self.logprobs: list[float] = []

    async def act(self, episode: Episode) -> Message:
        messages, tools = episode.messages, episode.task.tools
        given: list[int] = []
        if not self._seen:
            self.prompt = self._format.prompt(messages, tools)
        else:
            given = self._format.continuation(messages, self._seen, tools)
            if given[:1] == self.completion[-1:]:  # Some models end their turn by opening the next.
                del given[0]
        left = self._room.left(len(self.prompt), len(self.completion) + len(given))
        if left < 1:
            raise ModelLimitError("context_limit", "The conversation outgrew the context.")
        self._append(given, [0.0] * len(given), 0)
        so_far, most = self.prompt + self.completion, min(left, self._room.message)
        sample = await self._sampler(so_far, most)
        sample = replace(sample, ids=sample.ids[:most], logprobs=sample.logprobs[:most])
        self._append(sample.ids, sample.logprobs, 1)
        self._seen = len(messages) + 1
        return message_of(sample, so_far, self._format, self._room, tools, messages)

    def _append(self, ids: list[int], logprobs: list[float], mask: int) -> None:
        self.completion += ids
        self.logprobs += logprobs
        self.mask += [mask] * len(ids)
