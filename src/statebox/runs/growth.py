"""When more processes would pay for their start."""

import os
import time

_BUSY = 0.8
_WINDOW_SECONDS = 0.5
_PAYBACK = 4
"""The work left must last this many times as long as a worker takes to start."""
_INTERPRETER_SECONDS = 0.75


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def wanted_processes(processes: int, most: int, busy: float, seconds_left: float, load_seconds: float) -> int:
    """Double while this process is busy, since it takes an equal share of the trials."""
    pays = busy >= _BUSY and seconds_left >= _PAYBACK * (_INTERPRETER_SECONDS + load_seconds)
    return min(2 * processes, most) if pays else processes


class Growth:
    """Watches how busy this process is, and how fast the trials that are waiting go down."""

    def __init__(self, most: int, load_seconds: float) -> None:
        self._most = most
        self._load_seconds = load_seconds
        self._mark: tuple[float, float, int] | None = None

    def wanted(self, processes: int, waiting: int) -> int:
        wall = time.monotonic()
        self._mark = self._mark or (wall, time.process_time(), waiting)
        wall_before, cpu_before, waiting_before = self._mark
        seconds, done = wall - wall_before, waiting_before - waiting
        if seconds < _WINDOW_SECONDS or done <= 0:
            return processes
        self._mark = (wall, cpu := time.process_time(), waiting)  # A costly clock, so read once a window.
        busy = (cpu - cpu_before) / seconds
        return wanted_processes(processes, self._most, busy, seconds * waiting / done, self._load_seconds)
