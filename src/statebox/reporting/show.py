"""One trial: the conversation beside its changes and findings."""

from collections.abc import Sequence

from msgspec.structs import asdict

from statebox.arguments import StrPath
from statebox.episode.trial import Role, Trial
from statebox.errors import InputError, did_you_mean
from statebox.reporting.results import Participant, Results, reading
from statebox.reporting.words import spaced

_WHAT_A_FINAL_STATE_HIDES = {
    "reverted": "a write was undone, which leaves no trace in the final state",
    "rule": "a rule was broken on the way",
    "reply": "the reply was wrong",
    "unfinished": "the agent ran into a limit",
}


class ShownTrial(Trial, frozen=True, kw_only=True, omit_defaults=False):
    """A trial with who played it. `str()` gives the terminal text."""

    players: dict[Role, Participant]
    disagreement: str | None
    """Why our verdict and the benchmark's differ, where they do."""
    ignored_tables: tuple[str, ...]

    def __str__(self) -> str:
        from statebox.reporting.layout import TEXT_WIDTH, render
        from statebox.reporting.trial_text import trial_text

        return render(trial_text(self, TEXT_WIDTH))


def show(
    run: StrPath, task: str | None = None, repeat: int | None = None, *, disputed: bool = False
) -> ShownTrial:
    """One trial of a run. Whatever is not given is chosen: the first failure, else error, else pass.

    `task` is an id, or a part of one that no other has. With `disputed`, the choice is among trials where
    the benchmark's verdict differs from ours.
    """
    with reading(run) as results:
        trials = results.trials if task is None else results.by_task[_task_id(results, task)]
        where = f"{run}" if task is None else f"Task {task!r} in {run}"
        if not trials:
            raise InputError(f"{where} has no trials yet.")
        if repeat is not None:
            stored = sorted({trial.repeat for trial in trials})
            if repeat not in stored:
                raise InputError(f"{where} has no repeat {repeat}. It has: {', '.join(map(str, stored))}.")
            trials = [trial for trial in trials if trial.repeat == repeat]
        if disputed and not (trials := [trial for trial in trials if disagreement(trial)]):
            raise InputError(f"{where} has no trial on which the two verdicts differ.")
        chosen = _most_telling(trials)
        # A run in progress may have just removed an errored trial, to try it again.
        trial = results.file.trial(chosen.task, chosen.repeat) or chosen
        return ShownTrial(
            **asdict(trial),
            players=results.players,
            disagreement=disagreement(trial),
            ignored_tables=results.info.ignored_tables,
        )


def disagreement(trial: Trial) -> str | None:
    """Why one grader passes a trial that the other fails. None where they do not differ so."""
    if {trial.verdict, trial.official} != {"pass", "fail"}:
        return None
    theirs = f" Its reason: {trial.official_reason}" if trial.official_reason else ""
    if trial.verdict == "pass":
        return f"statebox finds nothing wrong, but the benchmark fails this trial by its own rules.{theirs}"
    reasons = dict.fromkeys(
        _WHAT_A_FINAL_STATE_HIDES.get(finding.kind)
        or f"its check lets a finding through ({spaced(finding.kind)} in {finding.table})"
        for finding in trial.findings
    )
    return f"The benchmark passes this trial, but {', and '.join(reasons) or 'statebox fails it'}.{theirs}"


def _most_telling(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: ("fail", "error", "pass").index(trial.verdict))


def _task_id(results: Results, given: str) -> str:
    if given in results.by_task:
        return given
    matches = [id for id in results.by_task if given.casefold() in id.casefold()]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f"{given!r} is part of {len(matches)} task ids, such as {' and '.join(matches[:2])}."
        )
    raise InputError(f"{results.file.path} has no task {given!r}. {did_you_mean(given, results.by_task)}")
