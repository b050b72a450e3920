"""What the journal of a clone and that of a live database have in common."""

from statebox.state.postgres.values import OUTPUT_SETTINGS

FUNCTION_SETTINGS = " ".join(f"SET {setting}" for setting in OUTPUT_SETTINGS)
DIGEST = "count(*) || ' ' || sum(xmin::text::bigint)"
"""Of catalog rows, whose xmin moves whenever they are written."""
# Postgres numbers users' objects from 16384.
COLUMNS_OF_TABLES = """
    SELECT a.xmin FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0
    WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'f') AND c.relpersistence <> 't'
"""
_LARGE_OBJECTS = ("pg_largeobject", "pg_largeobject_metadata")
_CATALOGS = (
    *("pg_class", "pg_attribute", "pg_attrdef", "pg_constraint", "pg_trigger", "pg_rewrite", "pg_policy"),
    *("pg_proc", "pg_type", "pg_enum", "pg_namespace", "pg_depend", "pg_sequence"),
    *_LARGE_OBJECTS,
    *("pg_authid", "pg_auth_members", "pg_database", "pg_db_role_setting"),
)
CATALOG_WRITES, LARGE_OBJECT_WRITES = (
    " + ".join(
        f"pg_stat_get_xact_tuples_{verb}('{catalog}'::regclass)"
        for catalog in catalogs
        for verb in ("inserted", "updated", "deleted")
    )
    for catalogs in (_CATALOGS, _LARGE_OBJECTS)
)
"""This session's own counts, which are far quicker than reading the catalogs. They may include earlier
transactions, but start again only between two."""


def adding_triggers(name: str, table: str, action: str) -> dict[str, str]:
    """By each trigger's name. They fire in order of name, and even in a session that poses as a replica."""
    return {
        trigger: f'CREATE TRIGGER "{trigger}" {event} ON {table} FOR EACH {scope} {action}; '
        f'ALTER TABLE {table} ENABLE ALWAYS TRIGGER "{trigger}"'
        for trigger, event, scope in (
            (name, "AFTER INSERT OR UPDATE OR DELETE", "ROW"),
            (f"{name} truncate", "BEFORE TRUNCATE", "STATEMENT"),
        )
    }
