"""Copying the source database, which is only read, into one of our own."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from msgspec import Struct

from statebox.errors import InputError
from statebox.state.postgres.address import Address
from statebox.state.postgres.connection import Connection, connect, literal, results_of, rows_of, run
from statebox.state.postgres.layout import OWN_OBJECT
from statebox.state.postgres.programs import installed
from statebox.state.schema import quoted

OLDEST_SERVER = 13
_DESCRIPTION = f"""
    SELECT to_jsonb(d) AS database, pg_encoding_to_char(d.encoding) AS encoding, current_user AS user,
        r.rolsuper AS is_superuser, r.rolsuper OR r.rolcreatedb AS may_create,
        pg_is_in_recovery() AS is_standby, current_setting('search_path') AS path,
        ARRAY(SELECT unnest(setconfig) FROM pg_db_role_setting
            WHERE setdatabase IN (0, d.oid) AND setrole IN (0, quote_ident(session_user)::regrole)
            ORDER BY setrole, setdatabase) AS settings,
        EXISTS (SELECT FROM pg_type own JOIN pg_type builtin USING (typname)
            WHERE own.oid >= 16384 AND builtin.typnamespace = 'pg_catalog'::regnamespace) AS shadows,
        tables.*
    FROM pg_database d, pg_roles r, (
        SELECT bool_or(row_security_active(c.oid)) AS meets_policies,
            bool_or(NOT (has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')))
                AS lacks_reading,
            string_agg(DISTINCT quote_ident(n.nspname), ', ') AS schemas
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'S') AND {OWN_OBJECT}) tables
    WHERE d.datname = current_database() AND r.rolname = current_user
"""
# What a tool needs after SET LOCAL ROLE. pg_dump's own grants include some that only a superuser can make.
_GRANTS = f"""
    SELECT format('GRANT USAGE ON SCHEMA %I TO %s', nspname,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_namespace, aclexplode(nspacl)
    WHERE nspname !~ '^(pg_|information_schema$)' AND privilege_type = 'USAGE'
        AND (grantee = 0 OR pg_has_role(grantee, 'MEMBER'))
    UNION
    SELECT format('GRANT %s %s ON %s TO %s', privilege_type, columns, target,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, LATERAL (
        SELECT format('%I.%I', n.nspname, c.relname), '', c.relacl
        UNION ALL SELECT format('%I.%I', n.nspname, c.relname), format('(%I)', attname), attacl
            FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped) o (target, columns, acl),
        aclexplode(acl)
    WHERE {OWN_OBJECT} AND grantee <> c.relowner AND (grantee = 0 OR pg_has_role(grantee, 'MEMBER'))
"""
# A test role owns all of its copy. If it stands in for one role that writes the source, tools take that role.
_TOOL_ROLE = f"""
    WITH tables AS (SELECT c.oid, c.relowner FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p') AND {OWN_OBJECT})
    SELECT DISTINCT rolname FROM pg_auth_members JOIN pg_roles r ON r.oid = roleid
    WHERE member = quote_ident(current_user)::regrole AND r.oid >= 16384
        AND EXISTS (SELECT FROM tables t WHERE has_table_privilege(r.oid, t.oid, 'INSERT, UPDATE, DELETE'))
        AND NOT EXISTS (SELECT FROM tables WHERE pg_has_role(relowner, 'MEMBER'))
"""
_VISITORS = """
    SELECT 1 FROM pg_stat_activity WHERE datname = {} AND usesysid IS NOT NULL
        AND application_name NOT IN ('pg_dump', current_setting('application_name'))
"""
# A subscription in a copy would draw on the publisher of the source.
_DUMP = (
    "--no-subscriptions",
    "--no-publications",
    "--no-security-labels",
    "--no-comments",
    "--no-tablespaces",
    "--exclude-table=statebox_gate.*",
)


class Source(Struct, frozen=True):
    address: Address
    version: int
    is_superuser: bool
    locale: str
    """The options of CREATE DATABASE that make one which sorts and encodes alike."""
    settings: dict[str, str]
    """What ALTER DATABASE and ALTER ROLE have set for a session there."""
    shadows_builtin_types: bool
    """Whether a type or table has a name such as `date`, which only the usual search path keeps apart."""
    grants: list[str]
    """For a user who is no superuser: what has been granted to the roles that it may take."""
    tool_role: str | None


def describe_source(address: Address, application: str) -> Source:
    with closing(connect(address, application)) as connection:
        version = connection.info.server_version // 10_000
        if version < OLDEST_SERVER:
            raise InputError(f"{address} runs PostgreSQL {version}. Use version {OLDEST_SERVER} or later.")
        [facts] = rows_of(connection, results_of(connection, _DESCRIPTION)[0])
        grants = [] if facts["is_superuser"] else [sql for (sql,) in run(connection, _GRANTS)]
        roles = [name for (name,) in run(connection, _TOOL_ROLE)]
    if facts["is_standby"]:
        raise InputError(
            f"{address} is a standby, which cannot hold clones. Use a server that can be written."
        )
    needs = {
        "create databases": not facts["may_create"],
        "read every table": facts["lacks_reading"],
        "bypass row-level security": facts["meets_policies"],
    }
    if lacking := " or ".join(filter(needs.get, needs)):
        raise InputError(
            f"trials run on clones of {address.database}, and the user {facts['user']} may not {lacking}. "
            "Have a superuser make a role for tests, and put that in the URL: "
            + _test_role(facts["user"], facts["schemas"], version)
        )
    settings = dict(setting.split("=", 1) for setting in facts["settings"]) | {"search_path": facts["path"]}
    settings.pop("default_transaction_read_only", None)
    locale = _locale(facts["database"], facts["encoding"])
    role = roles[0] if len(roles) == 1 else None
    return Source(address, version, facts["is_superuser"], locale, settings, facts["shadows"], grants, role)


def copy_source(source: Source, admin: Connection, name: str) -> None:
    """pg_dump comes first: a TEMPLATE must have no other session, and keeps new ones waiting."""
    refusal = InputError(
        f"{source.address} is in use or is another user's, so only pg_dump can copy it. Put pg_dump "
        f"and psql of version {source.version} or later on the PATH."
    )
    if programs := _client_programs(source.version):
        run(admin, f"CREATE DATABASE {name} TEMPLATE template0 {source.locale}")
        try:
            return _pipe(source, programs, source.address.of(name))
        except InputError as error:
            # It may hold an extension that this user could not create, but can copy.
            refusal = error
        run(admin, f"DROP DATABASE {name} WITH (FORCE)")
    if run(admin, _VISITORS.format(literal(source.address.database))):
        raise refusal
    try:
        run(admin, f"CREATE DATABASE {name} TEMPLATE {quoted(source.address.database)}")
    except (psycopg.errors.ObjectInUse, psycopg.errors.InsufficientPrivilege):
        raise refusal from None


def _test_role(user: str, schemas: str, version: int) -> str:
    role = f"CREATE ROLE tester LOGIN CREATEDB BYPASSRLS PASSWORD '...' IN ROLE {quoted(user)}"
    if version >= 14:
        return f"{role}, pg_read_all_data"
    rights = ("USAGE ON", "SELECT ON ALL TABLES IN", "SELECT ON ALL SEQUENCES IN")
    return role + "".join(f"; GRANT {right} SCHEMA {schemas} TO tester" for right in rights)


def _locale(database: dict[str, Any], encoding: str) -> str:
    options = {"ENCODING": encoding, "LC_COLLATE": database["datcollate"], "LC_CTYPE": database["datctype"]}
    if provider := {"c": "libc", "i": "icu", "b": "builtin"}.get(database.get("datlocprovider", "")):
        options["LOCALE_PROVIDER"] = provider
        if provider != "libc":
            options[f"{provider}_LOCALE"] = database.get("datlocale") or database["daticulocale"]
    if rules := database.get("daticurules"):
        options["ICU_RULES"] = rules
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
    as_owner = () if source.is_superuser else ("--no-owner", "--no-privileges")
    dump = [str(programs[0]), *_DUMP, *as_owner, "-wEUTF8", "-d", source.address.url(with_password=False)]
    restore = [programs[1], "-Xqw", "-v", "ON_ERROR_STOP=1", "-d", target.url(with_password=False)]
    # The guard keeps the dump out of the source, wherever a pooler or a service file may lead the URL.
    opening = f"SELECT 1 / (current_database() = '{target.database}')::int;"
    opening += "SET default_transaction_read_only = off;\n"
    with tempfile.TemporaryFile() as complaints, _with_passwords(target) as variables:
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
            writer.stdin.write("".join(f"{grant};\n" for grant in source.grants).encode())
        if reader.returncode or writer.returncode:
            complaints.seek(0)
            raise _copy_error(source.address, complaints.read().decode(errors="replace"))


@contextmanager
def _with_passwords(address: Address) -> Iterator[dict[str, str]]:
    """An environment, since anyone on the machine can read a command line. `sslpassword` has no variable."""
    variables = os.environ | ({"PGPASSWORD": address.password} if address.password else {})
    with tempfile.TemporaryDirectory() as private:
        if address.key_password:
            (services := Path(private, "services")).write_bytes(f"[ours]\n{address.key_password}\n".encode())
            variables |= {"PGSERVICEFILE": str(services), "PGSERVICE": "ours"}
        yield variables


def _copy_error(address: Address, complaints: str) -> InputError:
    lines = [line for line in complaints.splitlines() if "error" in line.lower()] or [complaints]
    reason = address.hide(" ".join(lines[0].split()))[:500].rstrip(".")
    if any(sign in reason for sign in ("too many", "connection slots")):
        remedy = "The server is full: end other sessions, or raise max_connections."
    else:
        remedy = "Connect as a user who may read and create all that the database holds, such as a superuser."
    return InputError(f"{address} cannot be copied: {reason}. {remedy}")
