"""What the write gate adds to a live database so that it can see its own writes: a schema and triggers.

The triggers act only in the gate's transactions. They note rows in settings of the transaction, which roll
back with a savepoint, need no vacuum and meet no other session.
"""

import re
from collections.abc import Mapping

from msgspec import Struct

from statebox.state.backend import MAX_ROWS_WRITTEN, TOO_MANY_WRITES
from statebox.state.live import WAIT_SECONDS, ConflictError
from statebox.state.postgres.connection import Connection, last_value, learn_types, run
from statebox.state.postgres.layout import OWN_OBJECT, Layout, Part, read_layouts
from statebox.state.postgres.triggers import (
    CATALOG_WRITES,
    COLUMNS_OF_TABLES,
    DIGEST,
    FUNCTION_SETTINGS,
    adding_triggers,
)

SCHEMA = "statebox_gate"
LIMITS = "".join(
    f"SET LOCAL {name}_timeout = '{WAIT_SECONDS}s';" for name in ("statement", "idle_in_transaction_session")
)
TAKES_LOCK = re.compile(
    r"\bFOR\s+(NO\s+)?(KEY\s+)?(UPDATE|SHARE)\b|advisory\w*_lock|(^|;|\bBEGIN)\s*LOCK\s",
    re.IGNORECASE | re.MULTILINE,
)
_WATCH = f"SET LOCAL {SCHEMA}.noted = 0; SET LOCAL {SCHEMA}.rows_0 = '';"
_NOTING = f"WHEN (current_setting('{SCHEMA}.noted', true) <> '') EXECUTE FUNCTION {SCHEMA}.note()"
_ROWS_PER_SETTING = 64  # Adding to a setting copies it.

_FUNCTIONS = f"""
CREATE OR REPLACE FUNCTION {SCHEMA}.note() RETURNS trigger LANGUAGE plpgsql {FUNCTION_SETTINGS} AS $$
DECLARE
    noted int := current_setting('{SCHEMA}.noted');
    place text := '{SCHEMA}.rows_' || noted / {_ROWS_PER_SETTING};
BEGIN
    IF TG_OP = 'TRUNCATE' THEN RAISE 'a draft may not TRUNCATE a table: use DELETE'; END IF;
    IF noted >= {MAX_ROWS_WRITTEN} THEN RAISE '{TOO_MANY_WRITES}'; END IF;
    place := set_config(place,
        CASE WHEN noted % {_ROWS_PER_SETTING} > 0 THEN current_setting(place) || ',' ELSE '' END
        || json_build_array(TG_RELID::bigint, OLD::text, NEW::text), true);
    place := set_config('{SCHEMA}.noted', (noted + 1)::text, true);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION {SCHEMA}.drain() RETURNS text LANGUAGE plpgsql AS $$
DECLARE noted int := current_setting('{SCHEMA}.noted'); writes text := current_setting('{SCHEMA}.rows_0');
BEGIN
    IF noted = 0 THEN RETURN '[]'; END IF;
    IF noted > {_ROWS_PER_SETTING} THEN
        SELECT string_agg(current_setting('{SCHEMA}.rows_' || n), ',' ORDER BY n) INTO writes
        FROM generate_series(0, (noted - 1) / {_ROWS_PER_SETTING}) n;
    END IF;
    noted := set_config('{SCHEMA}.noted', '0', true);
    RETURN '[' || writes || ']';
END $$;

CREATE OR REPLACE FUNCTION {SCHEMA}.stamp() RETURNS text LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET jit = off AS $$
BEGIN RETURN (SELECT {DIGEST} FROM ({COLUMNS_OF_TABLES}
    UNION ALL SELECT xmin FROM pg_class WHERE oid >= 16384 AND relkind = 'r' AND relpersistence <> 't'
    UNION ALL SELECT xmin FROM pg_trigger WHERE oid >= 16384) objects);
END $$;

CREATE OR REPLACE FUNCTION {SCHEMA}.watch() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('track_counts') = 'off' THEN RAISE 'the gate needs track_counts to be on'; END IF;
    {_WATCH}
    RETURN {CATALOG_WRITES} || ' ' || {SCHEMA}.stamp();
END $$;

CREATE OR REPLACE FUNCTION {SCHEMA}.end_call(catalog_writes bigint, unwatched oid[]) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE writes text := {SCHEMA}.drain(); reached text;
BEGIN
    IF catalog_writes <> {CATALOG_WRITES} THEN
        RAISE 'a draft may only write rows. It may not make, alter or drop anything, not even a '
            'temporary table, nor refresh a view or write a large object';
    END IF;
    IF cardinality(unwatched) > 0 THEN
        SELECT relation::regclass INTO reached FROM pg_locks WHERE pid = pg_backend_pid()
            AND relation = ANY (unwatched) AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock');
        IF FOUND THEN
            RAISE 'a draft may not write to %, a foreign table or an extension''s', reached;
        END IF;
    END IF;
    -- A call's settings and locks must not reach the next one.
    RESET ALL; {LIMITS} {_WATCH}
    PERFORM pg_advisory_unlock_all();
    RETURN writes;
END $$;
"""
_IS_INSTALLED = f"SELECT to_regproc('{SCHEMA}.end_call') IS NOT NULL"
# Each table has a transaction of its own, so that its writers never wait while another's lock is sought.
_IN_TURN = f"SET LOCAL lock_timeout = '5s'; SELECT pg_advisory_xact_lock(hashtext('{SCHEMA}'));"
_RELATIONS = f"""
    SELECT format('%I.%I', n.nspname, c.relname), c.oid::bigint,
        ARRAY(SELECT tgname::text FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled = 'A')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'f') AND c.relpersistence <> 't' AND c.oid >= 16384 AND n.nspname <> '{SCHEMA}'
"""
_FUNCTION_BODIES = f"""
    SELECT c.prosrc FROM pg_proc c JOIN pg_namespace n ON n.oid = c.pronamespace WHERE {OWN_OBJECT}
"""
# A name stands for all that bear it in a schema, and only IMMEDIATE may be said of any kind of constraint.
_DEFERRING = """
    SELECT CASE WHEN bool_or(is_deferred) THEN 'SET CONSTRAINTS ALL DEFERRED;' ELSE '' END || coalesce(
        'SET CONSTRAINTS ' || string_agg(name, ', ') FILTER (WHERE NOT is_deferred) || ' IMMEDIATE;', '')
    FROM (SELECT format('%s.%I', connamespace::regnamespace, conname), bool_or(condeferred) FROM pg_constraint
        WHERE condeferrable AND NOT pg_is_other_temp_schema(connamespace)
            AND (condeferred OR has_schema_privilege(connamespace, 'USAGE'))
        GROUP BY 1) deferrables (name, is_deferred)
"""


