"""Who plays the agent, the user and the judge, from options and a models file."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from statebox.arguments import StrPath
from statebox.episode.agents import SCRIPTED_AGENTS
from statebox.episode.suite import Suite
from statebox.episode.trial import Role
from statebox.episode.turn import AgentFunction
from statebox.errors import InputError, did_you_mean
from statebox.models.address import address_of, describe, is_loopback
from statebox.models.chat import ChatModel
from statebox.models.connect import connect
from statebox.models.settings import Model
from statebox.rewriting.loop import CONDITIONS
from statebox.runs.agent_source import AgentSource, given_agent, named_agent, names_a_function
from statebox.runs.info import Player
from statebox.runs.wording import some

Settings = dict[str, Any]
"""Some of a Model's fields. With `stands_alone`, the role takes nothing from the agent's model."""
ModelChoice = str | Model | Mapping[str, Any] | None
Clients = Mapping[Role, ChatModel]
Key = TypeVar("Key")

_NO_MODEL: Mapping[Role, str] = {"user": "scripted", "judge": "none"}
_KEY = ("api_key", "api_key_env")
_OF_THE_SERVER = (*_KEY, "headers", "base_url", "price", "requests_per_minute", "tokens_per_minute")
_OF_THE_MODEL = ("params", "price", "requests_per_minute", "tokens_per_minute")


class Cast(Struct, frozen=True):
    agent: Model | str | AgentSource
    """A model, a built-in agent's name, or the user's own agent."""
    user: Model | None
    """None is the scripted user."""
    judge: Model | None
    evaluator: Model | None = None
    """The second model of the `external` condition."""
    rewriter: Model | None = None
    """Who rewrites the replies of an agent that is no model."""

    def models(self) -> dict[Role, Model]:
        roles: dict[Role, object] = {"agent": self.agent, "user": self.user, "judge": self.judge}
        roles |= {"evaluator": self.evaluator, "rewriter": self.rewriter}
        return {role: model for role, model in roles.items() if isinstance(model, Model)}

    def is_rate_limited(self) -> bool:
        return any(model.requests_per_minute or model.tokens_per_minute for model in self.models().values())

    def players(self) -> dict[Role, Player]:
        players: dict[Role, Player] = {"user": Player("scripted", scripted=True)}
        if isinstance(self.agent, str):
            players["agent"] = Player(self.agent, scripted=True)
        elif isinstance(self.agent, AgentSource):
            players["agent"] = self.agent.player
        return players | {role: player_of(model) for role, model in self.models().items()}


def player_of(model: Model) -> Player:
    public = describe(model)
    return Player(
        public.name, False, public.base_url, msgspec.json.decode(msgspec.json.encode(public.params))
    )


def choose_cast(
    agent: str | AgentFunction | AgentSource | None, settings: Mapping[Role, Settings], state_only: bool
) -> Cast:
    if not isinstance(agent, str | AgentSource | None):
        agent = given_agent(agent)
    elif isinstance(agent, str) and names_a_function(agent):
        agent = named_agent(agent)
    elif isinstance(agent, str) and agent not in SCRIPTED_AGENTS:
        raise InputError(
            f"There is no built-in agent {agent!r}. {did_you_mean(agent, SCRIPTED_AGENTS)} "
            "Name your own as module:name or file.py:name."
        )
    if (player := agent or choose_model("agent", settings)) is None:
        raise InputError("Name the agent: --model NAME, or --agent reference, sloppy, idle or module:name.")
    return Cast(
        player, choose_model("user", settings), None if state_only else choose_model("judge", settings)
    )


def gather_settings(
    choices: Mapping[Role, ModelChoice], models_file: StrPath | None, base_url: str | None = None
) -> dict[Role, Settings]:
    """Each role's settings: the file's, and over them those that were given directly."""
    settings: dict[Role, Settings] = {"agent": {}, "user": {}, "judge": {}, "evaluator": {}}
    if models_file is not None:
        from statebox.runs.models_file import read_models_file

        settings |= read_models_file(Path(models_file))
    for role, choice in choices.items():
        given = _as_settings(choice)
        if base_url and role == "agent":
            given["base_url"] = base_url
        settings[role] = given if isinstance(choice, Model) else _overlaid(settings[role], given, ("price",))
    return settings


def choose_model(role: Role, settings: Mapping[Role, Settings]) -> Model | None:
    """A user or judge takes from the agent's model whatever still fits the settings of its own."""
    own, main = settings[role], settings["agent"]
    if is_declined(role, own):
        return None
    inherits = role != "agent" and not own.get("stands_alone")
    merged = _overlaid(main, own, _OF_THE_MODEL) if inherits else dict(own)
    if "name" not in merged:
        if own:
            option = "--model" if role == "agent" else f"--{role}-model"
            raise InputError(f"The {role} has settings ({', '.join(own)}) but no model. Add {option} NAME.")
        return None
    url = merged.get("base_url")
    elsewhere = "name" in main and isinstance(url, str) and url != main.get("base_url")
    if elsewhere and not _has_key(merged) and is_loopback(address_of(Model("any", url)).base_url or ""):
        merged["api_key"] = ""  # OPENAI_API_KEY would stand in, though it is there for the agent's server.
    try:
        return msgspec.convert(merged, Model)
    except msgspec.ValidationError as error:
        raise InputError(f"A setting of the {role}'s model is wrong: {error}.") from None


