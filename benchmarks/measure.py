"""Measuring whole commands, and judging the figures. It needs Linux to count every descendant process."""

import ctypes
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
STATEBOX = Path(sys.executable).with_name("statebox")
_PR_SET_CHILD_SUBREAPER = 36

Command = Sequence[str | int | float | Path]


@dataclass
class Cost:
    cpu: float = 0.0
    wall: float = 0.0


@contextmanager
def measured() -> Iterator[Cost]:
    """The cost of all processes that start and end inside the block. Those already running are left out."""
    # Adopt workers whose parent ends first, since only the time of a process that is waited for is counted.
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError("Cannot adopt orphaned processes")
    earlier = set(psutil.Process().children())
    cost, cpu, wall = Cost(), _cpu_of_children(), time.perf_counter()
    yield cost
    cost.wall = time.perf_counter() - wall
    while orphans := set(psutil.Process().children()) - earlier:
        for survivor in psutil.wait_procs(orphans, timeout=10)[1]:
            survivor.kill()
    cost.cpu = _cpu_of_children() - cpu


def cost_of(command: Command, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Cost:
    with measured() as cost:
        run(command, env, cwd)
    return cost


def cpu_of(function: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of a call in this process."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def run(command: Command, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> str:
    """The command's standard output. Its failure ends the benchmark."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, env=_environment(env), cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    require(
        not done.returncode, f"{words[:2]} exited {done.returncode}:\n{(done.stdout + done.stderr)[-3000:]}"
    )
    return done.stdout


@contextmanager
def running(command: Command, env: Mapping[str, str] | None = None) -> Iterator[psutil.Popen]:
    """A process that lives until the block ends."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    process = psutil.Popen([str(word) for word in command], env=_environment(env), **quiet)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        process.wait()


def wait_until(is_so: Callable[[], bool], process: psutil.Popen) -> None:
    while not is_so():
        require(process.poll() is None, f"{process.args[:2]} ended early, with {process.returncode}")
        time.sleep(0.1)


def megabytes_of(process: psutil.Process) -> float:
    """With its descendants. Shared pages count once."""
    return sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True))) / 1e6


def allow_many_files() -> None:
    """A mock that starts afterwards inherits it, and holds a socket for each live trial."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def require(holds: bool, otherwise: str) -> None:
    """A figure from a run that went wrong means nothing."""
    if not holds:
        sys.exit(otherwise)


class Targets:
    """Prints figures beside their targets. `finish` exits 1 if any was missed."""

    def __init__(self) -> None:
        self._missed = False
        print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}")

    def at_least(self, what: str, figure: float, target: float) -> None:
        self._show(what, figure, f"at least {target:g}", figure >= target)

    def at_most(self, what: str, figure: float, target: float) -> None:
        self._show(what, figure, f"at most {target:g}", figure <= target)

    def finish(self) -> None:
        sys.exit(1 if self._missed else 0)

    def _show(self, what: str, figure: float, target: str, is_met: bool) -> None:
        self._missed |= not is_met
        print(f"{what}: {figure:.4g} ({target}: {'met' if is_met else 'MISSED'})")


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _environment(more: Mapping[str, str] | None) -> dict[str, str]:
    """No real key or endpoint reaches a benchmark, and nothing stops a command from caching its bytecode."""
    unwanted = ("_API_KEY", "_BASE_URL", "_API_BASE", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if not name.endswith(unwanted)} | dict(
        more or {}
    )
