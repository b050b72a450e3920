"""A small process that drops a run's databases when the run is killed, and so cannot."""

import subprocess
import sys
import time
from contextlib import closing

# Until it has work to do it imports nothing, and so costs next to nothing.
_SCRIPT = f"import sys; orders = sys.stdin.read(); from {__name__} import sweep; sweep(*orders.splitlines())"
_END_SESSIONS = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '{}'"


class Janitor:
    """It waits for the end of a pipe that only this process writes to."""

    def __init__(self, url: str, name: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _SCRIPT],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,  # A signal to the run's whole group must not reach it.
        )
        assert self._process.stdin
        self._process.stdin.write(f"{url}\n{name}".encode())

    def close(self) -> None:
        with self._process:
            self._process.kill()


def sweep(url: str, name: str) -> None:
    from statebox.state.postgres.address import parse_address
    from statebox.state.postgres.connection import run
    from statebox.state.postgres.server import connect_admin, drop_all

    with closing(connect_admin(parse_address(url), "statebox")) as admin:
        # A session that has lost its client still finishes the database that it was making.
        while run(admin, _END_SESSIONS.format(name)):
            time.sleep(0.05)
        drop_all(admin, name)
