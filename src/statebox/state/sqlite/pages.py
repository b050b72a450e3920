"""Copy-on-write database files in memory, with a clock that stands still."""

import itertools
import random
from datetime import datetime
from functools import cache
from typing import Any

import apsw

_UNIX_EPOCH_IN_JULIAN_MILLISECONDS = 210_866_760_000_000
# The file is private and never reaches a disk. With no spilling, it changes only at a commit.
_SETTINGS = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;
PRAGMA temp_store = MEMORY; PRAGMA cache_spill = OFF; PRAGMA cache_size = -256
"""
_names = itertools.count()


class Pages:
    """A file as SQLite's VFS sees it: the bytes of a shared seed, under the pages written since."""

    def __init__(
        self, seed: bytes, shared: tuple[dict[int, bytes], ...] = (), size: int | None = None
    ) -> None:
        self._seed = seed
        self._own: dict[int, bytes] = {}
        self._layers = (self._own, *shared)
        self._size = len(seed) if size is None else size
        declared = int.from_bytes(seed[16:18], "big")
        self._page_size = 65536 if declared == 1 else declared

    def fork(self) -> "Pages":
        """A copy, good until this file is next written."""
        return Pages(self._seed, self._layers, self._size)

    def xRead(self, amount: int, offset: int) -> bytes:
        start = offset % self._page_size
        for layer in self._layers:
            if page := layer.get(offset - start):
                return page[start : start + amount]
        return self._seed[offset : offset + amount]

    def xWrite(self, data: bytes, offset: int) -> None:
        # SQLite writes a database file in whole pages only.
        self._own[offset] = bytes(data)
        self._size = max(self._size, offset + self._page_size)

    def xTruncate(self, size: int) -> None:
        self._size = size

    def xFileSize(self) -> int:
        return self._size

    def xSectorSize(self) -> int:
        return 512

    def xDeviceCharacteristics(self) -> int:
        return 0

    def xCheckReservedLock(self) -> bool:
        return False

    def xFileControl(self, op: int, pointer: int) -> bool:
        return False

    def _nothing(self, *arguments: int) -> None:
        pass

    xLock = xUnlock = xSync = xClose = _nothing


class _FrozenVfs(apsw.VFS):
    def __init__(self, now: datetime) -> None:
        self.name = f"statebox-{next(_names)}"
        self.opening: dict[str, Pages] = {}
        self._now = round(now.timestamp() * 1000) + _UNIX_EPOCH_IN_JULIAN_MILLISECONDS
        super().__init__(self.name, base="")

    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> Any:
        flags[1] = flags[0]
        return self.opening.pop(name.filename() if isinstance(name, apsw.URIFilename) else str(name))

    def xFullPathname(self, name: str) -> str:
        return name

    def xAccess(self, pathname: str, flags: int) -> bool:
        return False

    def xCurrentTimeInt64(self) -> int:
        return self._now


# SQLite tells a VFS nothing of who asks the time, so each instant needs its own.
_vfs_at = cache(_FrozenVfs)


def connect(pages: Pages | None, now: datetime, luck: str) -> apsw.Connection:
    """Open `pages`, or an empty database. `luck` seeds `random()` and `randomblob()`."""
    vfs = _vfs_at(now)
    name = ":memory:"
    if pages is not None:
        name = f"trial-{next(_names)}"
        vfs.opening[name] = pages
    connection = apsw.Connection(name, vfs=vfs.name)
    if pages is not None:
        connection.execute(_SETTINGS, can_cache=False).fetchall()
    dice = _Dice(luck)
    connection.create_scalar_function("random", dice.integer, 0)
    connection.create_scalar_function("randomblob", dice.blob, 1)
    return connection


class _Dice:
    def __init__(self, luck: str) -> None:
        self._luck = luck
        self._random: random.Random | None = None

    def blob(self, *size: Any) -> bytes:
        self._random = self._random or random.Random(self._luck)
        return self._random.randbytes(max(1, int(size[0] or 0)))

    def integer(self, *nothing: Any) -> int:
        return int.from_bytes(self.blob(8), "big", signed=True)
