"""Take complaints through the journey, under one condition or, as a study, under several."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from statebox.arguments import StrPath, listed, require_count
from statebox.episode.blocking import wait_for
from statebox.episode.trial import Role
from statebox.errors import InputError
from statebox.models.settings import Model
from statebox.refining.carer import Carer, task_id
from statebox.refining.complaints import read_complaints
from statebox.refining.study import TARGET, Study, Terms, study_of
from statebox.rewriting.journey import Journey, load_journey
from statebox.rewriting.loop import CONDITIONS, Loop, condition_named
from statebox.runs.cast import (
    ModelChoice,
    choose_model,
    choose_refiners,
    connected,
    gather_settings,
    player_of,
)
from statebox.runs.concurrent import MOST_LIVE
from statebox.runs.dispatch import Dispatcher
from statebox.runs.file import RunFile
from statebox.runs.info import MOST_REPEATS, MOST_TRIALS, RunInfo, TaskInfo, stamp
from statebox.runs.ledger import Ledger
from statebox.runs.output import write
from statebox.runs.progress import Progress
from statebox.runs.resume import resume
from statebox.runs.run import require_prices

Seats = dict[tuple[Role, int], Model]
"""Each model under its role and its place in that role, since there may be several judges."""


def refine(
    complaints: StrPath,
    *,
    model: ModelChoice = None,
    condition: str | Sequence[str] = "threshold",
    out: StrPath = "refine.db",
    base_url: str | None = None,
    evaluator_model: ModelChoice = None,
    judge_model: ModelChoice | Sequence[ModelChoice] = None,
    models: StrPath | None = None,
    journey: StrPath | None = None,
    floor: float | None = None,
    max_iterations: int | None = None,
    column: str | None = None,
    n: int = 1,
    target: float = TARGET,
    html: StrPath | None = None,
    max_cost: float | None = None,
    concurrency: int = 32,
    server_moved: bool = False,
    progress: bool = False,
) -> Study:
    """Write a reply to each complaint at each stage, and store them in `out`, going on from what it holds.

    `condition` is a name, several, or "all". `judge_model` is a model or a list of them. Models are given
    as for `run`, and the other arguments are the options of `statebox refine`.
    """
    require_count("-n", n, MOST_REPEATS)
    require_count("--concurrency", concurrency, MOST_LIVE)
    if not 0 < target <= 1:
        raise InputError(f"--target is a share above 0 and up to 1, such as 0.9; got {target:g}.")
    conditions = _conditions(condition)
    route = load_journey(journey, floor, max_iterations)
    source, path = Path(complaints).expanduser(), Path(out).expanduser()
    texts = read_complaints(source, column)
    if html is not None and Path(html).expanduser().resolve() == source.resolve():
        raise InputError(f"--html would write over the complaints in {source}. Name another file.")
    if len(texts) * len(conditions) * n > MOST_TRIALS:
        raise InputError(f"A run holds at most {MOST_TRIALS:,} journeys. Lower -n, or split {source}.")
    seats = _seats(conditions, model, evaluator_model, judge_model, models, base_url)
    if max_cost is not None:
        require_prices(((role, seated) for (role, _), seated in seats.items()), max_cost)
    info = _described(source, texts, conditions, route, seats, n)

    async def play() -> str | None:
        async with connected(seats) as clients:
            writer, evaluator = clients["agent", 0], clients.get(("evaluator", 0))
            loops = {name: Loop(route, name, writer, evaluator) for name in conditions}
            carer = Carer(texts, loops, [client for (role, _), client in clients.items() if role == "judge"])
            with RunFile.write(path, info) as file:
                try:
                    _resume(file, info, server_moved)
                    ledger = Ledger(file, [task.id for task in info.tasks], max_cost)
                    with Progress(ledger.tally, progress) as shown:
                        await Dispatcher(ledger, carer, None, concurrency, None).play_all(shown)
                finally:
                    file.discard_if_empty()
        return ledger.why_stopped()

    stopped = wait_for(play())
    with RunFile.read(path) as file:
        study = replace(study_of(file, texts, target), stopped=stopped)
    if html is not None:
        from statebox.refining.page import study_page

        write(html, study_page(study))
    return study


def _conditions(given: str | Sequence[str]) -> list[str]:
    names = [name for part in listed(given) for name in part.split(",")]
    chosen = {condition_named(name) for name in names if name.strip().lower() != "all"}
    if not names:
        raise InputError("Name a condition, or `all`.")
    wants_all = any(name.strip().lower() == "all" for name in names)
    return [name for name in CONDITIONS if wants_all or name in chosen]


def _seats(
    conditions: Sequence[str],
    model: ModelChoice,
    evaluator_model: ModelChoice,
    judge_model: ModelChoice | Sequence[ModelChoice],
    models: StrPath | None,
    base_url: str | None,
) -> Seats:
    choices: dict[Role, ModelChoice] = {"agent": model, "evaluator": evaluator_model}
    writer, evaluator = choose_refiners(conditions, gather_settings(choices, models, base_url))
    if evaluator_model and not evaluator:
        raise InputError("--evaluator-model is used only by the `external` condition.")
    seats: Seats = {("agent", 0): writer}
    if evaluator:
        seats["evaluator", 0] = evaluator
    named = [judge_model] if isinstance(judge_model, str | Model | Mapping | None) else judge_model
    is_study = len(conditions) > 1
    # Outside a study, a judge is a cost that nobody asked for unless they name one.
    for place, choice in enumerate([choice for choice in named if choice] or [None] * is_study):
        if judge := choose_model("judge", gather_settings(choices | {"judge": choice}, models, base_url)):
            seats["judge", place] = judge
        elif is_study or len(named) > 1:
            raise InputError("Conditions are compared by a common judge, so --judge-model cannot be `none`.")
    return seats


def _described(
    source: Path, texts: Mapping[str, str], conditions: Sequence[str], journey: Journey, seats: Seats, n: int
) -> RunInfo:
    def digest(value: object) -> str:
        return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:12]

    terms = Terms(
        floor=journey.floor,
        max_iterations=journey.max_iterations,
        stages=[stage.name for stage in journey.stages],
        judges=[player_of(model) for (role, _), model in seats.items() if role == "judge"],
        complaints_digest=digest(sorted(texts.items())),
        rubrics_digest=digest(journey.stages),
    )
    return RunInfo(
        suite=source.name,
        # A complaint's conditions stand side by side, so that a run that stops early has spent alike on each.
        tasks=tuple(TaskInfo(task_id(name, id), name) for id in texts for name in conditions),
        repeats=n,
        players={role: player_of(model) for (role, place), model in seats.items() if place == 0},
        settings=msgspec.json.decode(msgspec.json.encode(terms)),
        **stamp(),
    )


def _resume(file: RunFile, wanted: RunInfo, server_moved: bool) -> None:
    """The judges stand among the settings, where `resume` does not look for a server that has moved."""
    judges = [info.settings.get("judges", []) for info in (file.info, wanted)]
    old, new = ([judge | {"base_url": None} for judge in listed] for listed in judges)
    if server_moved and old == new:
        resume(file, replace(wanted, settings=wanted.settings | {"judges": judges[0]}), server_moved)
        file.describe(replace(file.info, settings=wanted.settings))
    else:
        resume(file, wanted, server_moved)
