"""Options that choose a model for a role."""

import json
from typing import Annotated, Any

import typer

from statebox.errors import InputError

Name = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The agent's model: the server's name for it, or provider:model."),
]
UserName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The user's model, or `scripted`.  [default: --model]")
]
RunJudgeName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The judge's model, or `none`.  [default: --model]")
]
JudgeName = Annotated[str | None, typer.Option(metavar="NAME", help="The judge's model, or `none`.")]
EvaluatorName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The second model, which scores replies under `external`.")
]
Journey = Annotated[
    str | None, typer.Option(metavar="FILE", help="Your own rubrics, floor and iteration limit, as YAML.")
]
Url = Annotated[str | None, typer.Option(metavar="URL", help="Its OpenAI-compatible server.")]
KeyVariable = Annotated[str | None, typer.Option(metavar="VARIABLE", help="The variable that holds its key.")]
Parameters = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="Sent with its requests. Repeatable.")
]
Price = Annotated[str | None, typer.Option(metavar="IN,OUT[,CACHED]", help="Its dollars per million tokens.")]
Rate = Annotated[float | None, typer.Option(metavar="N", help="A rate limit to keep it under.")]
File = Annotated[
    str | None, typer.Option(metavar="FILE", help="Settings for each role, in our form or ThinkingBox's.")
]
# Where the judge is the only model, the agent's options reach it too.
SoleUrl = Annotated[
    str | None, typer.Option("--judge-base-url", "--base-url", metavar="URL", help="Its server.")
]
SoleKeyVariable = Annotated[
    str | None,
    typer.Option(
        "--judge-api-key-env", "--api-key-env", metavar="VARIABLE", help="The variable with its key."
    ),
]


def settings(
    name: str | None,
    base_url: str | None,
    api_key_env: str | None,
    parameters: list[str] | None,
    price: str | None = None,
    **more: float | None,
) -> dict[str, Any]:
    """Those of a Model's fields that were given."""
    given = {
        "name": name,
        "base_url": base_url,
        "api_key_env": api_key_env,
        "params": dict(map(_parameter, parameters)) if parameters else None,
        "price": None if price is None else _price(price),
    }
    return {field: value for field, value in (given | more).items() if value is not None}


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals):
        raise InputError(f"Write a parameter as NAME=VALUE, such as temperature=0.7; got {text!r}.")
    try:
        return name, json.loads(value.lower() if value.lower() in ("true", "false") else value)
    except ValueError:
        pass
    if value.startswith(("{", "[")):
        raise InputError(f"The value of the parameter {name} is not JSON: {value}")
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
        raise InputError(
            f"Write a price as INPUT,OUTPUT or INPUT,OUTPUT,CACHED, such as 2.5,10; got {text!r}."
        )
    return dict(zip(("input", "output", "cached"), amounts, strict=False))
