"""Keeping only the drawn tasks that are new, load and pass `check`."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from hashlib import sha256

from msgspec import Struct

from statebox.checking.check import check_suite
from statebox.episode.blocking import wait_for
from statebox.errors import InputError
from statebox.suites.builtin import prove_draft
from statebox.suites.native.suite import NativeSuite
from statebox.tasks.world import World
from statebox.worlds.drawing import Draft

BATCH = 40
MAX_FAULTS_IN_A_ROW = 40
MAX_REPEATS_IN_A_ROW = 1000
_REPEAT = "it repeats an earlier task. Draw more of the kind's facts from the case."


class Dropped(Struct):
    """The draws of one kind that were not kept."""

    repeats: int = 0
    faulty: int = 0
    reason: str = _REPEAT
    """The first fault, if there was one."""


class Sieve:
    """Takes from each kind in turn, a batch at a time, so that the cost of a task does not grow."""

    def __init__(self, world: World, streams: Mapping[str, Iterator[Draft]]) -> None:
        self.dropped: dict[str, Dropped] = {}
        self._world = world
        self._streams = streams
        self._turns = deque(streams)
        self._seen: set[bytes] = set()
        self._faults_in_a_row: Counter[str] = Counter()
        self._first_faults: dict[str, str] = {}
        self._valid_sides: set[str] = set()

    def take(self, count: int) -> Iterator[Draft]:
        """Fewer than `count` if every kind runs dry.

        A side with no valid task is refused: a suite that lacks it would teach or test half of a policy line.
        """
        while count and (batch := self._draw(min(count, BATCH))):
            faults = self._faults(batch)
            for draft in batch:
                if draft.id in faults:
                    self._drop(draft, faults[draft.id])
                else:
                    self._faults_in_a_row[draft.side] = 0
                    self._valid_sides.add(draft.side)
                    count -= 1
                    yield draft
        if broken := [side for side in self._first_faults if side not in self._valid_sides]:
            raise self._refusal(broken[0])

    def _draw(self, count: int) -> list[Draft]:
        batch: list[Draft] = []
        while self._turns and len(batch) < count:
            kind = self._turns.popleft()
            if draft := self._new_draft(kind):
                batch.append(draft)
                self._turns.append(kind)
        return batch

    def _new_draft(self, kind: str) -> Draft | None:
        for _ in range(MAX_REPEATS_IN_A_ROW):
            draft = next(self._streams[kind])
            if (content := sha256(draft.body.encode()).digest()) not in self._seen:
                self._seen.add(content)
                return draft
            self.dropped.setdefault(kind, Dropped()).repeats += 1
        return None

    def _faults(self, batch: list[Draft]) -> dict[str, str]:
        faults, proven = {}, {}
        for draft in batch:
            try:
                proven[draft.id] = prove_draft(draft, self._world)
            except InputError as error:
                faults[draft.id] = str(error)
        for problem in wait_for(check_suite(NativeSuite(self._world, proven))).problems:
            faults.setdefault(problem.task, f"{problem.task}: {problem.message}")
        return faults

    def _drop(self, draft: Draft, fault: str) -> None:
        dropped = self.dropped.setdefault(draft.kind, Dropped())
        if not dropped.faulty:
            dropped.reason = fault
        dropped.faulty += 1
        self._first_faults.setdefault(draft.side, fault)
        self._faults_in_a_row[draft.side] += 1
        if self._faults_in_a_row[draft.side] == MAX_FAULTS_IN_A_ROW:
            raise self._refusal(draft.side)

    def _refusal(self, side: str) -> InputError:
        return InputError(
            f"{side} gives no valid task, so nothing was written. Mend it in kinds.py, or leave its kind out "
            f"with --kind. Its first fault: {self._first_faults[side]}"
        )
