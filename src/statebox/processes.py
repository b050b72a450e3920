"""Starting and ending processes of our own, and sparing their collector."""

import gc
import os
import signal
import sys
from contextlib import suppress

_OBJECTS_PER_TRIAL = 50


def command_for(module: str) -> list[str]:
    """Calls the module's `main` in a fresh Python. The caller's script is not imported again."""
    boot = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import main; main()"
    return [sys.executable, "-c", boot, *map(str, sys.path)]


def pipes_moved_aside() -> tuple[int, int]:
    """Standard input and output under new descriptors, where no tool that reads or prints garbles them."""
    pipes = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def kill_with_children(pid: int, returncode: int | None) -> None:
    """For a process started in a session of its own, whose group finds its orphans once it has ended."""
    import psutil

    family: list[psutil.Process] = []
    if returncode is None:
        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            family = [parent, *parent.children(recursive=True)]
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    for member in family:
        with suppress(psutil.Error):
            member.kill()


class Collector:
    """At its usual pace, garbage collection takes half of the CPU to walk 2,000 live trials."""

    def __init__(self) -> None:
        self._usual = gc.get_threshold()[0]

    def allow_for(self, trials: int) -> None:
        if (objects := _OBJECTS_PER_TRIAL * trials) > gc.get_threshold()[0] > 0:
            gc.set_threshold(objects)

    def restore(self) -> None:
        gc.set_threshold(self._usual)
