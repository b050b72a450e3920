"""The manual's pages, parsed."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


class Block(NamedTuple):
    place: str
    language: str
    text: str


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page):
    return [
        Block(f"{page.name}:{token.map[0] + 1}", {"bash": "sh"}.get(token.info, token.info), token.content)
        for token in tokens(page)
        if token.type == "fence"
    ]


def spans(page):
    return [span for token in tokens(page) for span in token.children or ()]


def rows(page):
    """The cells of each row of its tables, as they are written."""
    lines = re.findall(r"^\|(.*)\|\n(?!\|-)", page.read_text("utf-8"), re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")] for line in lines if not line.startswith("-")]
