"""The geometry of the page's two charts. The template draws it as SVG."""

from collections.abc import Mapping, Sequence
from math import ceil

from msgspec import Struct

from statebox.reporting import words
from statebox.reporting.comparison import Entrant
from statebox.reporting.estimates import Interval

WIDTH, HEIGHT = 440, 230
LEFT, RIGHT, TOP, BOTTOM = 42, WIDTH - 22, 12, HEIGHT - 40
_COLOURS = 6
_DOTS_UP_TO = 25


class Dot(Struct, frozen=True):
    x: float
    y: float
    title: str


class Series(Struct, frozen=True, kw_only=True):
    name: str
    colour: int
    line: str = ""
    band: str = ""
    dashed: bool = False
    dots: Sequence[Dot] = ()


class Chart(Struct, frozen=True):
    x_title: str
    x_ticks: list[tuple[float, str]]
    series: list[Series]


def y_of(share: float) -> float:
    return round(BOTTOM - share * (BOTTOM - TOP), 1)


def curves(runs: Sequence[Entrant]) -> Chart | None:
    """pass^k and pass@k against k. Bands are drawn only where they would not bury each other."""
    last = max((max(run.pass_all) for run in runs if run.pass_all), default=0)
    if not last:
        return None

    def x_at(k: int) -> float:
        return x_of((k - 1) / (last - 1) if last > 1 else 0.5)

    def series(
        name: str, sign: str, colour: int, values: Mapping[int, float], intervals: Mapping[int, Interval]
    ) -> Series:
        edge = [(k, high) for k, (_, high) in intervals.items()]
        edge += [(k, low) for k, (low, _) in reversed(list(intervals.items()))]
        return Series(
            name=f"pass{sign}k{name}",
            colour=colour % _COLOURS,
            line=path_of([(x_at(k), y_of(value)) for k, value in values.items()]),
            band=path_of([(x_at(k), y_of(value)) for k, value in edge]) if len(runs) == 1 else "",
            dashed=sign == "@",
            dots=[
                Dot(x_at(k), y_of(value), f"pass{sign}{k}{name}: {words.estimate(values, intervals, k)}")
                for k, value in values.items()
                if len(values) <= _DOTS_UP_TO
            ],
        )

    drawn = []
    for index, run in enumerate(runs):
        name = f", {run.name}" if len(runs) > 1 else ""
        if run.pass_all and run.pass_all_interval:
            drawn.append(series(name, "^", index, run.pass_all, run.pass_all_interval))
        if run.pass_at and run.pass_at_interval:
            drawn.append(series(name, "@", index + (len(runs) == 1), run.pass_at, run.pass_at_interval))
    step = ceil(last / 4)
    ticks = sorted({1, last, *range(step, last - step // 2, step)})
    return Chart("k, the number of trials", [(x_at(k), str(k)) for k in ticks], drawn)


def frontier(runs: Sequence[Entrant], k: int) -> Chart | None:
    """pass^k against the cost of a trial, with a line through the runs that nothing beats on both."""
    offers = [
        (index, run, run.cost_per_trial, run.pass_all[k])
        for index, run in enumerate(runs)
        if run.cost_per_trial is not None and run.pass_all
    ]
    dearest = max((cost for _, _, cost, _ in offers), default=0) * 1.25
    if not dearest:
        return None
    best = sorted((x_of(cost / dearest), y_of(share)) for _, run, cost, share in offers if run.on_frontier)
    stairs = [
        point
        for (x, y), (end, _) in zip(best, [*best[1:], (RIGHT, 0)], strict=True)
        for point in ((x, y), (end, y))
    ]
    series = [Series(name="frontier", colour=_COLOURS, line=path_of(stairs), dashed=True)]
    for index, run, cost, share in offers:
        title = f"{run.name}: {words.percent(share)} at {words.dollars(cost)} a trial"
        dot = Dot(x_of(cost / dearest), y_of(share), title)
        series.append(Series(name=title, colour=index % _COLOURS, dots=[dot]))
    ticks = [(x_of(part), words.dollars(part * dearest)) for part in (0, 0.4, 0.8)]
    return Chart("cost of one trial", ticks, series)


def x_of(part: float) -> float:
    return round(LEFT + part * (RIGHT - LEFT), 1)


def path_of(points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{x},{y}" for x, y in points)