class Watched(Struct, frozen=True):
    """A live database in which every table has its triggers. Good for as long as its `stamp` is."""

    stamp: str = ""
    layouts: Mapping[str, Layout] = {}
    parts: Mapping[int, tuple[Layout, Part]] = {}
    """By the number under which their rows are noted."""
    unwatched: str = ""
    """The numbers of the tables that can have no trigger of ours."""
    deferring: str = ""
    functions_lock: bool = False
    """Whether a function or trigger takes locks, which any statement may then do."""

    def ending_call(self, catalog_writes: int) -> str:
        """Runs the checks and triggers that would wait for a call's commit, and selects its writes."""
        # A cursor WITH HOLD would run its query at the commit, after the last look at the journal.
        return (
            f"SET CONSTRAINTS ALL IMMEDIATE; CLOSE ALL; RESET ROLE; {self.deferring}"
            f"SELECT {SCHEMA}.end_call({catalog_writes}, '{{{self.unwatched}}}')"
        )


def watch_tables(connection: Connection) -> Watched:
    """Add whatever is missing."""
    if not run(connection, _IS_INSTALLED)[0][0]:
        run(connection, f"{_IN_TURN} CREATE SCHEMA IF NOT EXISTS {SCHEMA}; {_FUNCTIONS}")
    watched, missing = _look(connection)
    for statements in missing:
        run(connection, _IN_TURN + statements)
    if missing:
        watched, missing = _look(connection)
    if missing:
        raise ConflictError("The schema is being changed. Try again when that is done.")
    return watched


def _look(connection: Connection) -> tuple[Watched, list[str]]:
    """Also gives, for each table that lacks a trigger, the statements that add it."""
    stamp = last_value(connection, f"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT {SCHEMA}.stamp()")
    layouts = read_layouts(connection)
    by_name = {part.sql_name: (layout, part) for layout in layouts.values() for part in layout.parts}
    parts, unwatched, missing = {}, [], []
    for table, number, present in run(connection, _RELATIONS):
        if table not in by_name:
            unwatched.append(str(number))
            continue
        parts[number] = by_name[table]
        wanted = adding_triggers("!statebox gate", table, _NOTING)
        if lacking := [name for name in wanted if name not in present]:
            missing.append("".join(f'DROP TRIGGER IF EXISTS "{n}" ON {table}; {wanted[n]};' for n in lacking))
    deferring = run(connection, _DEFERRING)[0][0]
    locks = any(TAKES_LOCK.search(body) for (body,) in run(connection, _FUNCTION_BODIES))
    learn_types(connection)
    run(connection, "COMMIT")
    return Watched(stamp, layouts, parts, ",".join(unwatched), deferring, locks), missing
