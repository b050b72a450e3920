"""A throw-away PostgreSQL server on a free loopback port."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from statebox.state.postgres.programs import installed

PASSWORD = "s3cret-pw"


def find_programs():
    """The folder that holds initdb and its fellows, or None."""
    return next((path.resolve().parent for path in installed("initdb")), None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class PostgresServer:
    """Use it as a context manager. Keyword arguments are server settings, such as max_connections=10."""

    def __init__(self, **settings):
        self._programs = find_programs()
        self._settings = {"fsync": "off", "full_page_writes": "off", "shared_buffers": "32MB", **settings}
        self._numbers = itertools.count(1)
        # PostgreSQL refuses to run as root.
        self._account = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="statebox-postgres-"))
        try:
            self._start()
        except BaseException:
            shutil.rmtree(self.folder)
            raise
        return self

    def __exit__(self, *exception):
        self._administer("pg_ctl", "stop", "-D", "data", "-m", "immediate")
        shutil.rmtree(self.folder)

    def url(self, database="postgres", user="postgres", password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def create(self, script=""):
        """The URL of a new database in which `script` has run."""
        name = f"source_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        self.execute(script, self.url(name))
        return self.url(name)

    def execute(self, script, url=None):
        """The rows of the script's first statement."""
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(script)
            return cursor.fetchall() if cursor.description else []

    def clones(self):
        """The databases that statebox has made here and not yet dropped."""
        return [
            name for (name,) in self.execute("SELECT datname FROM pg_database WHERE datname ~ '^statebox_'")
        ]

    def dump(self, url):
        text = subprocess.check_output([self._programs / "pg_dump", url], encoding="utf-8")
        # These two lines hold a key that is new in each dump.
        return [line for line in text.splitlines() if not line.startswith(("\\restrict", "\\unrestrict"))]

    def _start(self):
        (self.folder / "password").write_text(PASSWORD)
        if self._account:
            shutil.chown(self.folder, self._account)
            shutil.chown(self.folder / "password", self._account)
        options = ["--no-sync", "--auth=password", "--pwfile=password", "--encoding=UTF8", "--locale=C"]
        self._administer("initdb", "-D", "data", "-U", "postgres", *options)
        self.port = free_port()
        settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "port": self.port}
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in (settings | self._settings).items())
        self._administer("pg_ctl", "start", "-D", "data", "-l", "log")
        self.version = int((self.folder / "data/PG_VERSION").read_text())

    def _administer(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self._account, stdout=subprocess.DEVNULL, check=True)
