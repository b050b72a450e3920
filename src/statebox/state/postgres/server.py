"""The databases that one process keeps on a Postgres server: a template, and clones of that."""

import itertools
import secrets
import threading
from collections.abc import Collection
from contextlib import closing, suppress
from datetime import datetime

import psycopg

from statebox.errors import InputError
from statebox.state.postgres.address import Address
from statebox.state.postgres.audit import install_audit
from statebox.state.postgres.clock import stop_clock
from statebox.state.postgres.clone import Clone
from statebox.state.postgres.connection import (
    Connection,
    ServerFullError,
    connect,
    learn_types,
    literal,
    reason_of,
    run,
)
from statebox.state.postgres.copying import copy_source, describe_source
from statebox.state.postgres.digest import content_digests
from statebox.state.postgres.janitor import Janitor
from statebox.state.postgres.layout import read_layouts
from statebox.state.schema import quoted

# A process names its sessions and databases alike. A database whose name no session bears is left over.
_LEFTOVERS = """
    SELECT datname FROM pg_database WHERE datname ~ '^statebox_[0-9a-f]{16}_[0-9]+$'
    AND pg_has_role(datdba, 'USAGE')
    AND left(datname, 25) NOT IN (SELECT application_name FROM pg_stat_activity WHERE application_name <> '')
"""
# All processes together hold a clone for every sixth connection. With the connections that tool servers open
# to them, that leaves about half to the server's other users.
_TAKE_SEAT = """
    WITH room AS (
        SELECT least(current_setting('max_connections')::int
            - current_setting('superuser_reserved_connections')::int, nullif(rolconnlimit, -1)) AS allowed,
            (SELECT count(*) FROM pg_stat_activity WHERE datname IS NOT NULL) AS used
        FROM pg_roles WHERE rolname = session_user)
    SELECT seat FROM room, generate_series(1, allowed / 6) seat
    WHERE CASE WHEN allowed - used >= 6 AND seat <> ALL ('{{{held}}}'::int[])
        THEN pg_try_advisory_lock(hashtext('statebox'), seat) END LIMIT 1
"""
_UNHURRIED = """
    SET default_transaction_read_only = off;
    SELECT set_config(name, '0', false) FROM pg_settings
    WHERE name IN ('statement_timeout', 'lock_timeout', 'idle_session_timeout', 'transaction_timeout')
"""


