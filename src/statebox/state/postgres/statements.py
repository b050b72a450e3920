"""Finding statements, `:name` parameters and other words in SQL, outside its strings and comments."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n\r]*|/\*)
    | (?P<quoted>(?<![\w$])[eE]'(?:[^'\\]|\\.|'')*+' | '[^']*' | "[^"]*"
        | (?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z))
    | (?<![\w:])(?P<parameter>:[^\W\d]\w*)
    | (?P<end>;)""",
    re.VERBOSE | re.DOTALL,
)
_SETVAL = re.compile(r"\bsetval\s*\(", re.IGNORECASE)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Statement(Struct, frozen=True):
    texts: tuple[str, ...]
    """The SQL before, between and after the parameters."""
    names: tuple[str, ...]
    sets_sequence: bool

    def filled(self, values: list[str]) -> str:
        return "".join([text + value for text, value in zip(self.texts, [*values, ""], strict=True)])


def tokens(sql: str) -> Iterator[tuple[str, str]]:
    """All of `sql`, as pieces of the kinds code, comment, quoted, parameter and end."""
    position = 0
    while found := _TOKEN.search(sql, position):
        yield "code", sql[position : found.start()]
        position = _end_of_comment(sql, found.start()) if found[0] == "/*" else found.end()
        yield str(found.lastgroup), sql[found.start() : position]
    yield "code", sql[position:]


@lru_cache(1024)
def split(sql: str) -> tuple[Statement, ...]:
    statements = []
    pieces: list[list[str]] = [[]]
    names = []
    for kind, text in (*tokens(sql), ("end", ";")):
        if kind == "parameter":
            names.append(text[1:])
            pieces.append([])
        elif kind != "end":
            pieces[-1].append(" " if kind == "comment" else text)
        else:
            texts = tuple(map("".join, pieces))
            if texts[0].strip():
                statements.append(Statement(texts, tuple(names), any(map(_SETVAL.search, texts))))
            pieces, names = [[]], []
    return tuple(statements)


def _end_of_comment(sql: str, start: int) -> int:
    """Postgres lets block comments nest."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return len(sql)
