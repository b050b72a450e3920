"""A host for the workers' tests. It runs in an environment with nothing installed."""

import os
import subprocess
import sys
import time
import uuid
from importlib.util import find_spec
from pathlib import Path

from statebox.errors import InputError


class Counter:
    def __init__(self, total):
        self.total = total

    def add(self, amount):
        print("noise on standard output")
        os.write(1, b"more noise")
        self.total += amount
        return self.total

    def nap(self, seconds):
        time.sleep(seconds)

    def draw(self):
        return uuid.uuid4().hex

    def hang(self, pid_file):
        self.total += 1000
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
        Path(f"{pid_file}.draft").write_text(f"{os.getpid()} {child.pid}")
        Path(f"{pid_file}.draft").rename(pid_file)
        time.sleep(120)

    def die(self):
        print("last words", file=sys.stderr, flush=True)
        os._exit(7)


class Host:
    def open(self, total):
        return Counter(total)

    def variables(self):
        return dict(os.environ)

    def can_import(self, name):
        return find_spec(name) is not None

    def refuse(self):
        raise InputError("mend this")

    def sleep(self):
        time.sleep(120)

    def crash(self):
        return 1 / 0