class Server:
    """Safe to share between threads. Methods raise InputError."""

    def __init__(self, address: Address, now: datetime, ignore: Collection[str]) -> None:
        self.address = address
        self._name = f"statebox_{secrets.token_hex(8)}"
        self._numbers = itertools.count(1)
        self._lock = threading.RLock()
        self._seats: dict[str, int] = {}
        self._source = describe_source(address, self._name)
        self.tool_role = self._source.tool_role
        self._admin = connect_admin(address, self._name)
        self._janitor = Janitor(address.url(), self._name)
        try:
            self._drop_leftovers()
            self._make_template(now, ignore)
        except BaseException as error:
            self.close()
            if isinstance(error, psycopg.Error):
                raise self._explained(error) from None
            raise

    def clone(self, needed: bool, is_for_visitors: bool = False) -> Clone | None:
        """Unless it is `needed`, None where another would crowd the server."""
        name = f"{self._name}_{next(self._numbers)}"
        try:
            with self._lock:
                if self._admin.closed:
                    self._admin = connect_admin(self.address, self._name)
                if not needed:
                    held = ",".join(map(str, self._seats.values()))
                    if not (seats := run(self._admin, _TAKE_SEAT.format(held=held))):
                        return None
                    self._seats[name] = seats[0][0]
                run(self._admin, f"CREATE DATABASE {name} TEMPLATE {self._name}_0")
                self._configure(name)
            connection = self._connect(name)
            learn_types(connection)
            if is_for_visitors and self.tool_role:  # It holds for the sessions that come after ours.
                role = literal(self.tool_role)
                run(connection, f"ALTER ROLE SESSION_USER IN DATABASE {name} SET role = {role}")
            return Clone(name, connection, self.audit)
        except (InputError, psycopg.Error) as error:
            self.drop(name)
            if not needed:
                return None
            raise error if isinstance(error, InputError) else self._explained(error) from None

    def speed_up(self, clone: Clone) -> None:
        """Give it a second connection, if there is one to be had."""
        if self.audit.poses_as_replica:
            with suppress(InputError, psycopg.Error):
                clone.move_by(self._connect(clone.name))

    def drop(self, name: str) -> None:
        """Also ends its sessions. What cannot be dropped now, a later run finds."""
        with self._lock, suppress(psycopg.Error):
            run(self._admin, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
            if seat := self._seats.pop(name, None):
                run(self._admin, f"SELECT pg_advisory_unlock(hashtext('statebox'), {seat})")

    def close(self) -> None:
        with self._lock, closing(self._janitor), suppress(psycopg.Error, InputError):
            if self._admin.closed:
                self._admin = connect_admin(self.address, self._name)
            with closing(self._admin):
                drop_all(self._admin, self._name)
                # A run that ends kills those of its workers that are still loading.
                self._drop_leftovers()

    def _drop_leftovers(self) -> None:
        for (name,) in run(self._admin, _LEFTOVERS):
            if name != self.address.database:
                self.drop(name)

    def _make_template(self, now: datetime, ignore: Collection[str]) -> None:
        name = f"{self._name}_0"
        copy_source(self._source, self._admin, name)
        self._configure(name)
        with closing(self._connect(name)) as connection:
            run(connection, _UNHURRIED)
            layouts = read_layouts(connection)
            if not layouts:
                raise InputError(f"{self.address} has no tables. Name the database that holds them.")
            self.digest, self.parts = content_digests(connection, layouts, ignore)
            stop_clock(connection, now)
            self.audit = install_audit(connection, layouts)
            run(connection, "VACUUM (FREEZE, ANALYZE)")
        # A visitor would keep it from being cloned.
        run(self._admin, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")

    def _configure(self, name: str) -> None:
        run(self._admin, f"REVOKE ALL ON DATABASE {name} FROM PUBLIC")
        settings = {"synchronous_commit": "off", "default_transaction_read_only": "off", "jit": "off"}
        settings |= self._source.settings
        if self._source.version >= 14:
            settings["idle_session_timeout"] = "0"
        # Named ahead of pg_catalog, the stopped now() serves tool servers too.
        if not self._source.shadows_builtin_types:
            path = [name.strip() for name in settings["search_path"].split(",") if "pg_catalog" not in name]
            settings["search_path"] = ", ".join(filter(None, [*path, "statebox_clock", "pg_catalog"]))
        for setting, value in settings.items():
            value = value or "''" if setting == "search_path" else literal(value)
            # What is set for a role outranks what is set for a database.
            for scope in ("DATABASE", "ROLE SESSION_USER IN DATABASE"):
                with suppress(psycopg.errors.InsufficientPrivilege):
                    run(self._admin, f"ALTER {scope} {name} SET {quoted(setting)} = {value}")

    def _connect(self, name: str) -> Connection:
        connection = connect(self.address.of(name), self._name)
        if run(connection, "SELECT current_database()") != [(name,)]:
            connection.close()
            raise InputError(
                f"{self.address} leads to one database whatever its name. Connect directly, not by a pooler."
            )
        return connection

    def _explained(self, error: psycopg.Error) -> InputError:
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            remedy = "Connect as the owner of its tables, or put pg_dump and psql on the PATH."
        elif isinstance(error, psycopg.errors.ObjectInUse | psycopg.errors.ObjectNotInPrerequisiteState):
            remedy = "Connect directly, not by a pooler, which keeps its sessions open."
        else:
            remedy = "See the server's log, and check that it has disk space to spare."
        return InputError(f"{self.address} cannot be cloned: {self.address.hide(reason_of(error))}. {remedy}")


def connect_admin(address: Address, application: str) -> Connection:
    try:
        connection = connect(address.of("postgres"), application)
    except ServerFullError:
        raise
    except InputError:
        connection = connect(address, application)
    run(connection, _UNHURRIED)
    return connection


def drop_all(admin: Connection, name: str) -> None:
    """The databases of the Server of this name."""
    for (database,) in run(admin, f"SELECT datname FROM pg_database WHERE starts_with(datname, '{name}_')"):
        with suppress(psycopg.Error):
            run(admin, f"DROP DATABASE IF EXISTS {database} WITH (FORCE)")
