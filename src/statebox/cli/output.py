"""What commands print: results to standard output, and all else to standard error."""

import os
import shutil
import sys
from typing import TYPE_CHECKING, TextIO

import click

from statebox.terminal import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from statebox.reporting.layout import Section


def results() -> TextIO:
    """The real standard output."""
    stream: TextIO = click.get_current_context().meta["results"]
    return stream


def say(result: object) -> None:
    print(printable(str(result)), file=results(), flush=True)


def tell(note: str) -> None:
    print(printable(note), file=sys.stderr, flush=True)


def json_text(value: object, indent: int | None = None) -> str:
    """Standard JSON in ASCII, which no terminal or code page can misread."""
    import json

    import msgspec

    return json.dumps(msgspec.json.decode(msgspec.json.encode(value, enc_hook=str)), indent=indent)


def answer(result: object, as_json: bool) -> None:
    say(json_text(result, indent=2) if as_json else result)


def answer_in_sections(result: object, sections: "list[Section]", as_json: bool) -> None:
    from statebox.reporting.layout import renderable

    if as_json:
        answer(result, as_json)
    else:
        draw(renderable(sections))


def draw(content: "RenderableType") -> None:
    from statebox.reporting.layout import render

    colour = results().isatty() and not os.environ.get("NO_COLOR")
    print(render(content, width(), colour=colour), file=results(), flush=True)


def width() -> int:
    from statebox.reporting.layout import TEXT_WIDTH

    return min(shutil.get_terminal_size().columns, 160) if results().isatty() else TEXT_WIDTH
