"""The worker's side of the protocol. Run as a script, this file is the worker.

A frame is four bytes of length and one marshalled value. The first names the host's class and its
arguments. Each later one is `(trial, method, arguments)`, and gets `(outcome, value)` back, in order.
"""

import gc
import marshal
import os
import signal
import subprocess
import sys
import traceback
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO

HEADER = 4


def frame(value: Any) -> bytes:
    body = marshal.dumps(value, 4)  # The two sides may run different Pythons.
    return len(body).to_bytes(HEADER) + body


def _listen(source: BinaryIO, requests: SimpleQueue[bytes]) -> None:
    """Read on a thread, so that the end of input is seen even while a tool hangs."""
    while header := source.read(HEADER):
        requests.put(source.read(int.from_bytes(header)))
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(os.getpid())], capture_output=True)
    else:
        os.killpg(os.getpid(), signal.SIGKILL)


def _import_statebox() -> None:
    """Make our package importable without the folder that it lies in, which holds our dependencies."""
    spec = spec_from_file_location("statebox", Path(__file__).parents[2] / "__init__.py")
    assert spec and spec.loader
    sys.modules["statebox"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["statebox"])


class _Dispatcher:
    def __init__(self) -> None:
        self.host: Any = None
        self.trials: dict[int, Any] = {}

    def handle(self, request: Any) -> Any:
        if self.host is None:
            target, arguments = request
            module, _, name = target.partition(":")
            self.host = getattr(import_module(module), name)(*arguments)
            return None
        trial, method, arguments = request
        if trial is None:
            return getattr(self.host, method)(*arguments)
        if method == "open":
            self.trials[trial] = self.host.open(*arguments)
        elif method != "close":
            return getattr(self.trials[trial], method)(*arguments)
        elif hasattr(state := self.trials.pop(trial, None), "close"):
            state.close()
        return None


def serve() -> None:
    # A host builds many objects that last, and the collector would scan them again and again.
    gc.set_threshold(50_000)
    _import_statebox()
    from statebox.errors import InputError, TrialError
    from statebox.processes import pipes_moved_aside

    reading, writing = pipes_moved_aside()
    source, sink = os.fdopen(reading, "rb"), os.fdopen(writing, "wb")
    requests: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(source, requests), daemon=True).start()
    dispatcher = _Dispatcher()
    while True:
        request = requests.get()
        try:
            reply = frame(("done", dispatcher.handle(marshal.loads(request))))
        except InputError as error:
            reply = frame(("input", str(error)))
        except TrialError as error:
            reply = frame(("trial", str(error)))
        except (Exception, SystemExit):
            reply = frame(("trial", f"The suite's code failed.\n{traceback.format_exc(limit=-4).strip()}"))
        sink.write(reply)
        sink.flush()


if __name__ == "__main__":
    serve()
