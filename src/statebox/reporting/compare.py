"""Compare runs."""

from contextlib import ExitStack

from statebox.arguments import StrPath
from statebox.errors import InputError
from statebox.reporting.comparison import Comparison, comparison_of, on_common_tasks
from statebox.reporting.comparison_text import comparison_summary
from statebox.reporting.output import as_markdown
from statebox.reporting.results import reading
from statebox.runs.output import write


def compare(
    *runs: StrPath, shared: bool = False, html: StrPath | None = None, markdown: StrPath | None = None
) -> Comparison:
    """Rank runs, and pair each by task with the first, which is the baseline.

    Runs on different suites are refused; with `shared`, they are compared on the task ids that all have.
    `html` and `markdown` name files to write.
    """
    if len(runs) < 2:
        raise InputError("Give at least two runs to compare, the baseline first.")
    with ExitStack() as stack:
        paired = on_common_tasks([stack.enter_context(reading(run)) for run in runs], shared)
        comparison = comparison_of(paired)
        if markdown is not None:
            write(markdown, [as_markdown(comparison_summary(comparison))])
        if html is not None:
            from statebox.reporting.page.document import comparison_page

            write(html, comparison_page(comparison, paired))
        return comparison
