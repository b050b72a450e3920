"""YAML as a tree of untyped text that remembers its lines.

YAML's own typing would turn `no` into false and `01234` into 668, so a scalar gets its type only once the
column or parameter that it is meant for is known.
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

import yaml
from msgspec import Struct

from statebox.errors import InputError, did_you_mean
from statebox.state.text import read_text

MAX_DEPTH = 64
MAX_ALIASED_VALUES = 1_000_000
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CHARACTERS_PER_VALUE = 100
_CURLY_QUOTES = frozenset("\u2018\u2019\u201c\u201d\u201e")
_NUMBER_SIGN = re.compile(r"[ \t]{1,9}#[A-Za-z-]{0,9}[0-9][\w-]*")
_LONGEST_NAME = 250
_NULLS = {"", "~", "null", "Null", "NULL"}
_STYLES: dict[str, Literal["quoted", "binary"]] = {
    "tag:yaml.org,2002:str": "quoted",
    "tag:yaml.org,2002:binary": "binary",
}


class Node(Struct):
    path: Path
    line: int
    value: "str | list[Node] | dict[str, tuple[Node, Node]]"
    """A mapping holds each key's own node beside its value."""
    style: Literal["plain", "quoted", "binary", "cell"] = "plain"
    size: int = 1
    depth: int = 0

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}:{self.line}: {message}")

    @property
    def is_null(self) -> bool:
        return isinstance(self.value, str) and self.style == "plain" and self.value in _NULLS

    def text(self, what: str) -> str:
        if not isinstance(self.value, str):
            raise self.error(f"{what} must be text. Put it in quotes if it holds a colon, [ or {{.")
        if self.is_null or not self.value.strip():
            raise self.error(f"{what} is empty. Give it a value.")
        return self.value

    def name(self, what: str) -> str:
        """Text that is short enough to look up, and to quote in a message."""
        if len(text := self.text(what)) > _LONGEST_NAME:
            raise self.error(
                f"{what} is over {_LONGEST_NAME} characters long. Is a quote or a colon missing?"
            )
        return text

    def items(self, what: str) -> list["Node"]:
        if not isinstance(self.value, list):
            raise self.error(f"{what} must be a list. Start each item with `- `, or write [] for none.")
        return self.value

    def one_or_more(self) -> list["Node"]:
        if isinstance(self.value, list):
            return self.value
        return [] if self.is_null else [self]

    def pairs(self, what: str) -> list[tuple["Node", "Node"]]:
        if self.is_null:
            return []
        if not isinstance(self.value, dict):
            raise self.error(f"{what} must be a mapping, written as `key: value`.")
        return list(self.value.values())

    def fields(self, what: str, known: Collection[str], required: Collection[str] = ()) -> dict[str, "Node"]:
        fields = {}
        for key, value in self.pairs(what):
            name = str(key.value)
            if name not in known:
                key.name("a key")
                if glued := re.match(r"(\w+) ?[:=]|(api_key) ", name):  # What follows may be a secret.
                    raise key.error(f"write `{glued[1] or glued[2]}: VALUE`, with a colon and then a space.")
                raise key.error(
                    f"unknown key {name!r} in {what}. {did_you_mean(name, known)}{key.hint(value)}"
                )
            fields[name] = value
        if missing := [name for name in required if name not in fields]:
            raise self.error(f"{what} needs `{missing[0]}`. Add it.")
        return fields

    def hint(self, value: "Node") -> str:
        """Inside braces, the words after a comma become a key with no value."""
        stray = value.value == "" and value.style == "plain"
        return " If it belongs to the text before it, put that text in quotes." if stray else ""

    def choice(self, what: str, known: Collection[str], hint: str = "") -> str:
        """The known name that this one is, letter case aside."""
        name = self.name(f"the name of the {what}").strip()
        if name in known:
            return name
        for candidate in known:
            if normalize("NFC", candidate.lower()) == normalize("NFC", name.lower()):
                return candidate
        raise self.error(f"there is no {what} called {name!r}. {did_you_mean(name, known)}{hint}")


