"""The options that choose a model for a role. They reach the command as one dict of a Model's fields."""

import json
from collections.abc import Sequence
from typing import Any

import click
from click import option

from statebox.cli.options import Decorator, pair, path, together
from statebox.errors import InputError


def _parameter(text: str) -> tuple[str, Any]:
    name, value = pair(text)
    try:
        return name, json.loads(value.lower() if value.lower() in ("true", "false") else value)
    except ValueError:
        pass
    if value.startswith(("{", "[")):
        raise ValueError(f"The value of the parameter {name} is not JSON: {value}")
    try:
        return name, float(value)
    except ValueError:
        return name, value


def _price(text: str) -> dict[str, float]:
    try:
        amounts = [float(part.strip().removeprefix("$")) for part in text.split(",")]
    except ValueError:
        amounts = []
    if len(amounts) not in (2, 3):
        raise ValueError(
            f"Write a price as INPUT,OUTPUT or INPUT,OUTPUT,CACHED, such as 2.5,10; got {text!r}."
        )
    return dict(zip(("input", "output", "cached"), amounts, strict=False))


# By the end of its flag: the Model's field, the type, the placeholder and the help.
_SETTINGS: dict[str, tuple[str, Any, str, str]] = {
    "model": ("name", str, "NAME", "The {}'s model"),
    "base-url": ("base_url", str, "URL", "The {}'s OpenAI-compatible server"),
    "api-key-env": ("api_key_env", str, "VARIABLE", "The variable that holds the {}'s key"),
    "param": ("params", _parameter, "NAME=VALUE", "Sent with the {}'s requests"),
    "price": ("price", _price, "IN,OUT[,CACHED]", "The {}'s dollars per million tokens"),
    "requests-per-minute": ("requests_per_minute", float, "N", "A rate limit for the {}"),
    "tokens-per-minute": ("tokens_per_minute", float, "N", "A rate limit for the {}"),
}


def setting(role: str, name: str, more: str = ".", *aliases: str, many: bool = False) -> Decorator:
    field, type, metavar, help = _SETTINGS[name]

    def gather(context: click.Context, _: click.Parameter, value: Any) -> None:
        fields = context.params.setdefault("model" if role == "agent" else f"{role}_model", {})
        if value not in (None, ()):
            fields[field] = dict(value) if name == "param" else value

    return option(
        f"--{name}" if role == "agent" else f"--{role}-{name}",
        *aliases,
        type=type,
        metavar=metavar,
        help=help.format(role) + (". Repeatable." if name == "param" else more),
        multiple=many or name == "param",
        expose_value=False,
        callback=gather,
    )


def _role(role: str, more: str) -> Decorator:
    others = (setting(role, name) for name in ("base-url", "api-key-env", "param", "price"))
    return together(setting(role, "model", more), *others)


def user_and_judge(user: str = "scripted", judge: str = "none") -> Decorator:
    """The arguments say what each role defaults to."""
    return together(
        _role("user", f", or `scripted`.  [default: {user}]"),
        _role("judge", f", or `none`.  [default: {judge}]"),
        models_file,
    )


def one_for_each_judge(given: dict[str, Any]) -> Sequence[dict[str, Any]]:
    """The settings that `judges` gathered, split by judge."""
    count = len(given.get("name", [None]))
    each = {field: values for field, values in given.items() if field != "params"}
    for name, (field, *_) in _SETTINGS.items():
        if field in each and len(each[field]) not in (1, count):
            raise InputError(f"Give --judge-{name} once, or once for each --judge-model.")
    return [given | {field: v[number % len(v)] for field, v in each.items()} for number in range(count)]


models_file = option(
    "--models", type=path, metavar="FILE", help="Settings for each role, in our form or ThinkingBox's."
)
server_moved = option("--server-moved", is_flag=True, help="Resume although a model's host or port changed.")
agent = together(
    _role("agent", ": the server's name for it, or provider:model."),
    setting("agent", "requests-per-minute"),
    setting("agent", "tokens-per-minute"),
)
evaluator = _role("evaluator", ", which scores replies under `external`.")
# Where the judge is the only model, the agent's options reach it too.
judge_alone = together(
    setting("judge", "model", ", or `none`."),
    *(setting("judge", name, ".", f"--{name}") for name in ("base-url", "api-key-env", "param", "price")),
    models_file,
)
judges = together(
    setting("judge", "model", ". Repeatable; the first decides.  [default in a study: --model]", many=True),
    *(setting("judge", name, ": once, or once for each.", many=True) for name in ("base-url", "api-key-env")),
    setting("judge", "param"),
    setting("judge", "price", ": once, or once for each.", many=True),
)
