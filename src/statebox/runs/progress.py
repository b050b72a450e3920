"""A run's counts so far, and their display on standard error."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Self

from statebox.episode.trial import Trial
from statebox.runs.rows import cost_of, has_error, total_cost
from statebox.runs.wording import count

_SECONDS_BETWEEN_BARS = 0.2
_SECONDS_BETWEEN_LINES = 15


class Tally:
    def __init__(self, total: int, cost: float | None) -> None:
        self.total = total
        self.cost = cost
        self.verdicts: Counter[str] = Counter()

    def count(self, trial: Trial) -> None:
        self.verdicts["error" if has_error(trial) else trial.verdict] += 1
        self.add_cost(trial)

    def add_cost(self, trial: Trial) -> None:
        self.cost = total_cost((self.cost, cost_of(trial)))

    @property
    def done(self) -> int:
        return self.verdicts.total()


class Progress:
    """A bar on a terminal, and elsewhere a plain line now and then."""

    def __init__(self, tally: Tally, shown: bool) -> None:
        self._tally = tally
        self._shown = shown
        self._began = self._last_line = time.monotonic()
        self._done_before = tally.done
        self._bar = None
        if shown and sys.stderr.isatty():
            from rich import console, progress

            self._bar = progress.Progress(
                progress.BarColumn(bar_width=20),
                progress.TextColumn("{task.description}", markup=False),
                console=console.Console(stderr=True),
                auto_refresh=False,
            )
            self._row = self._bar.add_task(self._line(), total=tally.total, completed=tally.done)

    def __enter__(self) -> Self:
        if self._done_before:
            advice = " To start anew, give --out another name." * (self._done_before == self._tally.total)
            self.note(
                f"Resuming: {self._done_before} of {self._tally.total} trials are already done.{advice}"
            )
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *exc: object) -> None:
        self._draw(last=True)
        if self._bar:
            self._bar.stop()

    def refresh(self) -> None:
        if time.monotonic() - self._last_line >= (
            _SECONDS_BETWEEN_BARS if self._bar else _SECONDS_BETWEEN_LINES
        ):
            self._draw(last=False)

    def note(self, text: str) -> None:
        if self._shown:
            print(text, file=sys.stderr, flush=True)

    def _draw(self, last: bool) -> None:
        line = self._line() + ("" if last else self._time_left())
        self._last_line = time.monotonic()
        if self._bar:
            self._bar.update(self._row, description=line, completed=self._tally.done, refresh=True)
        elif self._tally.done > self._done_before or not last:
            self.note(line)

    def _line(self) -> str:
        tally, verdicts = self._tally, self._tally.verdicts
        parts = [f"{tally.done}/{tally.total} trials", f"{verdicts['pass']} passed"]
        parts += [count(verdicts["error"], "error")]
        parts += [f"{verdicts['skipped']} skipped"] if verdicts["skipped"] else []
        return ", ".join([*parts, "cost unknown" if tally.cost is None else f"${tally.cost:.2f}"])

    def _time_left(self) -> str:
        if not (done := self._tally.done - self._done_before):
            return ""
        seconds = (time.monotonic() - self._began) * (self._tally.total - self._tally.done) / done
        return f", {timedelta(seconds=round(seconds))} left"


@contextmanager
def bar(title: str, total: int, is_shown: bool) -> Iterator[Callable[[], None]]:
    """For work other than a run. Each call of what it yields moves the bar on by one."""
    if not is_shown:
        yield lambda: None
        return
    from rich import console, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as shown:
        row = shown.add_task(title, total=total)
        yield lambda: shown.advance(row)
