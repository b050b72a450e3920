from datetime import UTC, datetime

from statebox.state.sqlite.seed import load_seed

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)


def seed_of(folder, script):
    path = folder / "seed.sql"
    path.write_text(script, encoding="utf-8")
    return load_seed(path, NOW)[0]


def run(store, *statements, call=1):
    """The last statement's rows, and the changes of them all."""
    return store.transact(lambda db: [db.query(statement) for statement in statements][-1], call)
