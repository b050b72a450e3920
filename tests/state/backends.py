"""Every kind of trial database behind one face, so that one suite can hold them all to the same rules."""

from contextlib import ExitStack, closing, suppress

import apsw

from statebox import ToolError
from tests.state.seeds import NOW, seed_of

BACKENDS = ["sqlite", "sqlite file", "postgres", "postgres clone", "postgres as a plain owner"]
CLERK = """DO $$ BEGIN CREATE ROLE clerk LOGIN CREATEDB PASSWORD 'clerk-pw';
    EXCEPTION WHEN duplicate_object THEN END $$;
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO clerk;
    GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO clerk"""


def postgres_seed(server, script, plain_owner=False):
    from statebox.state.postgres.snapshot import load_postgres

    url = server.create(script)
    if plain_owner:
        server.execute(CLERK, url)
        url = server.url(url.rpartition("/")[2], "clerk", "clerk-pw")
    return load_postgres(url, NOW)[0]


class Backend(ExitStack):
    def __init__(self, name, request, folder, scripts):
        """`scripts` holds one for `sqlite` and one for `postgres`."""
        super().__init__()
        self.engine = name.split()[0]
        self._is_written_from_outside = name in ("sqlite file", "postgres clone")
        self._outlets = []
        if self.engine == "sqlite":
            self.seed = seed_of(folder, scripts["sqlite"])
        else:
            self.seed = postgres_seed(
                request.getfixturevalue("postgres"), scripts["postgres"], "owner" in name
            )
        self.callback(self.seed.close)

    def trial(self, start=None):
        start = start or self.seed
        if not self._is_written_from_outside:
            return closing(InsideTrial(start.open()))
        if not self._outlets:
            self._outlets.append(self.enter_context(closing(start.expose(needed=True))))
        outlet = self._outlets.pop()
        outlet.show(start, keep_sessions=False)
        return closing(OutsideTrial(outlet, self.engine, self._outlets))


class InsideTrial:
    """Statements go through `db.query`, as a Python tool's do."""

    def __init__(self, store):
        self._store = store
        self.close = store.close

    def read(self, sql):
        return self._store.transact(lambda db: db.query(sql), 0)[0]

    def call(self, *statements, number=1, fails=False):
        """The changes of one transaction, which goes on past any statement that is refused."""

        def work(db):
            for statement in statements:
                with suppress(Exception):
                    db.query(statement)
            if fails:
                raise ToolError("no")

        with suppress(ToolError):
            return self._store.transact(work, number)[1]
        return []

    def missed(self):
        return []


class OutsideTrial:
    """Statements go through a connection of their own, as an MCP server's do."""

    def __init__(self, outlet, engine, free):
        self._outlet, self._free = outlet, free
        if engine == "sqlite":
            self._connection = apsw.Connection(outlet.address)
            self._connection.execute("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF")
        else:
            import psycopg

            self._connection = psycopg.connect(outlet.address, autocommit=True)

    def read(self, sql):
        cursor = self._connection.execute(sql)
        return [dict(zip([column[0] for column in cursor.description], row, strict=True)) for row in cursor]

    def call(self, *statements, number=1, fails=False):
        execute = self._connection.execute
        execute("BEGIN")
        for statement in statements:
            execute("SAVEPOINT one")
            try:
                execute(statement)
            except Exception:
                execute("ROLLBACK TO one")
        execute("ROLLBACK" if fails else "COMMIT")
        return self._outlet.changes(number, "")

    def missed(self):
        return self._outlet.last_changes(0)

    def close(self):
        self._connection.close()
        self._free.append(self._outlet)
