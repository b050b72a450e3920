"""Whole suites on Postgres: loading, bad input, sharing a server and cleaning up."""

import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import statebox
from statebox.episode.agents import ScriptedAgent
from statebox.episode.episode import Episode, Limits
from statebox.episode.play import play, play_steps
from statebox.errors import InputError
from statebox.runs.file import RunFile
from statebox.state.postgres import programs
from statebox.suites.load import load_suite
from statebox.tasks.task import Call
from tests.postgres_server import PASSWORD, free_port
from tests.suites.native.stacks import POSTGRES_SHOP, outcomes, reference, replayed, shop_with, suite_of

BANK = """
CREATE TYPE tier AS ENUM ('basic', 'print');
CREATE SCHEMA ledger;
CREATE TABLE "user" (id serial PRIMARY KEY, "Tier" tier, tags text[], profile jsonb, vip boolean,
    wait interval);
CREATE TABLE ledger.entries (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), owner int REFERENCES "user",
    amount numeric, at timestamptz DEFAULT now());
INSERT INTO "user" ("Tier") VALUES ('basic'), ('print');
"""
TYPED_TASK = """
given:
  user: [{id: 5, Tier: print, tags: [no, 1.50], profile: {limit: 1}, vip: yes, wait: 90 minutes}]
expect:
  - update: user
    where: {wait: "1:30", vip: true}
    set: {tags: [no, 1.50, 007], profile: {equals: {limit: 2}}}
  - {insert: ledger.entries, values: {owner: 5, amount: 12345678901234567.890, at: 2026-03-02T10:00+01:00}}
"""
EDIT = """UPDATE "user" SET tags = tags || '{007}', profile = '{"limit": 2.0}' WHERE id = 5"""
PAY = "INSERT INTO ledger.entries (owner, amount) VALUES (5, {})"
RULES = """
from statebox import rule

@rule
def raise_the_limit_first(change, db):
    if change.table == "ledger.entries":
        (user,) = db.query('SELECT profile FROM "user" WHERE id = :id', id=change.after["owner"])
        return None if user["profile"]["limit"] == 2 else "the limit was too low"
"""


def refusal(root):
    with pytest.raises(InputError) as raised:
        load_suite(root)
    assert PASSWORD not in str(raised.value)
    return str(raised.value)


@pytest.fixture(scope="module")
def bank(postgres):
    return postgres.create(BANK)


def test_typed_values_and_rules_give_the_same_verdicts_again_from_a_run_file(bank, tmp_path):
    right = [EDIT, PAY.format("12345678901234567.89")]
    task = TYPED_TASK + reference(*right)
    root = suite_of(tmp_path, task, {"rules.py": RULES}, database=bank, rules="rules.py")
    trials = replayed(root, right, [EDIT, PAY.format("12345678901234567.88")], right[::-1])
    assert outcomes(trials) == ["pass", "wrong_value", "rule"]
    run = statebox.run(root, agent="reference", n=2, out=tmp_path / "run.db", workers=1)
    (root / "rules.py").write_text(RULES.replace("too low", "short"))
    statebox.regrade(run.path, out=tmp_path / "again.db")
    with RunFile.read(tmp_path / "again.db") as file:
        stored = list(file.trials())
    assert outcomes(stored) == ["pass", "pass"]
    assert stored[0].journal[1].after["amount"] == "12345678901234567.89"
    assert PASSWORD not in repr(stored)
    assert PASSWORD.encode() not in run.path.read_bytes()


def test_a_value_of_the_wrong_type_names_its_line_and_leaves_no_clone(postgres, bank, tmp_path):
    message = refusal(suite_of(tmp_path, TYPED_TASK.replace("Tier: print", "Tier: gold"), database=bank))
    assert "t.yaml:4: user.Tier is of type tier" in message
    assert postgres.clones() == []


