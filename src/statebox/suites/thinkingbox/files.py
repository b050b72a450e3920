"""The YAML files of a ThinkingBox dataset, read as ThinkingBox reads them."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from statebox.errors import InputError, did_you_mean
from statebox.state.text import read_text
from statebox.suites.outside.cache import cached, digest

T = TypeVar("T")
Tags = list[str] | dict[str, Any]


class Override(Struct):
    name: str
    override_description: str | None = None
    override_arg_description: dict[str, str] | None = None
    direct_response: str | None = None
    is_end_turn: bool = False


class BuiltinTool(Struct):
    name: str
    description: str
    input_schema: dict[str, Any]
    is_end_turn: bool = False


class Agent(Struct):
    system_instructions: str
    builtin_tools: list[BuiltinTool]


class Conftest(Struct):
    fixtures: dict[str, dict[str, Any]] = {}


class Scenario(Struct):
    world_state: dict[str, dict[str, Any]]
    tools: list[Override]
    bot_instructions: str | None = None
    tags: Tags = []
    fixtures: dict[str, dict[str, Any]] = {}


class HistoryRange(Struct):
    key: str
    start: int | str
    end: str


class Settings(Struct, kw_only=True):
    """What a test's YAML says."""

    scenario: str
    query: str
    user_context: str | None = None
    bot_instructions: str | None = None
    max_user_sim_turns: Annotated[int, Meta(ge=0)] = 10
    max_agent_sim_turns: Annotated[int, Meta(ge=0)] | None = None
    history: str | HistoryRange | None = None
    init: dict[str, dict[str, Any]] = {}
    format_query: bool = False
    tags: Tags = []


def parsed(text: str, path: Path, first_line: int = 1) -> Any:
    """The YAML's value, with dates as text, since it goes to servers as JSON."""
    import yaml

    try:
        return msgspec.to_builtins(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        raise InputError(f"{path}:{line}: this is not valid YAML: {error.problem}.") from None
    # PyYAML lets the last two through for a value that does not fit its tag.
    except (yaml.YAMLError, ValueError, RecursionError, LookupError, AttributeError) as error:
        raise InputError(f"{path}:{first_line}: this is not valid YAML: {error}") from None


def shaped(value: Any, kind: type[T], place: object) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}.") from None


def read(path: Path, kind: type[T]) -> T:
    text = read_text(path)
    value = cached("thinkingbox", digest("yaml", text), lambda: parsed(text, path))
    return shaped({} if value is None else value, kind, path)


def named_file(folder: Path, name: str, place: object) -> Path:
    path = folder / f"{name}.yaml"
    if not path.is_file():
        hint = did_you_mean(name, [file.stem for file in folder.glob("*.yaml")])
        raise InputError(f"{place}: there is no {folder.name} {name!r} in {folder}. {hint}")
    return path


def flat_tags(tags: Tags) -> list[str]:
    if isinstance(tags, list):
        return [tag.lower() if ":" in tag or tag.lower() == "skip" else tag for tag in tags]
    single = {"domain": tags.get("domain"), "eval": tags.get("eval_type")}
    return [
        *map(str, tags.get("labels") or ()),
        *(f"category:{value}" for value in tags.get("category") or ()),
        *(f"{name}:{value}" for name, value in single.items() if value),
        *(["skip"] if tags.get("skip") else []),
    ]
