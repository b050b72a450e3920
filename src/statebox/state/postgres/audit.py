"""What statebox adds to its own copy of a database: triggers that log each write, and ways to read them."""

from collections.abc import Mapping
from contextlib import suppress

import psycopg
from msgspec import Struct

from statebox.state.postgres.connection import Connection, literal, run
from statebox.state.postgres.layout import OWN_OBJECT, Layout, Part
from statebox.state.postgres.triggers import (
    CATALOG_WRITES,
    COLUMNS_OF_TABLES,
    DIGEST,
    FUNCTION_SETTINGS,
    LARGE_OBJECT_WRITES,
    adding_triggers,
)
from statebox.state.postgres.values import array_text

_FEW_SEQUENCES = 20  # Reading this many costs what listing the locks does.
SCHEMA_CHANGED, TOO_MANY_ROWS = "SBX01", "SBX02"
LARGE_OBJECT_WRITTEN = "a tool wrote a large object, which no journal shows. Keep such data in bytea"
_CATALOGS = (
    *("pg_class", "pg_proc", "pg_type", "pg_enum", "pg_trigger", "pg_constraint", "pg_attrdef"),
    *("pg_rewrite", "pg_policy"),
)
_ALL_OBJECTS = " UNION ALL ".join(f"SELECT xmin FROM {name} WHERE oid >= 16384" for name in _CATALOGS)
# By what they are, not by xmin: TRUNCATE, and silencing triggers for a reset, write these rows too.
_GUARDS = """
    SELECT sum(hashtext(concat_ws(' ', c.oid, c.relnamespace, c.relname, c.relrowsecurity, guard)))
    FROM pg_class c LEFT JOIN (
        SELECT conrelid, conname::text FROM pg_constraint WHERE oid >= 16384 AND conparentid = 0
        UNION ALL
        SELECT tgrelid, tgname || tgenabled::text FROM pg_trigger WHERE oid >= 16384 AND NOT tgisinternal
        UNION ALL SELECT polrelid, xmin::text FROM pg_policy WHERE oid >= 16384
    ) guards (owner, guard) ON owner = c.oid
    WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'
"""

