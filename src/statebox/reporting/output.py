"""Reports as Markdown."""

import re
from collections.abc import Iterable, Sequence

from statebox.reporting.layout import Line, Section, Table, one_line

# Inline markup and maths, the start of a list, and what GitHub would turn into a link.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|:(?=//)|(?<=www)\.|(?<=\d)[.)](?= )")
_MENTION = re.compile(r"(?<!\w)@|@(?=\S+\.\w)")


def as_markdown(sections: Iterable[Section]) -> str:
    blocks = []
    for section in sections:
        if section.title:
            blocks.append(f"### {_escaped(section.title)}")
        blocks += [_line(part) if isinstance(part, Line) else _table(part) for part in section.parts]
    return "\n\n".join(blocks) + "\n"


def _line(line: Line) -> str:
    return f"**{_escaped(line.text)}**" if line.tone in ("strong", "bad", "warn") else _escaped(line.text)


def _table(table: Table) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_escaped, cells))} |"

    rule = "".join("| ---: " if side == "r" else "| --- " for side in table.align) + "|"
    return "\n".join([row(table.header), rule, *map(row, table.rows)])


def _escaped(text: str) -> str:
    return _MENTION.sub("@\N{WORD JOINER}", _MARKUP.sub(r"\\\g<0>", one_line(text)))
