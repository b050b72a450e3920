"""Ends a process of ours that a suite's code has frozen.

C code that keeps the interpreter lock, such as a regular expression that backtracks, stops every timer and
thread, and Ctrl-C too. Only faulthandler's timer still runs, and only another process can act on it.
That process is this file, run as a script, so it imports the standard library alone.
"""

import faulthandler
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_BEAT = b"alive\n"
_BEAT_SECONDS = 1.0
# A process that was suspended, as by Ctrl-Z, sets the timer off as it wakes, and then beats again.
_GRACE_SECONDS = 5.0
_LIBRARIES = (os.path.dirname(os.__file__), os.path.dirname(os.path.dirname(__file__)))  # noqa: PTH120


@contextmanager
def ended_if_frozen(seconds: float) -> Iterator[None]:
    """For our own commands and workers only: a caller's process is not ours to end."""
    command = [sys.executable, "-I", "-S", __file__, str(os.getpid())]
    over = threading.Event()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    ) as sentinel:
        assert sentinel.stdin
        pipe = sentinel.stdin.fileno()

        def wind_up() -> None:
            faulthandler.dump_traceback_later(min(seconds, 10**6) + _GRACE_SECONDS, file=pipe)

        def beat() -> None:
            with suppress(OSError):
                while not over.wait(_BEAT_SECONDS):
                    wind_up()
                    os.write(pipe, _BEAT)

        wind_up()
        (beating := threading.Thread(target=beat, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            beating.join()
            faulthandler.cancel_dump_traceback_later()
            sentinel.kill()  # A process that a tool forked may keep the pipe open.


def _watch(pid: int) -> None:
    stacks: list[bytes] = []
    alarm = None
    for line in sys.stdin.buffer:
        if line != _BEAT:
            stacks.append(line)
        elif alarm:
            alarm.cancel()
            stacks.clear()
        if line.startswith(b"Timeout"):
            alarm = threading.Timer(_GRACE_SECONDS, _end, [pid, stacks])
            alarm.daemon = True
            alarm.start()


def _end(pid: int, stacks: list[bytes]) -> None:
    threads = b"".join(stacks).decode(errors="replace").split("\n\n")
    frames = [line for thread in threads if " in do\n" in thread for line in thread.splitlines()[1:]]
    theirs = [line for line in frames if not any(folder in line for folder in _LIBRARIES)]
    with suppress(OSError):
        print(
            "\nstatebox: a tool or rule froze Python inside one call, as a regular expression that "
            "backtracks or a huge power does. Only ending the process stops that. Finished trials are kept.",
            *theirs[:10],
            sep="\n",
            file=sys.stderr,
            flush=True,
        )
    os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
