"""Following generated keys from the call that made them into the arguments of later calls."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from statebox.gating.drafts import Carried, Origin
from statebox.state.change import Change
from statebox.state.schema import Schema

Path = tuple[str | int, ...]
Column = tuple[str, str]
Keys = dict[Origin, Any]
_ID_WORDS = ("id", "key", "no", "number", "ref", "uuid")
_ID_LIKE = re.compile(rf"(?:(?:^|_)(?i:{'|'.join(_ID_WORDS)})|Id|ID|Key|Number|Ref)s?$")


def generated_keys(journal: Sequence[Change], schema: Schema) -> Keys:
    keys = {}
    count: defaultdict[tuple[int, str], int] = defaultdict(int)
    for change in journal:
        if change.before is None and change.after is not None:
            count[change.call, change.table] += 1
            for column in sorted(schema[change.table].generated):
                if isinstance(value := change.after[column], int | str):
                    keys[change.call, change.table, column, count[change.call, change.table]] = value
    return keys


def is_id_like(name: str) -> bool:
    return bool(_ID_LIKE.search(name))


def is_distinctive(key: Any) -> bool:
    """Unlike a number, such a key stands nowhere by chance."""
    return isinstance(key, str) and not key.isdigit()


def name_of(path: Path) -> str:
    return next((part for part in reversed(path) if isinstance(part, str)), "")


def root_of(schema: Schema, table: str, column: str) -> Column:
    """The column that a chain of foreign keys ends at."""
    place, seen = (table, column), set()
    while place not in seen and place[0] in schema:
        seen.add(place)
        place = schema[place[0]].references.get(place[1], place)
    return place


class KeyNames:
    """Which key a parameter's name speaks of, going by the tables and their foreign keys."""

    def __init__(self, schema: Schema) -> None:
        self.root = cache(partial(root_of, schema))
        self._names: list[tuple[str, Column]] = []
        for table in schema.values():
            name = _plain(table.name.rpartition(".")[2])
            stems = {name, name.removesuffix("e"), re.sub("ie$", "y", name)}
            for column in {*table.generated, *table.key}:
                spellings = {stem + word for stem in stems for word in (*_ID_WORDS, _plain(column))}
                self._names += [(n, self.root(table.name, column)) for n in {*spellings, _plain(column)}]
            self._names += [(_plain(column), self.root(table.name, column)) for column in table.references]
        self.spoken_of = lru_cache(1024)(self._spoken_of)

    def _spoken_of(self, parameter: str) -> set[Column]:
        name = _plain(parameter)
        return set() if name in _ID_WORDS else {column for known, column in self._names if known == name}

    def carried(self, arguments: Any, told: Sequence[tuple[Origin, Any]]) -> tuple[Carried, ...]:
        found = []
        for path, value in _leaves(arguments, ()) if told else ():
            origins: dict[Column, Origin] = {}
            for origin, key in told:
                if str(key) == str(value):
                    origins.setdefault(origin[1:3], origin)
            if origins and (named := self.spoken_of(name_of(path))):
                origins = {column: origin for column, origin in origins.items() if column in named}
                is_certain = len(named) == 1
            else:
                is_certain = len(origins) == 1 and is_distinctive(value)
            if origins:
                found.append(Carried(path, tuple(origins.values()), is_certain))
        return tuple(found)

    def linked(self, changes: Sequence[Change], keys: Keys) -> int:
        """How many of these keys the changes touch, or refer to by a foreign key."""
        cells = {
            (self.root(change.table, column), value)
            for change in changes
            for column, value in (change.after or change.before or {}).items()
            if isinstance(value, int | str)
        }
        return sum((origin[1:3], key) in cells for origin, key in keys.items())


def value_at(arguments: Any, path: Path) -> Any:
    for part in path:
        arguments = arguments[part]
    return arguments


def with_values(arguments: Any, values: Mapping[Path, Any], path: Path = ()) -> Any:
    if isinstance(arguments, dict):
        return {name: with_values(part, values, (*path, name)) for name, part in arguments.items()}
    if isinstance(arguments, list):
        return [with_values(part, values, (*path, index)) for index, part in enumerate(arguments)]
    return values.get(path, arguments)


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, int | str]]:
    if isinstance(value, dict | list):
        for name, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(part, (*path, name))
    elif isinstance(value, float) and value.is_integer():
        yield path, int(value)
    elif isinstance(value, int | str):
        yield path, value


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower()).removesuffix("s")
