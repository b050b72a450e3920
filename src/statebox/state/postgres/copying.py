"""Copying the source database, which is only read, into one of our own."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psycopg
from msgspec import Struct

from statebox.errors import InputError
from statebox.state.postgres.address import Address
from statebox.state.postgres.connection import Connection, connect, literal, quoted, run
from statebox.state.postgres.layout import OWN_OBJECT, Layout
from statebox.state.postgres.programs import installed
from statebox.state.postgres.values import USE_OUTPUT_SETTINGS

OLDEST_SERVER = 13
_DESCRIPTION = """
    SELECT to_jsonb(d), pg_encoding_to_char(d.encoding), current_user, r.rolsuper, r.rolcreatedb,
        pg_is_in_recovery(), current_setting('search_path'),
        ARRAY(SELECT unnest(setconfig) FROM pg_db_role_setting
            WHERE setdatabase = d.oid AND setrole IN (0, r.oid) ORDER BY setrole)
    FROM pg_database d, pg_roles r WHERE d.datname = current_database() AND r.rolname = current_user
"""
# A subscription in a copy would draw on the publisher of the source.
_DUMP = (
    "--no-subscriptions",
    "--no-publications",
    "--no-security-labels",
    "--no-comments",
    "--no-tablespaces",
)
_DEFINITIONS = f"""
    SELECT pg_get_functiondef(c.oid) FROM pg_proc c JOIN pg_namespace n ON n.oid = c.pronamespace
    WHERE c.prokind <> 'a' AND {OWN_OBJECT}
    UNION ALL
    SELECT c.relname || definition FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, LATERAL (
        SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
        UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid
        UNION ALL SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid AND indisunique
        UNION ALL SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = c.oid
        UNION ALL SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = c.oid
        UNION ALL SELECT pg_sequence_last_value(c.oid)::text WHERE c.relkind = 'S') d (definition)
    WHERE {OWN_OBJECT}
    UNION ALL SELECT enumlabel FROM pg_enum
