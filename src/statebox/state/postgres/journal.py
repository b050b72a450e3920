"""From the writes that triggers logged to the net changes of one call."""

import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

import msgspec

from statebox.state.change import Change, Key, Row
from statebox.state.postgres.clone import Sequences, State, Write
from statebox.state.postgres.layout import Layout

DIGEST_LENGTH = 12
_exactly = msgspec.msgpack.Encoder(order="sorted").encode


def hidden_id(text: str, copy: int = 1) -> Key:
    """What stands for a starting row in a table with no primary key: a digest, numbered among equal rows."""
    digest = hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]
    return (digest if copy == 1 else f"{digest}-{copy}",)


class Recorder:
    """One trial's journal."""

    def __init__(self, layouts: Mapping[str, Layout]) -> None:
        self._layouts = layouts
        self._ids: defaultdict[tuple[str, str], list[Key]] = defaultdict(list)
        """The hidden ids of the rows that were written, under their present text."""
        self._met: Counter[tuple[str, str]] = Counter()
        self._new = itertools.count(1)

    def changes(self, writes: list[Write], call: int) -> list[Change]:
        """Rows come in the order in which they were first written."""
        net = State()
        net.absorb(writes)
        sides: dict[tuple[str, Key], list[Row | None]] = {}
        ids = dict(self._follow(writes, net))
        for write in writes:
            for text in (write.was, write.now):
                if text is not None and (count := net.rows.pop((write.table, text), 0)):
                    key, row = self._layouts[write.table].keyed(text)
                    for own in ids.get((write.table, text), [key]):
                        sides.setdefault((write.table, own), [None, None])[count > 0] = row
        return [
            Change(table, key, before, after, call)
            for (table, key), (before, after) in sides.items()
            # Python holds true and 1 to be equal, and JSON does not.
            if before != after or _exactly(before) != _exactly(after)
        ]

    def _follow(self, writes: list[Write], net: State) -> Iterator[tuple[tuple[str, str], list[Key]]]:
        """The hidden ids of rows that came or went. A row keeps its id through any chain of updates."""
        keyless = {row: count for row, count in net.rows.items() if not self._layouts[row[0]].table.key}
        if not keyless:
            return
        successors: defaultdict[tuple[str, str | None], list[str | None]] = defaultdict(list)
        for write in writes:
            successors[write.table, write.was].append(write.now)
        arrived: dict[tuple[str, str], list[Key]] = {row: [] for row, count in keyless.items() if count > 0}
        for row, count in keyless.items():
            if count > 0:
                continue
            ids = [self._id_of(row) for _ in range(-count)]
            yield row, ids
            for id in ids:
                table, text = row
                while successors[table, text] and (later := successors[table, text].pop()) is not None:
                    text = later
                    if len(arrived.get((table, text), ())) < keyless.get((table, text), 0):
                        arrived[table, text].append(id)
                        break
        for row, ids in arrived.items():
            ids += [(f"new-{next(self._new)}",) for _ in range(keyless[row] - len(ids))]
            self._ids[row] += ids
            yield row, ids

    def _id_of(self, row: tuple[str, str]) -> Key:
        if self._ids.get(row):
            return self._ids[row].pop()
        self._met[row] += 1
        return hidden_id(row[1], self._met[row])


class KeyWatch:
    """Notices when an insert supplies a value that the database would otherwise make up."""

    def __init__(self, layouts: Mapping[str, Layout], tables: Collection[str], sequences: list[str]) -> None:
        self.supplied: set[str] = set()
        self._layouts = {table: layouts[table] for table in tables}
        self._sequences = sequences

    def note(self, changes: list[Change], before: Sequences, after: Sequences, asked: str) -> None:
        """`asked` is all that the call sent: its statements, or else its arguments."""
        moves = dict(zip(self._sequences, zip(before, after, strict=True), strict=True))
        for change in changes:
            layout = self._layouts.get(change.table)
            if layout is None or change.before is not None or change.after is None:
                continue
            for column in layout.table.generated:
                value, move = change.after[column], moves.get(layout.sequences.get(column, ""))
                if move and isinstance(value, int):
                    low, high = sorted(last for last, _ in move)
                    is_supplied = move[0] == move[1] or not low <= value <= high
                else:
                    is_supplied = str(value).lower() in asked.lower()
                if is_supplied:
                    self.supplied.add(f"{change.table}.{column}")
