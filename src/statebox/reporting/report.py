"""Report on a run."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from statebox.arguments import StrPath, listed
from statebox.errors import InputError
from statebox.reporting.comparison import Comparison, comparison_of, on_common_tasks
from statebox.reporting.figures import Report, report_of
from statebox.reporting.output import as_markdown
from statebox.reporting.requirements import Requirement, no_regression
from statebox.reporting.results import Results, reading
from statebox.reporting.summary import summary
from statebox.runs.output import write


def report(
    run: StrPath,
    *,
    require: str | Sequence[str] = (),
    baseline: StrPath | None = None,
    shared: bool = False,
    html: StrPath | None = None,
    junit: StrPath | None = None,
    markdown: StrPath | None = None,
) -> Report:
    """Read a run, finished or not, and work out its figures.

    `require` holds conditions such as "pass^5>=0.8", and `baseline` requires no regression against that
    run (on the tasks that both have, with `shared`). The outcome is in `checks` and `exit_code`.
    `html`, `junit` and `markdown` name files to write.
    """
    requirements = [Requirement(text) for text in listed(require)]
    if shared and baseline is None:
        raise InputError("--shared needs a --baseline to share tasks with.")
    outputs = [
        Path(output).expanduser().resolve() for output in (html, junit, markdown) if output is not None
    ]
    if len(set(outputs)) < len(outputs):
        raise InputError("--html, --junit and --markdown each need a file of their own.")
    with reading(run) as results:
        found = report_of(results)
        found = replace(found, checks=[requirement.check(found) for requirement in requirements])
        if baseline is not None:
            comparison = _against(baseline, results, shared)
            found = replace(found, comparison=comparison, checks=[*found.checks, no_regression(comparison)])
        _write_files(found, results, html, junit, markdown)
        return found


def _against(baseline: StrPath, results: Results, shared: bool) -> Comparison:
    with reading(baseline) as earlier:
        if earlier.file.path.samefile(results.file.path):
            raise InputError(f"{baseline} is the run itself. Give --baseline the earlier run's own file.")
        return comparison_of(on_common_tasks([earlier, results], shared))


def _write_files(
    found: Report, results: Results, html: StrPath | None, junit: StrPath | None, markdown: StrPath | None
) -> None:
    if markdown is not None:
        write(markdown, [as_markdown(summary(found))])
    if junit is not None:
        from statebox.reporting.junit import as_junit

        write(junit, [as_junit(found, results)])
    if html is not None:
        from statebox.reporting.page.document import report_page

        write(html, report_page(found, results))
