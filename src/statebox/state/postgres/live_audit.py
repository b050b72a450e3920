"""What the write gate adds to a live database so that it can see its own writes: a schema and triggers.

The triggers act only in the gate's transactions. They note rows in settings of the transaction, which roll
back with a savepoint, need no vacuum and meet no other session.
"""

from collections.abc import Mapping

from statebox.state.postgres.connection import Connection, run
from statebox.state.postgres.layout import Layout, Part
from statebox.state.postgres.values import OUTPUT_SETTINGS
from statebox.state.sqlite.store import MAX_ROWS_WRITTEN

SCHEMA = "statebox_gate"
WATCH = f"SET LOCAL {SCHEMA}.noted = 0; SET LOCAL {SCHEMA}.rows_0 = '';"
_SETTINGS = " ".join(f"SET {setting}" for setting in OUTPUT_SETTINGS)
_WATCHING = f"current_setting('{SCHEMA}.noted', true) <> ''"
_ROWS_PER_SETTING = 64  # Adding to a setting copies it.

_FUNCTIONS = f"""
CREATE SCHEMA IF NOT EXISTS {SCHEMA};
CREATE FUNCTION {SCHEMA}.note() RETURNS trigger LANGUAGE plpgsql {_SETTINGS} AS $$
DECLARE
    noted int := current_setting('{SCHEMA}.noted');
    place text := '{SCHEMA}.rows_' || noted / {_ROWS_PER_SETTING};
BEGIN
    IF TG_OP = 'TRUNCATE' THEN RAISE 'a draft may not TRUNCATE a table: use DELETE'; END IF;
    IF noted >= {MAX_ROWS_WRITTEN} THEN
        RAISE 'a call may write at most {MAX_ROWS_WRITTEN:,} rows';
    END IF;
    place := set_config(place,
        CASE WHEN noted % {_ROWS_PER_SETTING} > 0 THEN current_setting(place) || ',' ELSE '' END
        || json_build_array(TG_RELID::bigint, OLD::text, NEW::text), true);
    place := set_config('{SCHEMA}.noted', (noted + 1)::text, true);
    RETURN NULL;
END $$;

CREATE FUNCTION {SCHEMA}.drain() RETURNS text LANGUAGE plpgsql AS $$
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

-- A catalog row's xmin moves whenever the row is written. Postgres numbers users' objects from 16384.
CREATE FUNCTION {SCHEMA}.stamp() RETURNS text LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN RETURN (SELECT count(*) || ' ' || sum(xmin::text::bigint) FROM (
    SELECT a.xmin FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0
    WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'
    UNION ALL SELECT xmin FROM pg_class WHERE oid >= 16384 AND relkind = 'r' AND relpersistence <> 't'
    UNION ALL SELECT xmin FROM pg_trigger WHERE oid >= 16384) objects);
END $$;
"""
_TRIGGERS = {
    "!statebox gate": ("AFTER INSERT OR UPDATE OR DELETE", "ROW"),
    "!statebox gate truncate": ("BEFORE TRUNCATE", "STATEMENT"),
}
_RELATIONS = """
    SELECT format('%I.%I', n.nspname, c.relname), c.oid::bigint,
        ARRAY(SELECT tgname::text FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled = 'A')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind = 'r' AND c.oid >= 16384
"""
_DEFERRED = """
    SELECT string_agg(DISTINCT format('%s.%I', connamespace::regnamespace, conname), ', ') FROM pg_constraint
    WHERE condeferred AND has_schema_privilege(connamespace, 'USAGE')
        AND NOT pg_is_other_temp_schema(connamespace)
"""


def is_installed(connection: Connection) -> bool:
    return bool(run(connection, f"SELECT to_regproc('{SCHEMA}.stamp') IS NOT NULL")[0][0])


def watch_tables(connection: Connection, layouts: Mapping[str, Layout]) -> dict[int, tuple[Layout, Part]]:
    """Add whatever is missing, and give each table's part by the number under which its rows are noted."""
    relations = {name: rest for name, *rest in run(connection, _RELATIONS)}
    parts = {part.sql_name: (layout, part) for layout in layouts.values() for part in layout.parts}
    statements = [] if is_installed(connection) else [_FUNCTIONS]
    for table, (_, present) in relations.items():
        for name, (event, scope) in _TRIGGERS.items() if table in parts else ():
            # Triggers fire in order of name, and ALWAYS holds even in a session that poses as a replica.
            if name not in present:
                statements += [
                    f'DROP TRIGGER IF EXISTS "{name}" ON {table}',
                    f'CREATE TRIGGER "{name}" {event} ON {table} FOR EACH {scope} WHEN ({_WATCHING}) '
                    f"EXECUTE FUNCTION {SCHEMA}.note()",
                    f'ALTER TABLE {table} ENABLE ALWAYS TRIGGER "{name}"',
                ]
    if statements:
        run(connection, ";\n".join(statements))
    return {relations[name][0]: found for name, found in parts.items()}


def settling(connection: Connection) -> str:
    """Runs the checks and triggers that would wait for a call's commit, and lets the next call defer them."""
    names = run(connection, _DEFERRED)[0][0]
    return "SET CONSTRAINTS ALL IMMEDIATE;" + (f"SET CONSTRAINTS {names} DEFERRED;" if names else "")
