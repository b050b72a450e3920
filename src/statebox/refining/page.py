"""A study as one page that needs no other file and no script."""

from collections.abc import Callable, Iterator
from importlib.resources import files

from statebox.refining import study_text
from statebox.refining.figures import Estimate, Figures
from statebox.refining.study import Study
from statebox.reporting.layout import SCREEN_ROWS, Section
from statebox.reporting.page.charts import Chart, Dot, Series, path_of, x_of, y_of
from statebox.reporting.page.document import Tile, template
from statebox.reporting.words import clip, dollars, percent, span
from statebox.rewriting.loop import CONDITIONS

_JOURNEYS_SHOWN = 500
_STAGES_NAMED = 6
_GREY = 6
_STYLE = """
.cards > .plot { flex: 1 1 340px; min-width: min(340px, 100%); }
summary { cursor: pointer; }
details p { margin: 4px 0 4px 16px; }
"""


def study_page(study: Study) -> Iterator[str]:
    return template(__package__, "page.html").generate(
        title=study.source,
        subtitle=f"{study_text.cast(study)}. {study_text.plan(study)}",
        style=(files("statebox.reporting.page") / "page.css").read_text("utf-8") + _STYLE,
        script_hash=None,
        tiles=[
            Tile(name, percent(rate.value), f"accepted; 95% interval {span(rate.interval)}%")
            for name, condition in study.conditions.items()
            if (rate := condition.success_rate) and rate.interval
        ],
        lead=[Section("", list(study_text.answer(study, SCREEN_ROWS)))],
        plots=[*_success_for_the_money(study), *_success_by_stage(study)],
        sections=list(study_text.tables(study)),
        replies=list(study_text.replies(study, _JOURNEYS_SHOWN)),
    )


def _success_for_the_money(study: Study) -> Iterator[tuple[str, Chart, str]]:
    """Spending is per reply here, so that a condition with no accepted reply has a place too."""
    measures: dict[str, tuple[Callable[[Figures], float | None], Callable[[float], str]]] = {
        "cost": (lambda figures: figures.cost, dollars),
        "tokens": (lambda figures: figures.tokens, study_text.tokens_text),
        "requests": (lambda figures: figures.requests, "{:.1f}".format),
    }
    rates = {name: c.success_rate for name, c in study.conditions.items() if c.success_rate}
    for unit, (measure, text) in measures.items():
        spent = {name: (measure(c) or 0) / c.replies for name, c in study.conditions.items() if c.replies}
        if not (spent and all(spent.values())):
            continue
        widest = max(spent.values()) * 1.25
        series = [_target(study)]
        for name, rate in rates.items():
            label = f"{name}: {percent(rate.value)} at {text(spent[name])}"
            series += _marks(name, label, [(x_of(spent[name] / widest), rate, label)])
        ticks = [(x_of(part), text(part * widest)) for part in (0, 0.4, 0.8)]
        note = "Higher and further left is better. Bars are 95% intervals."
        yield f"Success against {unit}", Chart(f"{unit} per reply", ticks, series), note
        return


def _success_by_stage(study: Study) -> Iterator[tuple[str, Chart, str]]:
    if not study.journeys:
        return
    stages = list(next(iter(study.conditions.values())).by_stage)
    series = [_target(study)]
    for place, (name, condition) in enumerate(study.conditions.items()):
        aside = (place - (len(study.conditions) - 1) / 2) * 0.16
        points = [
            (x_of((step + 0.5 + aside) / len(stages)), rate, f"{name}, {stage}: {study_text.rate_text(rate)}")
            for step, (stage, figures) in enumerate(condition.by_stage.items())
            if (rate := figures.success_rate)
        ]
        series += _marks(name, name, points)
    ticks = [
        (x_of((step + 0.5) / len(stages)), clip(stage, 40) if len(stages) <= _STAGES_NAMED else str(step + 1))
        for step, stage in enumerate(stages)
    ]
    yield "Success by stage", Chart("stage", ticks, series), "Bars are 95% intervals."


def _target(study: Study) -> Series:
    line = path_of([(x_of(part), y_of(study.target)) for part in (0, 1)])
    return Series(name=f"target, {study.target * 100:g}%", colour=_GREY, line=line, dashed=True)


def _marks(condition: str, label: str, points: list[tuple[float, Estimate, str]]) -> list[Series]:
    """A bar for each interval, which has no name and so no place in the legend, and then the dots."""
    colour = list(CONDITIONS).index(condition)
    bars = [
        Series(name="", colour=colour, line=path_of([(x, y_of(end)) for end in rate.interval or ()]))
        for x, rate, _ in points
    ]
    dots = [Dot(x, y_of(rate.value), title) for x, rate, title in points]
    return [*bars, Series(name=label, colour=colour, dots=dots)]
