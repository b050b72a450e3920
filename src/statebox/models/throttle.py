"""How many requests may be under way, and how soon the next may start."""

import asyncio
from collections import deque
from math import inf
from time import monotonic

# A wrong key or name is refused at once, and should cost a few requests rather than a thousand.
_OPENING_REQUESTS = 4
_OPENING_SECONDS = 1.0


class Pace:
    """Spreads an allowance per minute evenly, since providers also enforce it over shorter spans."""

    def __init__(self, per_minute: float) -> None:
        self._seconds_each = 60 / per_minute
        self._free_at = 0.0

    async def take(self, amount: float) -> None:
        now = monotonic()
        start = max(now, self._free_at)
        self._free_at = start + amount * self._seconds_each
        if start > now:
            await asyncio.sleep(start - now)

    def correct(self, amount: float) -> None:
        """Add what was used beyond what was taken, or give back what was not."""
        self._free_at += amount * self._seconds_each


class Window:
    """No limit until the provider pushes back. Then it halves, and grows by one per window of successes."""

    def __init__(self) -> None:
        self.limit = inf
        self._active = 0
        self._round = 0
        self._failed_rounds = 0
        self._paused_until = 0.0
        self._opening_until = inf
        self._timer: asyncio.TimerHandle | None = None
        self._waiting: deque[asyncio.Future[bool]] = deque()

    async def enter(self, first: bool) -> int | None:
        """Wait for a place, and return the round that it belongs to. None if the queue was sent away."""
        if self._opening_until == inf:
            self._opening_until = monotonic() + _OPENING_SECONDS
        if not self._waiting and self._has_room():
            self._active += 1
            return self._round
        place: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.insert(0 if first else len(self._waiting), place)
        self._admit()
        try:
            return self._round if await place else None
        except asyncio.CancelledError:
            if place.done() and not place.cancelled() and place.result():
                self.leave()
            raise

    def leave(self) -> None:
        self._active -= 1
        self._admit()

    def succeeded(self) -> None:
        self._failed_rounds = 0
        self._opening_until = 0.0
        self.limit += 1 / self.limit

    def pushed_back(self, round: int, pause: float, patience: int) -> None:
        """Requests that were sent together fail together, so each round halves the limit once."""
        self._paused_until = max(self._paused_until, monotonic() + pause)
        if round != self._round:
            return
        self._round += 1
        self.limit = max(1.0, min(self.limit, self._active) / 2)
        self._failed_rounds += 1
        if self._failed_rounds > patience:
            # Else each of a thousand waiting requests would use up its retries alone, one after another.
            self._failed_rounds = 0
            while self._waiting:
                if not (place := self._waiting.popleft()).done():
                    place.set_result(False)

    def _has_room(self) -> bool:
        return self._active + 1 <= self.limit and self._held_until() <= monotonic()

    def _held_until(self) -> float:
        return max(self._paused_until, self._opening_until if self._active >= _OPENING_REQUESTS else 0)

    def _admit(self) -> None:
        while self._waiting and self._has_room():
            if not (place := self._waiting.popleft()).done():
                self._active += 1
                place.set_result(True)
        if self._waiting and self._active + 1 <= self.limit:
            if self._timer is not None:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(self._held_until() - monotonic(), self._admit)
