"""Conditions that a run must meet, such as pass^5>=0.8."""

import operator
import re
from math import isclose

from statebox.errors import InputError, did_you_mean
from statebox.reporting import words
from statebox.reporting.comparison import Comparison
from statebox.reporting.comparison_text import TOO_FEW, shift_text
from statebox.reporting.figures import Check, Report
from statebox.reporting.scores import Scores

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_FORM = re.compile(r"(official\.)?([^<>=]+)(>=|<=|>|<)\$?(\d{1,15}(?:\.\d*)?|\.\d+)(%?)", re.ASCII)
_CURVE = re.compile(r"pass([@^])([1-9]\d{0,8})", re.ASCII)
_COSTS = ("cost", "cost_per_trial", "cost_per_success", "cost_per_dependable")
_COUNTS = ("dependable", "solved")
_INCOMPLETE = "the run is incomplete"


class Requirement:
    def __init__(self, text: str) -> None:
        self.text = text.strip()
        if not (form := _FORM.fullmatch("".join(text.split()).lower())):
            raise self._refusal("Write a figure, one of >= > <= <, and a number, in quotes: 'pass^5>=0.8'.")
        official, self.figure, self.operator, number, percent = form.groups()
        self.official, self.in_percent = bool(official), bool(percent)
        self.limit = float(number) / (100 if percent else 1)
        self.curve = _CURVE.fullmatch(self.figure)
        named = ("retention", *_COUNTS, *(() if official else _COSTS))
        if not self.curve and self.figure not in named:
            hint = did_you_mean(self.figure, ("pass^1", "pass@1", *named))
            raise self._refusal(f"There is no figure {self.figure!r}. {hint}")
        self.is_share = bool(self.curve or percent) or self.figure == "retention"
        if self.figure in _COSTS and percent:
            raise self._refusal("A cost is in dollars, not percent.")
        if self.is_share and self.limit > 1:
            raise self._refusal("That figure runs from 0 to 1: write 0.8 or 80%.")
        if self.figure in _COUNTS and not percent and "." in number:
            raise self._refusal("That figure counts tasks. For a share of them, write 80% or 100%.")

    def check(self, report: Report) -> Check:
        """Raises InputError where a complete run does not have the figure."""
        if not report.complete:
            return Check(self.text, None, _INCOMPLETE)
        value = self._value(report)
        if value is None:
            return Check(self.text, False, "too few passes for there to be such a figure")
        # 4/5 worked out as a product must still meet ">=0.8".
        rounded = self.limit if isclose(value, self.limit, rel_tol=1e-9) else value
        shown = words.dollars(value) if self.figure in _COSTS else f"{value:,}"
        shown = words.percent(value, 2) if self.is_share else shown
        return Check(self.text, _OPERATORS[self.operator](rounded, self.limit), f"it is {shown}")

    def _value(self, report: Report) -> float | None:
        scores: Scores | None = report.official if self.official else report
        if scores is None or scores.pass_all is None:
            raise self._refusal("This run has no official score.")
        last = report.repeats
        if self.curve and int(self.curve[2]) > last:
            raise self._refusal(f"This run has only {words.count(last, 'repeat')}.")
        if report.stop_early and self.figure not in ("dependable", "cost", f"pass^{last}"):
            raise self._refusal(f"This run stopped early, so it has only dependable, pass^{last} and cost.")
        if self.curve:
            return ((self.curve[1] == "@" and scores.pass_at) or scores.pass_all)[int(self.curve[2])]
        if self.figure in _COSTS and report.cost is None:
            raise self._refusal("This run's cost is unknown: a price or a token count is missing.")
        value: float | None = getattr(scores, self.figure)
        return value / scores.tasks if value and self.in_percent and self.figure in _COUNTS else value

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"Cannot check the requirement {self.text!r}. {reason}")


def no_regression(comparison: Comparison) -> Check:
    (difference,) = comparison.differences
    requirement = f"no regression against {comparison.runs[0].run}"
    if difference.verdict == "incomplete":
        return Check(requirement, None, _INCOMPLETE if comparison.runs[0].complete else "it is incomplete")
    shifts = shift_text(difference, comparison.k)
    if difference.regression is None:
        raise InputError(f"Cannot check for {requirement}: {shifts}. {TOO_FEW}")
    return Check(requirement, not difference.regression, shifts)