# Rows are logged as text: to_jsonb cannot tell NULL from JSON's null, and drops the bounds of an array.
_INSTALL = f"""
CREATE SCHEMA statebox_audit;
GRANT USAGE ON SCHEMA statebox_audit TO PUBLIC;
CREATE UNLOGGED TABLE statebox_audit.log (n bigserial, part int, was text, now text, was_at tid, now_at tid)
    WITH (autovacuum_enabled = off);

CREATE FUNCTION statebox_audit.note() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER {FUNCTION_SETTINGS} AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        EXECUTE format('INSERT INTO statebox_audit.log (part, was, was_at) SELECT $1, (t.*)::text, ctid '
            'FROM ONLY %s t', TG_RELID::regclass) USING TG_ARGV[0]::int;
    ELSE
        INSERT INTO statebox_audit.log (part, was, now, was_at, now_at)
        VALUES (TG_ARGV[0]::int, OLD::text, NEW::text, OLD.ctid, NEW.ctid);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION statebox_audit.refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE 'a trial may not write to %, a foreign table or an extension''s', TG_TABLE_NAME; END $$;

CREATE FUNCTION statebox_audit.shape() RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN RETURN concat(({_GUARDS}), ' ') || (SELECT {DIGEST} FROM ({COLUMNS_OF_TABLES}
    UNION ALL SELECT xmin FROM pg_trigger WHERE oid >= 16384 AND tgname ~ '^!statebox') objects);
END $$;

CREATE FUNCTION statebox_audit.fingerprint() RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN RETURN (SELECT {DIGEST} FROM ({_ALL_OBJECTS}
    UNION ALL SELECT xmin FROM pg_namespace WHERE nspname !~ '^pg_') objects);
END $$;

CREATE FUNCTION statebox_audit.large_objects() RETURNS text LANGUAGE plpgsql AS $$
BEGIN RETURN (SELECT {DIGEST} FROM (SELECT xmin FROM pg_largeobject_metadata /* their pages */) objects);
END $$;

CREATE FUNCTION statebox_audit.drain(shape text, most int, visited boolean, is_whole boolean) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE writes json := '[]'; total int; meddled boolean := visited;
BEGIN
    -- The count outlives a rollback, so that fails too, and the clone is given up.
    IF {LARGE_OBJECT_WRITES} > 0 THEN RAISE '{LARGE_OBJECT_WRITTEN}'; END IF;
    IF visited OR txid_current_if_assigned() IS NOT NULL THEN
        SET CONSTRAINTS ALL IMMEDIATE;
        meddled := visited OR {CATALOG_WRITES} > 0 OR current_setting('track_counts') = 'off';
        IF meddled THEN
            -- Roles and databases belong to the whole server, and so to the source too.
            IF shape <> statebox_audit.shape() OR EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid()
                AND database = 0 AND locktype = 'relation' AND mode = 'RowExclusiveLock')
            THEN RAISE SQLSTATE '{SCHEMA_CHANGED}'; END IF;
        END IF;
        WITH gone AS (DELETE FROM statebox_audit.log RETURNING *)
        SELECT coalesce(json_agg(json_build_array(part, was, now, was_at, now_at) ORDER BY n), '[]'), count(*)
        INTO writes, total FROM gone;
        IF total > most THEN RAISE SQLSTATE '{TOO_MANY_ROWS}'; END IF;
    END IF;
    RETURN json_build_array(writes, statebox_audit.sequences(is_whole), meddled);
END $$;

CREATE FUNCTION statebox_audit.forget(report text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RESET ROLE; RESET ALL; DISCARD TEMP; DISCARD SEQUENCES; UNLISTEN *;
    PERFORM pg_advisory_unlock_all();
    RETURN report;
END $$;
"""
_SEQUENCES = f"""
    SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind = 'S' AND {OWN_OBJECT} ORDER BY 1
"""
_UNJOURNALLED = """
    SELECT c.oid::regclass::text FROM pg_class c
    WHERE c.oid >= 16384 AND has_table_privilege(c.oid, 'TRIGGER') AND (c.relkind = 'f' OR c.relkind = 'r'
        AND EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND classid = c.tableoid AND deptype = 'e'))
"""
# Only those who may read large objects can tell that one was written in place.
_LARGE_OBJECTS = """
    SELECT CASE WHEN has_table_privilege('pg_largeobject', 'SELECT')
        THEN 'UNION ALL SELECT xmin FROM pg_largeobject' ELSE '' END
"""
# No trigger can stop TRUNCATE on a foreign table before version 16.
_NO_TRUNCATING = """
    SELECT format('ALTER FOREIGN TABLE %s OPTIONS (%s truncatable ''false'')', t.ftrelid::regclass,
        CASE WHEN array_to_string(t.ftoptions, ' ') ~ '\\mtruncatable=' THEN 'SET' ELSE 'ADD' END)
    FROM pg_foreign_table t JOIN pg_foreign_server s ON s.oid = t.ftserver
        JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw AND w.fdwname = 'postgres_fdw'
"""
# Each row is a statement that silences something, one that restores it, and whether replicas skip it anyway.
_REACTIONS = """
    SELECT format('ALTER TABLE ONLY %s DISABLE %s %I', owner::regclass, kind, name),
        format('ALTER TABLE ONLY %s ENABLE %s %s %I', owner::regclass,
            CASE state WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, kind, name),
        state = 'O'
    FROM (SELECT tgrelid, 'TRIGGER', tgname, tgenabled FROM pg_trigger
            WHERE NOT tgisinternal AND tgname !~ '^!statebox'
        UNION ALL SELECT ev_class, 'RULE', rulename, ev_enabled FROM pg_rewrite) r (owner, kind, name, state)
        JOIN pg_class c ON c.oid = owner AND c.relkind IN ('r', 'p')
    WHERE state <> 'D'
    UNION ALL
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
        format('ALTER TABLE %s ADD CONSTRAINT %I %s %s', conrelid::regclass, conname,
            pg_get_constraintdef(k.oid), CASE WHEN convalidated AND relkind = 'r' THEN 'NOT VALID' END),
        true
    FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid WHERE contype = 'f' AND conparentid = 0
    UNION ALL
    SELECT format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY', oid::regclass),
        format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', oid::regclass), false
    FROM pg_class WHERE relforcerowsecurity AND row_security_active(oid)
"""
_AS_REPLICA = "SET LOCAL session_replication_role = replica;"


