"""A study in words, the same in the terminal and on the page."""

from collections.abc import Callable, Iterator, Sequence

from statebox.episode.refinement import Refinement
from statebox.refining.figures import Estimate, Figures
from statebox.refining.study import Answered, Study
from statebox.reporting.layout import SCREEN_ROWS, Line, Section, Table, more
from statebox.reporting.words import ABSENT, clip, count, dollars, percent, span

_TEXT_LENGTH = 1000


def study_summary(study: Study, rows: int | None = SCREEN_ROWS) -> list[Section]:
    """Lists are cut to `rows`; None keeps all. A study lists its replies only then."""
    sections = [
        Section("", [Line(f"{study.source}: {cast(study)}", "strong"), Line(plan(study))]),
        Section("", list(answer(study, rows))),
        *tables(study),
    ]
    if rows is None or len(study.conditions) == 1:
        sections += replies(study, rows)
    return sections


def cast(study: Study) -> str:
    parts = [f"model {study.model}", *([f"evaluator {study.evaluator}"] if study.evaluator else [])]
    return ", ".join([*parts, *(f"judge {name}" for name in study.judges)])


def plan(study: Study) -> str:
    stages = len(next(iter(study.conditions.values())).by_stage)
    sizes = [count(study.complaints, "complaint"), count(stages, "stage")]
    sizes += [count(len(study.conditions), "condition")]
    sizes += [count(study.repeats, "repeat")] if study.repeats > 1 else []
    cost = "Cost unknown." if study.cost is None else f"{dollars(study.cost)} in all."
    limits = f"Floor {study.floor:g}, at most {count(study.max_iterations, 'attempt')}."
    return f"{' x '.join(sizes)}. {limits} {cost}"


def answer(study: Study, rows: int | None) -> Iterator[Line]:
    if not study.complete:
        errors = sum(study.errors.values())
        yield Line(
            f"INCOMPLETE: {count(errors, 'journey')} ended in an error and {study.missing:,} did not run. "
            "The figures leave them out. Repeat the command to finish.",
            "warn",
        )
        yield from (
            Line(f"{times:,} x {error}", "warn") for error, times in list(study.errors.items())[:rows]
        )
    elif len(study.conditions) > 1:
        yield from _best_buy(study)
    every = [reply for journey in study.journeys for reply in journey.replies]
    if len(study.conditions) == 1 and every:
        below = sum(reply.below_floor for reply in every)
        text = f"Replies below the floor, for a person to take over: {below:,} of {len(every):,}."
        yield Line(text, "bad" if below else "good")
    if study.judge_takes_part:
        yield Line(
            f"The judge, {study.judges[0]}, also wrote or evaluated these replies, and may favour them. "
            "Name another with --judge-model.",
            "warn",
        )


def _best_buy(study: Study) -> Iterator[Line]:
    bar = f"the floor on {study.target * 100:g}% of replies"
    if not (holding := study.holding()):
        yield Line(f"No condition holds {bar}.", "bad")
    elif study.cheapest is None:
        yield Line(f"These hold {bar}: {', '.join(holding)}. Neither cost nor tokens can rank them.", "warn")
    else:
        by = f", by {study.cheapest_by} per accepted reply" if study.cheapest_by else ""
        yield Line(f"Cheapest condition that holds {bar}{by}: {study.cheapest}.", "good")
        rate = study.conditions[study.cheapest].success_rate
        if rate and rate.interval and rate.interval[0] < study.target:
            low = percent(rate.interval[0], 0)
            yield Line(f"Its interval reaches down to {low}: more complaints would settle it.", "quiet")