def choose_refiners(
    conditions: Sequence[str], settings: Mapping[Role, Settings]
) -> tuple[Model, Model | None]:
    """The model that writes and rewrites, and the one that evaluates if a condition needs a second."""
    if (writer := choose_model("agent", settings)) is None:
        raise InputError("Name the model that writes the replies: --model NAME.")
    if not any(CONDITIONS[name].second_model for name in conditions):
        return writer, None
    evaluator = choose_model("evaluator", settings)
    if evaluator is None or (evaluator.name, evaluator.base_url) == (writer.name, writer.base_url):
        raise InputError(
            "The `external` condition needs a second model, other than --model. Give --evaluator-model NAME, "
            "or choose among baseline, threshold and critical."
        )
    return writer, evaluator


def is_declined(role: Role, own: Settings) -> bool:
    """Whether the role was told outright to do without a model."""
    return str(own.get("name", "")).casefold() == _NO_MODEL.get(role)


def _has_key(settings: Settings) -> bool:
    return any(settings.get(name) is not None for name in _KEY)


def _as_settings(choice: ModelChoice) -> Settings:
    if isinstance(choice, Model):
        return msgspec.structs.asdict(choice) | {"stands_alone": True}
    given = {"name": choice} if isinstance(choice, str) else dict(choice or {})
    for name in given:
        if name not in (known := Model.__struct_fields__):
            raise InputError(f"A model has no setting {name!r}. {did_you_mean(name, known)}")
    return given


def _overlaid(under: Settings, over: Settings, of_the_model: tuple[str, ...]) -> Settings:
    """`over` on top of `under`, less what belongs to a server or a model that `over` leaves."""
    dropped: set[str] = set(_KEY if _has_key(over) else ())
    url = under.get("base_url")
    if over.get("base_url", url) != url:
        dropped.update(_OF_THE_SERVER)
    elif "name" in over and "name" in under:
        providers = {address_of(Model(side["name"], url)).provider for side in (over, under)}
        dropped.update(_OF_THE_SERVER if len(providers) > 1 else ())
    if "name" in under and over.get("name", under["name"]) != under["name"]:
        dropped.update(of_the_model)
    merged = {name: value for name, value in under.items() if name not in dropped}
    if "params" in over:
        over = over | {"params": merged.get("params", {}) | over["params"]}
    return merged | over


def require_judge(suite: Suite) -> None:
    """For a command that grades replies and has no judge."""
    if needy := [task.id for task in suite.tasks.values() if task.needs_judge]:
        raise InputError(
            f"These tasks have questions for a judge, and none is set: {some(needy)}. "
            "Give --judge-model NAME, or --state-only to leave replies out."
        )


@asynccontextmanager
async def connected(models: Mapping[Key, Model], processes: int = 1) -> AsyncIterator[dict[Key, ChatModel]]:
    """Roles with equal settings share a client. Clients of one model on one server split its rate limits."""
    distinct: list[Model] = []
    for model in models.values():
        if model not in distinct:
            distinct.append(model)
    async with AsyncExitStack() as stack:
        clients = []
        for model in distinct:
            twins = sum(_quota(other) == _quota(model) for other in distinct)
            clients.append(connect(model.shared_by(processes * twins)))
            stack.push_async_callback(clients[-1].close)
        yield {role: clients[distinct.index(model)] for role, model in models.items()}


def _quota(model: Model) -> tuple[object, ...]:
    return model.name, model.base_url, model.requests_per_minute, model.tokens_per_minute
