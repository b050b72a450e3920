"""A run as JUnit XML: a test for each task, and one for each requirement."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from statebox.reporting import words
from statebox.reporting.diagnosis import task_problem
from statebox.reporting.figures import Report
from statebox.reporting.results import Results
from statebox.terminal import printable

# With the control characters that `printable` escapes, all that XML 1.0 cannot hold.
_NONCHARACTERS = {0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"}
_PROBLEMS = {True: None, False: "failure", None: "error"}


class _Case(NamedTuple):
    group: str
    name: str
    passed: bool | None
    explanation: str
    seconds: float = 0.0


def as_junit(report: Report, results: Results) -> str:
    root = Element("testsuites", name="statebox")
    _add_suite(root, f"{report.suite} ({words.cast(report.players)})", list(_task_cases(report, results)))
    if report.checks:
        cases = [_Case("requirements", c.requirement, c.met, c.detail) for c in report.checks]
        _add_suite(root, "requirements", cases)
    for total in ("tests", "failures", "errors"):
        root.set(total, str(sum(int(suite.attrib[total]) for suite in root)))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _task_cases(report: Report, results: Results) -> Iterator[_Case]:
    for task in results.tasks:
        passed = report.by_task[task.id].dependable
        yield _Case(
            ".".join(dict.fromkeys(filter(None, (report.suite, task.domain)))),
            task.id,
            passed,
            "" if passed else task_problem(results, task.id),
            sum(trial.seconds or 0 for trial in results.by_task[task.id]),
        )


def _add_suite(root: Element, name: str, cases: list[_Case]) -> None:
    problems = [_PROBLEMS[case.passed] for case in cases]
    counts = {"tests": len(cases), "failures": problems.count("failure"), "errors": problems.count("error")}
    suite = SubElement(root, "testsuite", {"name": _text(name)} | {k: str(n) for k, n in counts.items()})
    for case, problem in zip(cases, problems, strict=True):
        names = {"classname": _text(case.group), "name": _text(case.name), "time": f"{case.seconds:.3f}"}
        element = SubElement(suite, "testcase", names)
        if problem:
            explanation = _text(case.explanation)
            SubElement(element, problem, message=explanation.partition("\n")[0]).text = explanation


def _text(text: str) -> str:
    return printable(text).translate(_NONCHARACTERS)
