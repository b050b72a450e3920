"""Hashes that are the same for the same tables, rows and code, in whatever order the rows lie."""

import hashlib
from collections.abc import Collection, Iterable, Mapping

from statebox.state.postgres.connection import Connection, run
from statebox.state.postgres.layout import OWN_OBJECT, Layout
from statebox.state.postgres.values import USE_OUTPUT_SETTINGS
from statebox.state.schema import quoted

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


def content_digests(
    connection: Connection, layouts: Mapping[str, Layout], ignore: Collection[str]
) -> tuple[str, dict[str, str]]:
    """One of everything, and one of each part less what a world lists under `ignore`."""
    definitions = sorted(filter(None, (text for (text,) in run(connection, _DEFINITIONS))))
    whole = hashlib.sha256(repr(definitions).encode())
    parts = {"the definitions": whole.hexdigest()}
    ignored = {entry.lower() for entry in ignore}
    for name, layout in layouts.items():
        summary = _summary(connection, layout, layout.kinds)
        whole.update(summary)
        if name.lower() not in ignored:
            kept = [c for c in layout.kinds if ignored.isdisjoint((f"{name}.{c}".lower(), f"*.{c}".lower()))]
            if len(kept) < len(layout.kinds):
                summary = _summary(connection, layout, kept)
            parts[f"the rows of {name}"] = hashlib.sha256(summary).hexdigest()
    return whole.hexdigest(), parts


def _summary(connection: Connection, layout: Layout, columns: Iterable[str]) -> bytes:
    row = f"ROW({', '.join(f't.{quoted(column)}' for column in columns)})"
    sql = f"SELECT count(*), sum(hashtextextended({row}::text, 0)) FROM {layout.own_rows} t"
    totals = run(connection, USE_OUTPUT_SETTINGS + sql)
    return repr((layout.table.name, layout.table.columns, totals)).encode()
