"""Sections of lines and tables, and their look in a terminal. Nothing in them is ever read as markup."""

import io
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Literal

from msgspec import Struct
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from statebox.terminal import printable

Tone = Literal["plain", "strong", "good", "bad", "warn", "quiet"]
_STYLES = {"plain": "", "strong": "bold", "good": "green", "bad": "red", "warn": "yellow", "quiet": "dim"}
TEXT_WIDTH = 100
SCREEN_ROWS = 5
"""How much of each list a report shows, so that it fits a screen."""


class Line(Struct, frozen=True):
    text: str
    tone: Tone = "plain"


class Table(Struct, frozen=True):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    """A letter for each column: l or r."""

    def without(self, *columns: str) -> "Table":
        kept = [name not in columns for name in self.header]
        header, *rows = (list(compress(row, kept)) for row in (self.header, *self.rows))
        return Table(header, rows, "".join(compress(self.align, kept)))


class Section(Struct, frozen=True):
    title: str
    parts: Sequence[Line | Table]


def more(left_out: int) -> list[Line]:
    return [Line(f"and {left_out:,} more", "quiet")] if left_out else []


def styled(text: str, tone: Tone = "plain") -> Text:
    return Text(printable(text), _STYLES[tone], overflow="fold")


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def renderable(sections: Iterable[Section]) -> RenderableType:
    pieces: list[RenderableType] = []
    for section in sections:
        body = Group(*map(_part, section.parts))
        pieces.append("")
        if section.title:
            pieces += [styled(one_line(section.title), "strong"), Padding(body, (0, 0, 0, 2), expand=False)]
        else:
            pieces.append(body)
    return Group(*pieces[1:])


def render(content: RenderableType, width: int = TEXT_WIDTH, colour: bool = False) -> str:
    buffer = io.StringIO()
    console = Console(
        file=buffer,
        width=width,
        color_system="standard" if colour else None,
        force_jupyter=False,
        legacy_windows=False,
    )
    console.print(content)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def as_text(sections: Iterable[Section]) -> str:
    return render(renderable(sections))


def _part(part: Line | Table) -> RenderableType:
    if isinstance(part, Line):
        return styled(one_line(part.text), part.tone)
    table = RichTable(box=None, pad_edge=False, header_style="dim")
    for name, side in zip(part.header, part.align, strict=True):
        table.add_column(styled(name), justify="right" if side == "r" else "left", overflow="fold")
    for row in part.rows:
        table.add_row(*(styled(one_line(cell)) for cell in row))
    return table
