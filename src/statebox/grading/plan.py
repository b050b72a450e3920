"""An outcome with its `either`s decided, in the form that matching needs."""

from collections.abc import Hashable, Sequence
from itertools import product

from msgspec import Struct

from statebox.grading.assignment import Link
from statebox.grading.history import Lens
from statebox.grading.values import canonical
from statebox.state.change import Key
from statebox.tasks.outcome import Anything, Delete, Either, Equals, Expected, Insert, Matcher, Ref, Update

Cell = tuple[str, Matcher]


class Need(Struct, frozen=True, eq=False):
    """One expected insert, update or delete, less its ignored columns."""

    item: Insert | Update | Delete
    cells: tuple[Cell, ...]
    literal_columns: tuple[str, ...]
    literal_values: tuple[Hashable, ...]
    conditions: tuple[Cell, ...]
    """The cells that are not literals."""
    shape: Hashable
    """Equal for needs that the same rows meet."""

    @property
    def row(self) -> tuple[str, Key] | None:
        """The starting row that it is about."""
        return None if isinstance(self.item, Insert) else (self.item.table, self.item.key)


Option = tuple[Need, ...]


def need_of(item: Insert | Update | Delete, cells: Sequence[Cell], lens: Lens) -> Need:
    graded = tuple((column, m) for column, m in cells if lens.graded(item.table, column))
    literals = [(c, m.value) for c, m in graded if isinstance(m, Equals)]
    columns = tuple(column for column, _ in literals)
    values = tuple(canonical(value, lens.leeway(item.table, column)) for column, value in literals)
    conditions = tuple((c, m) for c, m in graded if not isinstance(m, Equals | Anything))
    own = tuple((c, "ref" if isinstance(m, Ref) else repr(m)) for c, m in conditions)
    key = None if isinstance(item, Insert) else item.key
    return Need(
        item, graded, columns, values, conditions, (type(item), item.table, key, columns, values, own)
    )


def split(expect: Sequence[Expected], lens: Lens) -> tuple[Option, list[list[Option]]]:
    """What must happen in any case, and the options of each `either` with inner ones multiplied out."""
    fixed: list[Need] = []
    choices: list[list[Option]] = []
    for item in expect:
        if isinstance(item, Either):
            choices.append([flat for option in item.options for flat in _flattened(option, lens)])
        elif lens.graded(item.table):
            fixed.append(need_of(item, [] if isinstance(item, Delete) else list(item.values.items()), lens))
    return tuple(fixed), choices


def _flattened(option: Sequence[Expected], lens: Lens) -> list[Option]:
    fixed, choices = split(option, lens)
    return [sum(picked, fixed) for picked in product(*choices)]


class Plan:
    """Needs as nodes, and their `ref`s as links. A `ref` to a name that is absent links nothing."""

    def __init__(self, needs: Sequence[Need], lens: Lens) -> None:
        self.needs = _merged(needs, lens)
        self.named = {
            need.item.name: node
            for node, need in enumerate(self.needs)
            if isinstance(need.item, Insert) and need.item.name
        }
        self.links: list[list[Link]] = [[] for _ in self.needs]
        self.self_links: list[tuple[int, str, str]] = []
        for node, need in enumerate(self.needs):
            for column, ref in dict.fromkeys((c, m) for c, m in need.conditions if isinstance(m, Ref)):
                target = self.named.get(ref.name)
                if target == node:
                    self.self_links.append((node, column, ref.column))
                elif target is not None and Link(column, target, ref.column) not in self.links[node]:
                    self.links[node].append(Link(column, target, ref.column))
                    self.links[target].append(Link(ref.column, node, column))

    def cells(self) -> dict[tuple[str, Key], set[str]]:
        """The columns that the plan names in each starting row."""
        return {need.row: {column for column, _ in need.cells} for need in self.needs if need.row}


def _merged(needs: Sequence[Need], lens: Lens) -> list[Need]:
    """Two updates of one row are one need, and so are two deletes."""
    merged: dict[Hashable, Need] = {}
    for index, need in enumerate(needs):
        slot = (type(need.item), need.row) if need.row else index
        earlier = merged.get(slot)
        merged[slot] = need_of(need.item, earlier.cells + need.cells, lens) if earlier else need
    return list(merged.values())
