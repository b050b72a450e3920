"""Showing a rule an earlier state with no write: in its query, a WITH stands in for each changed table."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from statebox.state.change import Change
from statebox.state.postgres.clone import same_key, unnested
from statebox.state.postgres.connection import Connection, run
from statebox.state.postgres.layout import OWN_OBJECT, Layout
from statebox.state.postgres.live_undo import equal_to
from statebox.state.postgres.statements import split, tokens
from statebox.state.schema import quoted

Name = tuple[str | None, str]
"""A schema, or None for whatever the search path finds, and an object in it."""

_WORD = r'"(?:[^"]|"")+"|[^\W\d][\w$]*'
_NAME = re.compile(rf"(?<![\w$])(?:(?P<schema>{_WORD})\s*\.\s*)?(?P<name>{_WORD})(?P<call>\s*\()?")
_OWN_WITH = re.compile(rf"({_WORD})\s*(?:\([^()]*\)\s*)?\bAS\s*(?:\(|NOT\b|MATERIALIZED)", re.IGNORECASE)
# A WITH does not reach a table's kin or policies, nor compute a virtual column.
_RELATIONS = f"""
    SELECT n.nspname, c.relname, pg_table_is_visible(c.oid), format('%I.%I', n.nspname, c.relname),
        CASE c.relkind WHEN 'v' THEN pg_get_viewdef(c.oid) END,
        c.relispartition OR c.relkind = 'r' AND c.relhassubclass
        OR row_security_active(c.oid) AND EXISTS (SELECT FROM pg_policy
            WHERE polrelid = c.oid AND pg_get_expr(polqual, polrelid) ~ 'SELECT')
        OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v') AND {OWN_OBJECT}
"""
_FUNCTIONS = f"""
    SELECT c.proname FROM pg_proc c JOIN pg_namespace n ON n.oid = c.pronamespace
    WHERE c.provolatile <> 'i' AND c.prorettype <> 'trigger'::regtype AND {OWN_OBJECT}
"""


class OutOfReachError(Exception):
    """The query reads through this, which would show it the present state."""


class Catalog:
    def __init__(self, connection: Connection) -> None:
        self.relations: dict[Name, tuple[str, str | None, bool]] = {}
        """Each one's full name, its query if it is a view, and whether it is out of reach."""
        for schema, name, is_visible, *facts in run(connection, _RELATIONS):
            for qualifier in (schema, None) if is_visible else (schema,):
                self.relations[qualifier, name] = tuple(facts)
        self.functions = {name for (name,) in run(connection, _FUNCTIONS)}


class Overlay:
    def __init__(self, layouts: Mapping[str, Layout], catalog: Catalog) -> None:
        self._layouts, self._catalog = layouts, catalog
        self._by_full_name = {layout.sql_name: layout for layout in layouts.values()}
        self._gained: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """For each table and row's text, how many more the state to show has than the database."""

    def apply(self, changes: Iterable[Change]) -> None:
        for change in changes:
            layout = self._layouts[change.table]
            for row, step in ((change.before, -1), (change.after, 1)):
                if row is not None:
                    self._gained[layout.sql_name][layout.text_of(row)] += step

    def rewritten(self, sql: str) -> str:
        """Raises OutOfReachError."""
        statements = []
        for statement in split(sql):
            stand_ins: dict[str, tuple[str, str | None]] = {}
            text = self._redirected(statement.filled([f":{name}" for name in statement.names]), stand_ins)
            withs = [f"{quoted(name)} AS NOT MATERIALIZED ({q})" for name, (_, q) in stand_ins.items() if q]
            if withs:  # With RECURSIVE they may name each other in any order.
                text = f"WITH RECURSIVE {', '.join(withs)} SELECT * FROM ({text}) statebox"
            statements.append(text)
        return ";".join(statements)

    def _redirected(self, sql: str, stand_ins: dict[str, tuple[str, str | None]]) -> str:
        """`stand_ins` gains, by short name, each relation that is read and any query that replaces it."""

        def redirect(found: re.Match[str]) -> str:
            schema, name = found["schema"] and _folded(found["schema"]), _folded(found["name"])
            if found["call"] and name in self._catalog.functions:
                raise OutOfReachError(f"the function {name}")
            if (relation := self._catalog.relations.get((schema, name))) is None:
                if schema and found.string[found.end() :].lstrip().startswith("."):
                    raise OutOfReachError("a name that starts with the database's")
                return found[0]
            full_name, view, is_out_of_reach = relation
            is_captured = schema and name in own_names  # By the query's own WITH, once it loses its schema.
            if is_out_of_reach or is_captured or stand_ins.get(name, relation)[0] != full_name:
                raise OutOfReachError(full_name)
            if name not in stand_ins:
                stand_ins[name] = (full_name, view or self._earlier(full_name))
                if view:  # It is listed first, since one of its columns may bear its name.
                    stand_ins[name] = (full_name, self._redirected(view.rstrip(";"), stand_ins))
            return f"{found['name']}{found['call'] or ''}" if stand_ins[name][1] else found[0]

        own_names = set(map(_folded, _OWN_WITH.findall(sql)))
        if sql.lstrip()[:2].upper() == "DO":
            raise OutOfReachError("a DO block")
        pieces = [""]  # Code with its quoted names, and between those the constants and parameters.
        for kind, text in tokens(sql):
            if kind == "code" or text.startswith('"'):
                pieces[-1] += text
            else:
                pieces += [text, ""]
        return "".join(text if index % 2 else _NAME.sub(redirect, text) for index, text in enumerate(pieces))

    def _earlier(self, full_name: str) -> str | None:
        later, earlier = -self._gained[full_name], +self._gained[full_name]
        if not (later or earlier):
            return None
        layout = self._by_full_name[full_name]
        query = f"SELECT * FROM {layout.own_rows} t"
        if later and layout.table.key:
            query += f" WHERE NOT EXISTS (SELECT FROM {unnested(layout, later)} WHERE {same_key(layout)})"
        elif later:
            places = " UNION ALL ".join(
                f"(SELECT tableoid, ctid FROM {layout.own_rows} t WHERE {equal_to(layout, text)} LIMIT {n})"
                for text, n in later.items()
            )
            query += f" WHERE (tableoid, ctid) NOT IN ({places})"
        return f"{query} UNION ALL SELECT * FROM {unnested(layout, earlier.elements())}"


def _folded(word: str) -> str:
    """As the server reads a name, which it cuts to 63 bytes."""
    name = word[1:-1].replace('""', '"').encode() if word.startswith('"') else word.encode().lower()
    return name[:63].decode(errors="ignore")
