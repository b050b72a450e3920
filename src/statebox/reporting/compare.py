"""Compare runs."""

from statebox.errors import InputError
from statebox.reporting.comparison import Comparison, comparison_of, reading_together
from statebox.reporting.comparison_text import comparison_summary
from statebox.reporting.output import as_markdown, write
from statebox.reporting.results import RunPath


def compare(
    *paths: RunPath, shared: bool = False, html: RunPath | None = None, markdown: RunPath | None = None
) -> Comparison:
    """Rank runs, and pair each by task with the first, which is the baseline.

    Runs on different suites are refused; with `shared`, they are compared on the task ids that all have.
    `html` and `markdown` name files to write.
    """
    if len(paths) < 2:
        raise InputError("Give at least two runs to compare, the baseline first.")
    with reading_together(paths, shared) as runs:
        comparison = comparison_of(runs)
        if markdown is not None:
            write(markdown, [as_markdown(comparison_summary(comparison))])
        if html is not None:
            from statebox.reporting.page.document import comparison_page

            write(html, comparison_page(comparison, runs))
        return comparison
