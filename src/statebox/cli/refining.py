"""The command that rewrites replies until they clear a quality floor."""

from pathlib import Path
from typing import Annotated, Any

import typer

from statebox.cli import model_options as role
from statebox.cli import reports, running
from statebox.errors import InputError
from statebox.terminal import printable

commands = typer.Typer()

_EACH = "Once for all judges, or once for each."


@commands.command()
def refine(
    complaints: Annotated[
        Path, typer.Argument(metavar="COMPLAINTS", help="Text with one complaint a line, CSV or JSON Lines.")
    ],
    condition: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="baseline, threshold, critical, external or all. Repeatable.  [default: threshold]",
        ),
    ] = None,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="RUN", help="The run file.")] = Path(
        "refine.db"
    ),
    repeats: Annotated[
        int, typer.Option("--repeats", "-n", metavar="N", help="Journeys for each complaint.")
    ] = 1,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column or key that holds the complaint.")
    ] = None,
    journey: role.Journey = None,
    floor: Annotated[
        float | None, typer.Option(metavar="SCORE", help="From 1 to 10.  [default: the journey's]")
    ] = None,
    max_iterations: Annotated[
        int | None, typer.Option(metavar="N", help="Attempts at a reply.  [default: the journey's]")
    ] = None,
    model: role.Name = None,
    base_url: role.Url = None,
    api_key_env: role.KeyVariable = None,
    param: role.Parameters = None,
    price: role.Price = None,
    requests_per_minute: role.Rate = None,
    tokens_per_minute: role.Rate = None,
    evaluator_model: role.EvaluatorName = None,
    evaluator_base_url: role.Url = None,
    evaluator_api_key_env: role.KeyVariable = None,
    evaluator_param: role.Parameters = None,
    evaluator_price: role.Price = None,
    judge_model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Scores every final reply. Repeatable; the first decides.  [default in a study: --model]",
        ),
    ] = None,
    judge_base_url: Annotated[list[str] | None, typer.Option(metavar="URL", help=_EACH)] = None,
    judge_api_key_env: Annotated[list[str] | None, typer.Option(metavar="VARIABLE", help=_EACH)] = None,
    judge_price: Annotated[list[str] | None, typer.Option(metavar="IN,OUT[,CACHED]", help=_EACH)] = None,
    judge_param: role.Parameters = None,
    models: role.File = None,
    target: Annotated[
        float, typer.Option(metavar="SHARE", help="The success rate that counts as holding the floor.")
    ] = 0.9,
    max_cost: Annotated[
        float | None, typer.Option(metavar="DOLLARS", help="A cap for the whole run.")
    ] = None,
    concurrency: Annotated[int, typer.Option(metavar="N", help="Journeys at once.")] = 32,
    as_json: reports.AsJson = False,
    everything: Annotated[bool, typer.Option("--all", help="Print every reply.")] = False,
    html: reports.Html = None,
) -> None:
    """Answer complaints stage by stage, rewriting each reply until it clears a floor.

    Several conditions make a study, which compares them by one judge. Repeat the command to resume.
    """
    from statebox.refining.refine import refine
    from statebox.refining.study_text import study_summary

    rates = {"requests_per_minute": requests_per_minute, "tokens_per_minute": tokens_per_minute}
    with running.working("Finished journeys are kept. Repeat the command to go on."):
        study = refine(
            complaints,
            model=role.settings(model, base_url, api_key_env, param, price, **rates),
            evaluator_model=role.settings(
                evaluator_model, evaluator_base_url, evaluator_api_key_env, evaluator_param, evaluator_price
            ),
            judge_model=_judges(judge_model, judge_base_url, judge_api_key_env, judge_price, judge_param),
            models=models,
            condition=condition or "threshold",
            out=out,
            journey=journey,
            floor=floor,
            max_iterations=max_iterations,
            column=column,
            n=repeats,
            target=target,
            html=html,
            max_cost=max_cost,
            concurrency=concurrency,
            progress=True,
        )
    if study.stopped:
        typer.echo(printable(study.stopped), err=True)
    sections = study_summary(study, None) if everything else study_summary(study)
    reports.answer(study, sections, as_json, 0 if study.complete else 3)


def _judges(
    names: list[str] | None,
    urls: list[str] | None,
    variables: list[str] | None,
    prices: list[str] | None,
    parameters: list[str] | None,
) -> list[dict[str, Any]]:
    judges = len(names or [None])

    def for_each(option: str, values: list[str] | None) -> list[str] | list[None]:
        if values and len(values) not in (1, judges):
            raise InputError(f"Give --judge-{option} once, or once for each --judge-model.")
        return values * (judges // len(values)) if values else [None] * judges

    given = zip(
        for_each("model", names),
        for_each("base-url", urls),
        for_each("api-key-env", variables),
        for_each("price", prices),
        strict=True,
    )
    return [role.settings(name, url, variable, parameters, price) for name, url, variable, price in given]