"""


class Source(Struct, frozen=True):
    address: Address
    version: int
    is_superuser: bool
    locale: str
    """The options of CREATE DATABASE that make one which sorts and encodes alike."""
    settings: dict[str, str]
    """What ALTER DATABASE has set, which no copy inherits."""


def describe_source(address: Address, application: str) -> Source:
    with closing(connect(address, application)) as connection:
        version = connection.info.server_version // 10_000
        if version < OLDEST_SERVER:
            raise InputError(f"{address} runs PostgreSQL {version}. Use version {OLDEST_SERVER} or later.")
        database, encoding, user, is_superuser, may_create, is_standby, path, settings = run(
            connection, _DESCRIPTION
        )[0]
    if is_standby:
        raise InputError(
            f"{address} is a standby, which cannot hold clones. Use a server that can be written."
        )
    if not (is_superuser or may_create):
        raise InputError(
            f"the user {user} may not create databases, and trials run on clones of {address.database}. "
            f"Have a superuser run: ALTER ROLE {quoted(user)} CREATEDB"
        )
    named = dict(setting.split("=", 1) for setting in settings) | {"search_path": path}
    named.pop("default_transaction_read_only", None)
    return Source(address, version, is_superuser, _locale(database, encoding), named)


def copy_source(source: Source, admin: Connection, name: str) -> None:
    """pg_dump comes first: a TEMPLATE must have no other session, and keeps new ones waiting."""
    programs = _client_programs(source.version)
    if programs is None:
        try:
            run(admin, f"CREATE DATABASE {name} TEMPLATE {quoted(source.address.database)}")
        except (psycopg.errors.ObjectInUse, psycopg.errors.InsufficientPrivilege):
            raise InputError(
                f"{source.address} is in use or is another user's, so only pg_dump can copy it. Put pg_dump "
                f"and psql of version {source.version} or later on the PATH."
            ) from None
        return
    run(admin, f"CREATE DATABASE {name} TEMPLATE template0 {source.locale}")
    _pipe(source, programs, source.address.of(name))


def content_digest(connection: Connection, layouts: Mapping[str, Layout]) -> str:
    """The same for the same tables, rows and code, in whatever order the rows lie."""
    definitions = sorted(filter(None, (text for (text,) in run(connection, _DEFINITIONS))))
    digest = hashlib.sha256(repr(definitions).encode())
    for name, layout in layouts.items():
        sql = f"SELECT count(*), sum(hashtextextended((t.*)::text, 0)) FROM {layout.own_rows} t"
        digest.update(repr((name, layout.table.columns, run(connection, USE_OUTPUT_SETTINGS + sql))).encode())
    return digest.hexdigest()


def _locale(database: dict[str, Any], encoding: str) -> str:
    options = {"ENCODING": encoding, "LC_COLLATE": database["datcollate"], "LC_CTYPE": database["datctype"]}
    if provider := {"c": "libc", "i": "icu", "b": "builtin"}.get(database.get("datlocprovider", "")):
        options["LOCALE_PROVIDER"] = provider
        if provider != "libc":
            options[f"{provider}_LOCALE"] = database.get("datlocale") or database["daticulocale"]
    return " ".join(f"{option} {literal(value)}" for option, value in options.items())


def _client_programs(version: int) -> tuple[Path, str] | None:
    """pg_dump refuses a server that is newer than itself."""
    for dump in installed("pg_dump"):
        answer = subprocess.run([dump, "--version"], capture_output=True, text=True, check=False)
        own, psql = re.search(r"\d+", answer.stdout), shutil.which("psql", path=dump.parent)
        if own and int(own[0]) >= version and psql:
            return dump, psql
    return None


def _pipe(source: Source, programs: tuple[Path, str], target: Address) -> None:
    # Anyone on the machine can read a command line.
    variables = os.environ | ({"PGPASSWORD": target.password} if target.password else {})
    as_owner = () if source.is_superuser else ("--no-owner", "--no-privileges")
    dump = [str(programs[0]), *_DUMP, *as_owner, "-w", "-d", source.address.url(with_password=False)]
    restore = [programs[1], "-Xqw", "-v", "ON_ERROR_STOP=1", "-d", target.url(with_password=False)]
    # The guard keeps the dump out of the source, wherever a pooler or a service file may lead the URL.
    opening = f"SELECT 1 / (current_database() = '{target.database}')::int;"
    opening += "SET default_transaction_read_only = off;\n"
    with tempfile.TemporaryFile() as complaints:
        shared: dict[str, Any] = {"env": variables, "stderr": complaints}
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(dump, stdout=subprocess.PIPE, **shared) as reader,
            subprocess.Popen(restore, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, **shared) as writer,
        ):
            assert reader.stdout and writer.stdin
            # pg_dump 17 starts with a setting that older servers refuse.
            start = reader.stdout.read(1024).replace(b"SET transaction_timeout = 0;", b"")
            writer.stdin.write(opening.encode() + start)
            shutil.copyfileobj(reader.stdout, writer.stdin)
        if reader.returncode or writer.returncode:
            complaints.seek(0)
            raise _copy_error(source.address, complaints.read().decode(errors="replace"))


def _copy_error(address: Address, complaints: str) -> InputError:
    lines = [line for line in complaints.splitlines() if "error" in line.lower()] or [complaints]
    reason = address.hide(" ".join(lines[0].split()))[:500].rstrip(".")
    user = quoted(address.user or "USER")
    if any(sign in reason for sign in ("too many", "connection slots")):
        remedy = "The server is full: end other sessions, or raise max_connections."
    elif not reason.startswith("pg_dump"):
        remedy = "Connect as a user who may create all that the database holds, such as a superuser."
    elif "row-level security" in reason:
        remedy = f"Have a superuser run: ALTER ROLE {user} BYPASSRLS"
    else:
        remedy = (
            f"The user must be able to read it all. Have a superuser run: GRANT pg_read_all_data TO {user}"
        )
    return InputError(f"{address} cannot be copied: {reason}. {remedy}")