def read_yaml(path: Path) -> Node:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path) -> Node:
    events = yaml.parse(text, _LOADER)
    documents = []
    try:
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                documents.append(_Composer(path, events, text).node(event, 0))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        began = f", {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        raise InputError(
            f"{path}:{line}: this is not valid YAML: {error.problem}{began}. "
            + _advice(text.split("\n")[max(0, line - 2) : line])
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(0, text.find(chr(error.character)))) + 1
        raise InputError(
            f"{path}:{line}: YAML does not allow the control character here. Remove it."
        ) from None
    documents = [document for document in documents if not document.is_null]
    if len(documents) > 1:
        raise documents[1].error("a second document starts here. Give it a file of its own.")
    return documents[0] if documents else Node(path, 1, "")


def _advice(lines: list[str]) -> str:
    if any(line.startswith("```") for line in lines):
        return "Remove the ``` lines around it."
    if any("\xa0" in line for line in lines):
        return "There is a no-break space here or on the line above. Type an ordinary space in its place."
    if any("*." in line for line in lines):
        return "Put a name that starts with * in quotes."
    return "Indent with spaces, close each bracket, and put text with a colon in quotes."


class _Composer:
    """PyYAML's own composer recurses in C with no bound, so that deep nesting would end the process."""

    def __init__(self, path: Path, events: Iterator[Any], text: str) -> None:
        self._lines = re.split("[\n\x85\u2028\u2029]", text) if _NUMBER_SIGN.search(text) else None
        self._path = path
        self._events = events
        self._anchors: dict[str, Node] = {}
        self._aliased = 0

    def node(self, event: Any, level: int) -> Node:
        node = Node(self._path, event.start_mark.line + 1, "")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(node, str(event.anchor), level)
        if event.tag and event.tag not in _STYLES:
            raise node.error(f"the tag {event.tag} is not supported. Remove it, or put the text in quotes.")
        if isinstance(event, yaml.ScalarEvent):
            node.value = event.value
            node.style = _STYLES.get(event.tag or "", "quoted" if event.style else "plain")
            node.size += len(event.value) // _CHARACTERS_PER_VALUE
            if node.style == "plain":
                self._refuse_misread(node, event)
        else:
            self._check_depth(node, level)
            children = []
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                children.append(self.node(child, level + 1))
            node.value = children if isinstance(event, yaml.SequenceStartEvent) else _mapping(children)
            node.size += sum(child.size for child in children)
            node.depth = 1 + max((child.depth for child in children), default=0)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _refuse_misread(self, node: Node, event: Any) -> None:
        """Valid YAML that does not say what its author meant."""
        text, end = event.value, event.end_mark
        if text[:1] in _CURLY_QUOTES and text[-1:] in _CURLY_QUOTES:
            raise node.error(
                'curly quotes would become part of this value. Type straight ones: "like these".'
            )
        if self._lines and (
            cut := _NUMBER_SIGN.match("".join(self._lines[end.line : end.line + 1]), end.column)
        ):
            raise node.error(
                f"YAML drops {cut[0].strip()[:40]} and the rest of its line as a comment. "
                "Put the text in quotes, or a space after the #."
            )

    def _alias(self, here: Node, name: str, level: int) -> Node:
        if name not in self._anchors:
            raise here.error(f"no &{name} ends before this *{name}. Put text that starts with * in quotes.")
        node = self._anchors[name]
        self._check_depth(here, level + node.depth)
        self._aliased += node.size
        if self._aliased > MAX_ALIASED_VALUES:
            raise here.error(f"aliases repeat over {MAX_ALIASED_VALUES:,} values. Use fewer.")
        return node

    def _check_depth(self, node: Node, depth: int) -> None:
        if depth >= MAX_DEPTH:
            raise node.error(f"values nest over {MAX_DEPTH} levels deep. Flatten them.")


def _mapping(children: list[Node]) -> dict[str, tuple[Node, Node]]:
    merged: dict[str, tuple[Node, Node]] = {}
    own: dict[str, tuple[Node, Node]] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise key.error("a key must be text. Put text that starts with { or [ in quotes.")
        if key.value == "<<" and key.style == "plain":
            for source in value.one_or_more():
                for pair in source.pairs("what << merges"):
                    merged.setdefault(str(pair[0].value), pair)
        elif key.value in own:
            raise key.error(
                f"{key.value!r} is repeated from line {own[key.value][0].line}. Keep one of them."
            )
        else:
            own[key.value] = (key, value)
    return merged | own
