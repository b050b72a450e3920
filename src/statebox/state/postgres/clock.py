"""Stopping the clock of a copied database at the world's `now`.

Postgres has no setting for that, so whatever reads the clock is pointed at functions of ours.
"""

import re
from datetime import datetime
from functools import lru_cache

from statebox.state.postgres.connection import Connection, literal, run
from statebox.state.postgres.layout import OWN_OBJECT
from statebox.state.postgres.statements import tokens

_FUNCTIONS = ("now", "transaction_timestamp", "statement_timestamp", "clock_timestamp")
_KEYWORDS = {
    "current_timestamp": "timestamptz",
    "current_date": "date",
    "current_time": "timetz",
    "localtimestamp": "timestamp",
    "localtime": "time",
}
_READING = re.compile(
    rf"(?P<alias>\bAS\s+)?(?<![\w.$])(?:pg_catalog\.)?"
    rf"(?:(?P<function>{'|'.join(_FUNCTIONS)})\s*\(\s*\)|(?P<keyword>{'|'.join(_KEYWORDS)})\b(?P<precision>\s*\(\s*\d\s*\))?)",
    re.IGNORECASE,
)
# Each row is the start of a statement that redefines something, and the SQL that it is defined by.
_DEFINITIONS = f"""
    SELECT format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT ', c.oid::regclass, a.attname),
        pg_get_expr(d.adbin, d.adrelid)
    FROM pg_attrdef d JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.adrelid, d.adnum)
        JOIN pg_class c ON c.oid = d.adrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE {OWN_OBJECT}
    UNION ALL
    SELECT format('ALTER DOMAIN %s SET DEFAULT ', c.oid::regtype), pg_get_expr(c.typdefaultbin, 0)
    FROM pg_type c JOIN pg_namespace n ON n.oid = c.typnamespace
    WHERE c.typdefaultbin IS NOT NULL AND {OWN_OBJECT}
    UNION ALL
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I, ADD CONSTRAINT %2$I ', c.oid::regclass, k.conname),
        pg_get_constraintdef(k.oid) || CASE WHEN k.convalidated THEN ' NOT VALID' ELSE '' END
    FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE k.contype = 'c' AND k.coninhcount = 0 AND {OWN_OBJECT}
    UNION ALL
    SELECT format('CREATE OR REPLACE VIEW %s %s AS ', c.oid::regclass,
        'WITH (' || array_to_string(c.reloptions, ', ') || ')'), pg_get_viewdef(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind = 'v' AND {OWN_OBJECT}
"""
_ROUTINES = f"""
    SELECT pg_get_functiondef(c.oid), c.prosrc
    FROM pg_proc c JOIN pg_namespace n ON n.oid = c.pronamespace JOIN pg_language l ON l.oid = c.prolang
    WHERE l.lanname IN ('sql', 'plpgsql') AND {OWN_OBJECT}
"""


@lru_cache(1024)
def frozen(sql: str) -> str:
    """`sql` with each reading of the real clock turned into one of the stopped clock."""
    return "".join(_READING.sub(_stopped, text) if kind == "code" else text for kind, text in tokens(sql))


def stop_clock(connection: Connection, now: datetime) -> None:
    statements = [
        "CREATE SCHEMA statebox_clock; GRANT USAGE ON SCHEMA statebox_clock TO PUBLIC",
        "SET LOCAL check_function_bodies = off",
    ]
    for name, result in (dict.fromkeys(_FUNCTIONS, "timestamptz") | _KEYWORDS).items():
        body = f"SELECT {literal(now.isoformat())}::timestamptz::{result}"
        function = f'statebox_clock."{name}"() RETURNS {result} LANGUAGE sql STABLE'
        statements.append(f"CREATE FUNCTION {function} AS {literal(body)}")
    statements += [start + frozen(sql) for start, sql in run(connection, _DEFINITIONS) if frozen(sql) != sql]
    for definition, body in run(connection, _ROUTINES):
        # A BEGIN ATOMIC body is no string, but part of the definition itself.
        changed = frozen(definition).replace(body, frozen(body))
        if changed != definition:
            statements.append(changed)
    run(connection, ";\n".join(statements))


def _stopped(found: re.Match[str]) -> str:
    if found["alias"]:
        return found[0]
    name = (found["function"] or found["keyword"]).lower()
    call = f'statebox_clock."{name}"()'
    return f"CAST({call} AS {_KEYWORDS[name]}{found['precision']})" if found["precision"] else call