def test_what_keeps_a_database_from_being_used_is_named_with_its_fix(postgres, bank, tmp_path, monkeypatch):
    postgres.execute(f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    postgres.execute(f"CREATE ROLE builder LOGIN CREATEDB PASSWORD '{PASSWORD}'")
    monkeypatch.delenv("BANK_URL", raising=False)
    for url, fix in {
        bank.replace(f":{postgres.port}/", f":{free_port()}/"): "Check that the server is running",
        bank.replace(PASSWORD, f"{PASSWORD}@x"): "Check the user and the password",
        postgres.url("absent"): "Check the names of the database",
        bank.replace("postgres:", "guest:"): "CREATEDB BYPASSRLS PASSWORD '...' IN ROLE \"guest\"",
        bank.replace("postgres:", "builder:"): 'IN ROLE "builder", pg_read_all_data',
        postgres.url(): "has no tables",
        f"host=db password={PASSWORD}": "Write it as postgresql://",
        bank.replace("://", ":/"): "Write it as postgresql://",
        "${BANK_URL}": "BANK_URL is not set",
    }.items():
        message = refusal(suite_of(tmp_path, database=url))
        assert "world.yaml:3: " in message and fix in message
    assert postgres.clones() == []


def test_a_missing_extra_names_the_command_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "the `postgres` extra" in refusal(suite_of(tmp_path, database="postgresql://ann@127.0.0.1/x"))


async def test_with_no_pg_dump_an_idle_source_is_copied_by_the_server(postgres, bank, tmp_path, monkeypatch):
    root = suite_of(tmp_path, database=bank)
    dumped = load_suite(root)
    await dumped.close()
    monkeypatch.setattr(programs.shutil, "which", lambda *arguments, **options: None)
    copied = load_suite(root)
    await copied.close()
    assert copied.tasks["t"].setup_hash == dumped.tasks["t"].setup_hash


async def test_no_password_goes_on_a_command_line(bank, tmp_path, monkeypatch):
    log, real = tmp_path / "log", next(programs.installed("pg_dump"))
    for name in ("pg_dump", "psql"):
        script = f'echo "$@" >> {log}; cat "${{PGSERVICEFILE:-/dev/null}}" >> {log}.service'
        (tmp_path / name).write_text(f'#!/bin/sh\n{script}\nexec {real.with_name(name)} "$@"')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    await load_suite(suite_of(tmp_path, database=f"{bank}?sslpassword=open%20sesame")).close()
    assert log.read_text().count("postgresql://") == 2
    assert PASSWORD not in log.read_text() and "sesame" not in log.read_text()
    assert "sslpassword=open sesame" in log.with_suffix(".service").read_text()


async def test_a_closed_suite_works_again_unless_its_source_has_changed(postgres, tmp_path):
    url = postgres.create("CREATE TABLE t (n int)")
    suite = load_suite(suite_of(tmp_path, reference("INSERT INTO t VALUES (1)"), database=url))
    task, verdicts = suite.tasks["t"], []
    for edit in ("", "INSERT INTO t VALUES (2)"):
        await suite.close()
        postgres.execute(edit, url)
        verdicts.append(await play_steps(suite, task, task.reference))
    assert outcomes(verdicts) == ["pass", "error"]
    assert "has changed since the suite was loaded" in verdicts[1].error
    assert postgres.clones() == []


async def test_a_lost_or_hung_database_is_an_error_and_the_next_trial_is_sound(postgres, bank, tmp_path):
    suite = load_suite(suite_of(tmp_path, database=bank))
    trials = []
    for statement, seconds in (
        ("pg_terminate_backend(pg_backend_pid())", 60),
        ("pg_sleep(600)", 0.5),
        (1, 60),
    ):
        episode = Episode(suite, suite.tasks["t"], limits=Limits(tool_seconds=seconds))
        trials.append(await play(episode, ScriptedAgent([Call("sql", {"statement": f"SELECT {statement}"})])))
    assert outcomes(trials) == ["error", "error", "pass"]
    assert "database was lost" in trials[0].error
    assert not postgres.execute("SELECT 1 FROM pg_stat_activity WHERE query ^@ 'SELECT pg_sleep'")
    await suite.close()
    assert postgres.clones() == []


async def test_leftovers_of_a_killed_run_are_dropped_and_those_of_a_live_one_kept(postgres, bank, tmp_path):
    root = suite_of(tmp_path, database=bank)
    script = (
        "import sys; from statebox.suites.load import load_suite; s = load_suite(sys.argv[1]); input('.')"
    )
    with subprocess.Popen([sys.executable, "-c", script, root], stdin=-1, stdout=-1) as other:
        assert other.stdout.read(1) == b"."
        theirs = postgres.clones()
        await load_suite(root).close()
        assert postgres.clones() == theirs != []
        other.kill()
    while postgres.execute("SELECT 1 FROM pg_stat_activity WHERE application_name ^@ 'statebox_'"):
        time.sleep(0.01)
    suite = load_suite(root)
    assert not set(theirs) & set(postgres.clones())
    await suite.close()


def test_trials_queue_for_a_small_server_and_a_full_one_says_so(start_postgres, tmp_path):
    import psycopg

    with start_postgres(max_connections=10) as server:
        root = shop_with(tmp_path, database=server.create(POSTGRES_SHOP))
        run = statebox.run(root, agent="reference", n=15, concurrency=60, workers=2, out=tmp_path / "run.db")
        with RunFile.read(run.path) as file:
            assert outcomes(file.trials()) == ["pass"] * 60
        with ExitStack() as crowd:
            with pytest.raises(psycopg.OperationalError):
                while True:
                    crowd.enter_context(psycopg.connect(server.url()))
            assert "is full" in refusal(root)


def test_init_makes_a_suite_from_a_url_and_writes_no_password(postgres, bank, tmp_path, monkeypatch):
    files = statebox.init(tmp_path, bank)
    assert not any(PASSWORD in file.read_text() for file in files)
    assert "UPDATE" in (tmp_path / "tools.py").read_text()
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert statebox.run(tmp_path, agent="reference", n=1, out=tmp_path / "run.db").complete
    assert postgres.clones() == []
