"""Copying databases as teams have them, with the rights that teams give, and leaving nothing behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from decimal import Decimal

import pytest

from statebox import InputError, ToolError
from statebox.state.postgres.snapshot import load_postgres
from tests.postgres_server import PASSWORD
from tests.state.backends import postgres_seed
from tests.state.seeds import NOW, run

NOTES = """
CREATE TABLE notes (tenant text, body text); INSERT INTO notes VALUES ('a', 'one'), ('b', 'two');
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (tenant = current_setting('app.tenant'));
"""


def as_user(url, name):
    return url.replace("//postgres:", f"//{name}:")


def test_an_owner_needs_only_createdb_even_with_an_extension_that_it_could_not_add(postgres):
    postgres.execute(f"CREATE ROLE keeper LOGIN CREATEDB PASSWORD '{PASSWORD}'")
    postgres.execute("CREATE DATABASE kept OWNER keeper")
    url = postgres.url("kept")
    postgres.execute("CREATE TABLE t (n int)", as_user(url, "keeper"))
    for addition in ("", "CREATE EXTENSION pgstattuple"):
        postgres.execute(addition, url)
        with closing(load_postgres(as_user(url, "keeper"), NOW)[0]) as seed:
            assert len(run(seed.open(), "INSERT INTO t VALUES (1)")[1]) == 1


def test_all_missing_rights_are_named_at_once_and_a_tool_may_then_take_a_role(postgres):
    postgres.execute(f"CREATE ROLE web; CREATE ROLE app LOGIN PASSWORD '{PASSWORD}' IN ROLE web")
    url = as_user(
        postgres.create(f"{NOTES} GRANT SELECT, INSERT, UPDATE (body) ON notes TO web; CREATE SEQUENCE s"),
        "app",
    )
    with pytest.raises(InputError, match=r"create databases or read every table or bypass") as refusal:
        load_postgres(url, NOW)
    url = url.replace("//app:", "//postgres:")
    postgres.execute(str(refusal.value).rpartition(": ")[2].replace("...", PASSWORD), url)
    with closing(load_postgres(as_user(url, "tester"), NOW)[0]) as seed:
        changes = run(
            seed.open(), "SET LOCAL app.tenant = b; SET LOCAL ROLE web; UPDATE notes SET body = ''"
        )[1]
        with pytest.raises(ToolError, match="row-level security"):
            run(seed.open(), "SET LOCAL app.tenant = b; SET LOCAL ROLE web; INSERT INTO notes VALUES ('a')")
    assert [change.before["body"] for change in changes] == ["two"]


def test_tools_have_the_rights_of_the_role_that_a_test_role_stands_in_for(postgres):
    url = postgres.create(f"""CREATE ROLE till;
        CREATE TABLE ledger (id serial); CREATE TABLE trail (who text);
        CREATE ROLE prober LOGIN CREATEDB PASSWORD '{PASSWORD}' IN ROLE till;
        GRANT SELECT, INSERT ON ledger TO till; GRANT SELECT ON trail TO prober;
        GRANT ALL ON ledger_id_seq TO till; CREATE SCHEMA api; GRANT USAGE ON SCHEMA api TO till;
        CREATE FUNCTION api.note() RETURNS void LANGUAGE sql SECURITY DEFINER
            AS 'INSERT INTO trail VALUES (1)'""")
    work = "INSERT INTO ledger DEFAULT VALUES; SELECT api.note()"
    with closing(load_postgres(as_user(url, "prober"), NOW)[0]) as seed:
        assert len(run(seed.open(), work)[1]) == 2
        assert run(seed.open(), "SELECT current_user AS who")[0] == [{"who": "till"}]
        with pytest.raises(Exception, match="permission denied for table ledger"):
            run(seed.open(), "DELETE FROM ledger")
        with closing(seed.expose(needed=True)) as outlet:
            for _ in range(2):
                outlet.show(seed, keep_sessions=False)
                postgres.execute(work, outlet.address)
                assert len(outlet.changes(1, "")) == 2
            with pytest.raises(Exception, match="permission denied for table ledger"):
                postgres.execute("DELETE FROM ledger", outlet.address)


def test_what_a_world_ignores_is_in_the_whole_hash_but_in_no_part(postgres):
    url = postgres.create(f"{NOTES} CREATE TABLE trail (n int); ALTER TABLE notes ADD at int")

    def digest_after(change):
        postgres.execute(change, url)
        seed, digest = load_postgres(url, NOW, ["trail", "notes.body", "*.at"])
        seed.close()
        return digest, seed.parts

    whole, parts = digest_after("")
    other, same = digest_after("INSERT INTO trail VALUES (1); UPDATE notes SET body = '', at = 1")
    assert (other != whole, same) == (True, parts)
    assert list(dict(digest_after("UPDATE notes SET tenant = ''")[1].items() - parts.items())) == [
        "the rows of notes"
    ]


def test_names_of_builtin_types_domains_and_computed_columns(postgres):
    # From version 18 a generated column is virtual unless it says otherwise.
    storage = "" if int(postgres.execute("SHOW server_version_num")[0][0]) >= 180000 else "STORED"
    script = f"""
        CREATE DOMAIN token AS uuid DEFAULT gen_random_uuid();
        CREATE TABLE date (id token PRIMARY KEY);
        CREATE TABLE sums (n numeric, twice numeric GENERATED ALWAYS AS (n * 2) {storage});
        INSERT INTO sums VALUES (0.1);
    """
    with closing(postgres_seed(postgres, script)) as seed:
        assert seed.schema["date"].generated == {"id"}
        [(key, row)] = seed.find("sums", {}, 9)
        [change] = run(seed.open(), "UPDATE sums SET n = extract(day FROM '2026-01-05'::date)")[1]
        assert (change.key, change.before, change.after["n"]) == (key, row, 5)
        assert [shown.before["n"] for shown, _ in seed.walk([change])] == [Decimal("0.1")]
        assert seed.find("sums", {}, 9) == [(key, row)]


def test_among_many_sequences_those_that_a_trial_moved_are_put_back(postgres):
    script = "".join(
        f'CREATE TABLE "T {n}" (id serial CHECK (id > 0), n int CHECK (n > 0));' for n in range(30)
    )
    insert = 'INSERT INTO "T {}" (n) VALUES ({}) RETURNING id'.format

    def stubborn(db):
        with suppress(Exception):
            db.query(insert(7, 0))

    with closing(postgres_seed(postgres, script)) as seed:
        for _ in range(3):
            with closing(seed.open()) as store:
                store.transact(stubborn, 1)
                assert [run(store, insert(n, 1))[0][0]["id"] for n in (3, 29, 3, 7)] == [1, 1, 2, 2]
                run(store, "SAVEPOINT s", insert(3, 1), "ROLLBACK TO s")


def test_an_extensions_table_cannot_be_written(postgres):
    script = "CREATE TABLE t (n int); CREATE TABLE theirs (n int); ALTER EXTENSION plpgsql ADD TABLE theirs"
    url = postgres.create(script)
    with pytest.MonkeyPatch.context() as patch:
        # pg_dump leaves such a table to the extension's own script, which this one is not in.
        patch.setattr("statebox.state.postgres.copying.installed", lambda program: ())
        seed = load_postgres(url, NOW)[0]
    with closing(seed), pytest.raises(ToolError, match="may not write to theirs"):
        run(seed.open(), "INSERT INTO theirs VALUES (1)")


def test_a_killed_run_leaves_nothing_and_its_source_is_as_it_was(postgres):
    url = postgres.create(NOTES)
    before, others = postgres.dump(url), set(postgres.clones())
    script = f"""if True:
        from statebox.state.postgres.snapshot import load_postgres
        from tests.state.seeds import NOW, run
        seed = load_postgres({url!r}, NOW)[0]
        run(seed.open(), "DELETE FROM notes")
        input(".")
    """
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=-1, stdout=-1, start_new_session=True
    ) as doomed:
        assert doomed.stdout.read(1) == b"."
        assert set(postgres.clones()) - others
        os.killpg(doomed.pid, signal.SIGKILL) if hasattr(os, "killpg") else doomed.kill()
    deadline = time.monotonic() + 120
    while (left := set(postgres.clones()) - others) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (left, postgres.dump(url)) == (set(), before)
