"""Run a base and a trained model on tasks that neither has seen, and compare them."""

from collections.abc import Mapping, Sequence
from os import fspath
from pathlib import Path
from typing import Any

from msgspec import Struct

from statebox.arguments import StrPath
from statebox.episode.blocking import wait_for
from statebox.errors import InputError
from statebox.reporting import words
from statebox.reporting.compare import compare
from statebox.reporting.comparison import Comparison
from statebox.reporting.comparison_text import differences
from statebox.reporting.layout import SCREEN_ROWS, Line, Section, Table, as_text
from statebox.reporting.results import open_run
from statebox.runs.cast import ModelChoice
from statebox.runs.run import run
from statebox.runs.wording import some
from statebox.suites.load import load_suite
from statebox.training.folders import RECORD, record_of
from statebox.training.leaks import fingerprints
from statebox.training.pool import training_suite
from statebox.training.run_local import run_local
from statebox.training.stage import supporting_cast


class Standing(Struct, frozen=True):
    """One model's figures. They are None while its run is incomplete."""

    model: str
    run: str
    pass_at_1: float | None
    dependable: int | None
    solved: int | None
    cost_per_dependable: float | None
    """Dollars for the whole run, over the dependable tasks. None with no price."""
    tokens_per_dependable: float | None
    """The same in the agent's tokens, which needs no price."""


class Proof(Struct, frozen=True):
    tasks: int
    repeats: int
    complete: bool
    base: Standing
    trained: Standing
    coverage_lost: list[str] | None
    """Tasks that the base model passed at least once and the trained one never."""
    comparison: Comparison

    def __str__(self) -> str:
        def row(name: str, cell: Any) -> list[str]:
            return [name, cell(self.base), cell(self.trained)]

        rows = [
            row("pass@1", lambda s: words.percent(s.pass_at_1)),
            row("dependable tasks", lambda s: _whole(s.dependable)),
            row("passed at least once", lambda s: _whole(s.solved)),
            ["coverage lost", "", _whole(None if self.coverage_lost is None else len(self.coverage_lost))],
            row("cost per dependable task", lambda s: words.dollars(s.cost_per_dependable)),
            row("tokens per dependable task", lambda s: _whole(s.tokens_per_dependable)),
        ]
        title = Line(f"{words.count(self.tasks, 'held-out task')} x {self.repeats}", "strong")
        table = Table(["", "base", "trained"], rows, "lrr")
        return as_text([Section("", [title, table]), *differences(self.comparison, SCREEN_ROWS)])


def prove(
    suite: StrPath,
    *,
    base: StrPath,
    trained: StrPath,
    out: StrPath = "proof",
    n: int = 20,
    pools: Sequence[StrPath] = (),
    base_url: str | None = None,
    trained_url: str | None = None,
    settings: Mapping[str, Any] = {},
    tasks: Sequence[str] = (),
    user_model: ModelChoice = None,
    judge_model: ModelChoice = None,
    **options: Any,
) -> Proof:
    """Play each task `n` times with each model, into base.db and trained.db in the folder `out`.

    A model is loaded here, or asked at its URL. `settings` are a Model's fields for both, such as `params`
    and `price`. `pools` names what they were trained on, where no folder says so. `options` go to `run`.
    """
    _refuse_seen_tasks(suite, tasks, base, trained, pools)
    # Both must meet the same user and judge, so neither role may default to the agent's model.
    cast = supporting_cast(user_model, judge_model, options.pop("models", None), state_only=False)
    user, judge = cast.user or "scripted", cast.judge or "none"
    paths = [Path(out).expanduser() / name for name in ("base.db", "trained.db")]
    for model, url, path in zip((base, trained), (base_url, trained_url), paths, strict=True):
        agent = {**settings, "name": fspath(model)} | ({"base_url": url} if url else {})
        (run if url else run_local)(
            suite, model=agent, user_model=user, judge_model=judge, n=n, out=path, tasks=tasks, **options
        )
    comparison = compare(*paths)
    before, after = (_standing(comparison, place, model) for place, model in enumerate((base, trained)))
    lost = comparison.differences[0].coverage_lost
    return Proof(comparison.tasks, n, comparison.complete, before, after, lost, comparison)


def _refuse_seen_tasks(
    suite: StrPath, select: Sequence[str], base: StrPath, trained: StrPath, pools: Sequence[StrPath]
) -> None:
    if record_of(trained) is None and not pools:
        raise InputError(f"{trained} has no {RECORD} to say what it was trained on. Give that as --pool.")
    seen = {mark for model in (base, trained) if (record := record_of(model)) for mark in record.seen}
    for pool in pools:
        wait_for((taught := training_suite(pool)).close())
        seen.update(mark for task in taught.tasks.values() for mark in fingerprints(task))
    wait_for((held_out := load_suite(suite, select)).close())
    if known := [task.id for task in held_out.tasks.values() if not seen.isdisjoint(fingerprints(task))]:
        raise InputError(
            f"These tasks were in training, so they prove nothing: {some(known)}. "
            "Use others, such as those of `statebox generate WORLD --split test`."
        )


def _standing(comparison: Comparison, place: int, model: StrPath) -> Standing:
    entrant = comparison.runs[place]
    with open_run(entrant.run) as file:
        used = [usage for trial in file.summaries() if (usage := trial.usage.get("agent"))]
        tokens = sum(usage.input_tokens + usage.output_tokens for usage in used)
    return Standing(
        fspath(model),
        entrant.run,
        entrant.pass_rate,
        entrant.dependable,
        entrant.solved,
        entrant.cost_per_dependable,
        tokens / entrant.dependable if tokens and entrant.dependable else None,
    )


def _whole(number: float | None) -> str:
    return words.ABSENT if number is None else f"{number:,.0f}"