class Audit(Struct, frozen=True):
    """What every clone of one audited database has in common."""

    layouts: Mapping[str, Layout]
    parts: list[tuple[Layout, Part]]
    """By their number in the log."""
    sequences: list[str]
    shape: str
    """A digest of the tables, their columns and our triggers."""
    silence: str
    """Stops the database's own triggers, cascades and rules until `resume`, in one transaction."""
    resume: str

    @property
    def poses_as_replica(self) -> bool:
        return self.silence.startswith(_AS_REPLICA)


def install_audit(connection: Connection, layouts: Mapping[str, Layout]) -> Audit:
    parts = [(layout, part) for layout in layouts.values() for part in layout.parts]
    sequences = [name for (name,) in run(connection, _SEQUENCES)]
    install = _INSTALL.replace("/* their pages */", run(connection, _LARGE_OBJECTS)[0][0])
    statements = [install, _sequence_reader(sequences)]
    # A session would keep cached numbers from one trial to the next.
    statements += [f"ALTER SEQUENCE {name} CACHE 1" for name in sequences]
    for number, (_, part) in enumerate(parts):
        noting = f"EXECUTE FUNCTION statebox_audit.note({number})"
        statements += adding_triggers("!statebox", part.sql_name, noting).values()
    statements += [
        f'CREATE TRIGGER "!statebox" BEFORE INSERT OR UPDATE OR DELETE ON {name} '
        "FOR EACH ROW EXECUTE FUNCTION statebox_audit.refuse()"
        for (name,) in run(connection, _UNJOURNALLED)
    ]
    if connection.info.server_version >= 140000:
        statements += [sql for (sql,) in run(connection, _NO_TRUNCATING)]
    run(connection, ";\n".join(statements))
    shape = run(connection, "SELECT statebox_audit.shape()")[0][0]
    return Audit(layouts, parts, sequences, shape, *_silencers(connection))


def _sequence_reader(sequences: list[str]) -> str:
    """Gives [number, last value, is called] for at least each sequence that has moved.

    A transaction keeps a lock on each that it used, which does if it `is_whole`: all since the last reading.
    """
    states = ", ".join(
        f"(SELECT json_build_array({number}, last_value, is_called) FROM {name})"
        for number, name in enumerate(sequences)
    )
    body = f"""
        DECLARE names regclass[]; used regclass; state json; states json[] := '{{}}';
        BEGIN
            IF NOT is_whole OR {len(sequences)} <= {_FEW_SEQUENCES} THEN
                RETURN to_json(ARRAY[{states}]::json[]);
            END IF;
            names := {literal(array_text(sequences))};
            FOR used IN SELECT DISTINCT relation FROM pg_locks WHERE pid = pg_backend_pid() LOOP
                CONTINUE WHEN array_position(names, used) IS NULL;
                EXECUTE format('SELECT json_build_array($1, last_value, is_called) FROM %s', used)
                    INTO state USING array_position(names, used) - 1;
                states := states || state;
            END LOOP;
            RETURN to_json(states);
        END
    """
    return (
        "CREATE FUNCTION statebox_audit.sequences(is_whole boolean) RETURNS json LANGUAGE plpgsql "
        f"AS {literal(body)}"
    )


def _silencers(connection: Connection) -> tuple[str, str]:
    """Posing as a replica is the quick way, but takes a privilege. Any owner can alter its tables."""
    shortcut = ""
    with suppress(psycopg.errors.InsufficientPrivilege), connection.transaction():
        run(connection, _AS_REPLICA)
        shortcut = _AS_REPLICA
    pairs = [(off, on) for off, on, skipped in run(connection, _REACTIONS) if not (shortcut and skipped)]
    silence, resume = ("".join(f"{pair[side]};" for pair in pairs) for side in (0, 1))
    return shortcut + silence, resume and f"SET CONSTRAINTS ALL IMMEDIATE;{resume}"
