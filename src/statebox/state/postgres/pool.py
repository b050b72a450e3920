"""A few clones that serve any number of trials.

A trial needs a clone only while one of its calls runs. Between calls its state is a handful of rows in
memory, and whichever clone is free can be moved there.
"""

import threading
import time
import weakref
from collections.abc import Collection
from datetime import datetime

from statebox.errors import InputError
from statebox.state.backend import StateLostError
from statebox.state.postgres.address import Address
from statebox.state.postgres.clone import CLONE_FAULTS, Clone, State
from statebox.state.postgres.server import Server

MOST_CLONES = 16
_SECONDS_TO_MOVE = 0.002
_PATIENCE_SECONDS = 0.05


class Pool:
    def __init__(self, address: Address, now: datetime, ignore: Collection[str]) -> None:
        """Raises InputError."""
        self._address, self._now, self._ignore = address, now, ignore
        self._changed = threading.Condition()
        self._idle: list[Clone] = []
        self._busy: set[Clone] = set()
        self._is_growing = False
        self._seconds_lost = 0.0
        """To waiting and moving, since the pool last grew. It grows when a clone would have cost less."""
        self._seconds_to_clone = 0.0
        self._server: Server | None = None
        server = self._start()
        self.digest, self.layouts = server.digest, server.audit.layouts
        self.parts, self.tool_role = server.parts, server.tool_role
        self.seed = self._idle[0].state.copy()

    @property
    def server(self) -> Server:
        """After `close`, the source is copied again."""
        with self._changed:
            if self._server is None and self._start().digest != self.digest:
                self.close()
                raise InputError(f"{self._address} has changed since the suite was loaded. Load it again.")
            assert self._server
            return self._server

    def take(self, state: State) -> Clone:
        """A clone in this state, once one is free. Raises StateLostError."""
        for _ in range(MOST_CLONES + 1):
            try:
                clone = self._choose(state)
            except InputError as error:
                raise StateLostError(f"The trial's database is out of reach: {error}") from None
            try:
                # A call that failed leaves its rows as they were, but has used up numbers.
                if clone.holder is not state or clone.state != state:
                    clone.move_to(state)
                    clone.holder = state
                return clone
            except BaseException as error:
                self.discard(clone)
                clone.close()
                if not isinstance(error, CLONE_FAULTS):
                    raise
                reason = str(error)
        raise StateLostError(f"No clone could be put into the trial's state: {reason}")

    def give_back(self, clone: Clone) -> None:
        with self._changed:
            if clone in self._busy:
                self._busy.remove(clone)
                self._idle.append(clone)
                self._changed.notify()

    def forget(self, state: State) -> None:
        """Nobody will ask for this state again."""
        with self._changed:
            for clone in self._idle:
                if clone.holder is state:
                    clone.holder = None

    def discard(self, clone: Clone) -> None:
        """From any thread. Whoever uses the clone must still close it."""
        with self._changed:
            server = self._server if clone in self._busy else None
            self._busy.discard(clone)
        if server:
            server.drop(clone.name)

    def close(self) -> None:
        with self._changed:
            while self._idle:
                self._idle.pop().close()
            self._busy.clear()
            self._server = None
            self._clean_up()

    def _start(self) -> Server:
        server = Server(self._address, self._now, self._ignore)
        # This also runs at exit, for a suite that nobody closed.
        self._clean_up = weakref.finalize(self, server.close)
        try:
            self._idle += filter(None, [self._timed_clone(server, needed=True)])
        except BaseException:
            self._clean_up()
            raise
        self._server = server
        return server

    def _choose(self, state: State) -> Clone:
        while True:
            with self._changed:
                server = self.server
                clone = self._wait_for_one(state)
                if clone:
                    self._idle.remove(clone)
                    self._busy.add(clone)
                    return clone
                self._is_growing, needed = True, not (self._idle or self._busy)
            try:
                clone = self._timed_clone(server, needed)
            finally:
                with self._changed:
                    self._idle += filter(None, [clone])
                    self._is_growing, self._seconds_lost = False, 0.0
                    self._changed.notify()

    def _wait_for_one(self, state: State) -> Clone | None:
        """None when it is time to grow."""
        while True:
            for wanted in (state, None):
                if clone := next((clone for clone in reversed(self._idle) if clone.holder is wanted), None):
                    return clone
            size = len(self._idle) + len(self._busy)
            pays = size == 0 or (size < MOST_CLONES and self._seconds_lost > self._seconds_to_clone)
            if pays and not self._is_growing:
                return None
            if self._idle:
                self._seconds_lost += _SECONDS_TO_MOVE
                return self._idle[0]
            if not self._changed.wait(_PATIENCE_SECONDS):
                self._seconds_lost += _PATIENCE_SECONDS

    def _timed_clone(self, server: Server, needed: bool) -> Clone | None:
        began = time.monotonic()
        if clone := server.clone(needed):
            server.speed_up(clone)
        self._seconds_to_clone = max(self._seconds_to_clone, time.monotonic() - began)
        return clone