def tables(study: Study) -> Iterator[Section]:
    if not study.journeys:
        return
    whose = f"the judge, {study.judges[0]}" if study.judges else "the loop's own score"
    note = f"Success is by {whose}. Tokens and cost are per accepted reply"
    note += ", without the judges." if study.judges else "."
    whole = _table(study, "condition", list(study.conditions.items()), own=bool(study.judges))
    yield Section("Conditions, with 95% intervals", [whole, Line(note, "quiet")])
    for name, condition in study.conditions.items():
        yield Section(
            f"By stage: {name}", [_table(study, "stage", list(condition.by_stage.items()), own=False)]
        )
    if study.agreement:
        header = ["judges", "kappa on scores", "kappa on the floor", "same side", "second less first"]
        rows = [
            [
                " and ".join(pair.judges),
                *(ABSENT if k is None else f"{k:z.2f}" for k in (pair.score_kappa, pair.floor_kappa)),
                percent(pair.same_side),
                f"{pair.mean_difference:+z.2f}",
            ]
            for pair in study.agreement
        ]
        note = "Kappa is 1 for full agreement and 0 for chance. It is absent if no score differs."
        yield Section("Agreement between judges", [Table(header, rows, "lrrrr"), Line(note, "quiet")])


def _table(study: Study, heading: str, groups: Sequence[tuple[str, Figures]], own: bool) -> Table:
    columns: dict[str, Callable[[Figures], str]] = {
        "success": lambda f: rate_text(f.success_rate),
        "by the loop": lambda f: percent(f.own_success_rate.value if f.own_success_rate else None, 0),
        "iterations": lambda f: _ranged(f.iterations, "{:.2f}".format, "{:.1f}".format),
        "tokens": lambda f: _ranged(f.tokens_per_accepted, tokens_text, tokens_text),
        "cost": lambda f: _ranged(f.cost_per_accepted, dollars, lambda end: dollars(float(f"{end:.2g}"))[1:]),
    }
    if not own:
        del columns["by the loop"]
    if not any(condition.cost for condition in study.conditions.values()):
        del columns["cost"]
    rows = [[name, *(cell(figures) for cell in columns.values())] for name, figures in groups]
    return Table([heading, *columns], rows, "l" + "r" * len(columns))


def rate_text(rate: Estimate | None) -> str:
    return f"{percent(rate.value)} ({span(rate.interval)})" if rate and rate.interval else ABSENT


def tokens_text(tokens: float) -> str:
    return f"{tokens:,.0f}"


def _ranged(found: Estimate | None, value: Callable[[float], str], end: Callable[[float], str]) -> str:
    if found is None:
        return ABSENT
    if found.interval is None or found.interval[0] == found.interval[1]:
        return value(found.value)
    return f"{value(found.value)} ({end(found.interval[0])}-{end(found.interval[1])})"


def replies(study: Study, limit: int | None) -> Iterator[Section]:
    """Journeys that need a person come first."""
    ranked = sorted(study.journeys, key=lambda journey: not any(r.below_floor for r in journey.replies))
    for journey in ranked[:limit]:
        yield _journey(journey, study.repeats > 1, whole=limit is None)
    if left_out := len(ranked[limit:]) if limit else 0:
        yield Section("", [*more(left_out), Line("--all or --json gives every reply.", "quiet")])


def _journey(journey: Answered, repeated: bool, whole: bool) -> Section:
    def shown(text: str) -> str:
        return text if whole else clip(text, _TEXT_LENGTH)

    lines = [Line(shown(journey.complaint), "quiet")]
    for reply in journey.replies:
        lines.append(
            Line(
                f"{reply.stage} ({_marks(reply)}): {shown(reply.text)}",
                "bad" if reply.below_floor else "plain",
            )
        )
    repeat = f", repeat {journey.repeat}" if repeated else ""
    return Section(f"Complaint {journey.id}, {journey.condition}{repeat}", lines)


def _marks(reply: Refinement) -> str:
    marks = ["BELOW THE FLOOR"] if reply.below_floor else []
    marks += [f"score {reply.score:g}", count(reply.iterations, "attempt")]
    return ", ".join([*marks, *(f"judged {score:g}" for score in reply.judged[:1])])
