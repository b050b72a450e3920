"""Rules read earlier states on Postgres though the gate's user may not take a change back."""

import re
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statebox import Gate, InputError
from tests.gating.shops import LiveShop, call
from tests.gating.test_postgres import ANY_SQL
from tests.postgres_server import PASSWORD
from tests.shop import shop_with

LONG = "l" * 63
SCRIPT = f"""
    CREATE SCHEMA "Books"; CREATE TABLE "Books".ledger (id int PRIMARY KEY, cents numeric, memo text);
    CREATE TABLE tally (n int, body json); INSERT INTO tally VALUES (1, '[ 1]'), (1, '[1]'), (2, NULL);
    CREATE TABLE {LONG} (n int); CREATE TABLE kept (n int);
    CREATE VIEW balance AS SELECT sum(l.cents) AS balance, (SELECT count(*) FROM tally) FROM "Books".ledger l;
    CREATE VIEW outer_view AS SELECT * FROM balance;
    CREATE FUNCTION kept_count() RETURNS bigint LANGUAGE sql STABLE AS 'SELECT count(*) FROM kept';
    CREATE ROLE teller LOGIN PASSWORD '{PASSWORD}';
    GRANT USAGE ON SCHEMA "Books", statebox_gate TO teller;
    GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public, "Books", statebox_gate TO teller;
    GRANT DELETE ON tally TO teller
"""
QUERIES = [
    'SELECT ledger.id, cents::float8, memo FROM "Books" . ledger ORDER BY 1',
    "WITH t AS (SELECT * FROM TALLY) SELECT n, body::jsonb, 'public.tally' AS s FROM t ORDER BY 1, 2 -- end",
    "SELECT balance::float8, count, :one AS one FROM public.outer_view;",
    f"SELECT count(*) FROM {LONG}cut",
]
# Each complaint holds all that the rule saw.
RULES = f"""
    from statebox import rule

    @rule
    def tell(change, db):
        if change.table == "kept":
            return str(db.query("SELECT kept_count()"))
        return str([db.query(query, one=1) for query in {QUERIES!r}])
"""
WRITES = [
    """INSERT INTO "Books".ledger SELECT coalesce(max(id), 0) + 1, 0.10, 'it''s; :x' FROM "Books".ledger""",
    'UPDATE "Books".ledger SET cents = cents * 2',
    "INSERT INTO tally VALUES (1, '[1]'), (1, '[1]')",
    "UPDATE tally SET n = n + 1",
    "DELETE FROM tally WHERE n = 2",
    f"INSERT INTO {LONG} VALUES (1)",
]


@pytest.fixture(scope="module")
def books(postgres, tmp_path_factory):
    """The database, the suite, and the URL of a user who may delete next to nothing."""
    folder = tmp_path_factory.mktemp("books")
    suite = shop_with(folder, world="rules: rules.py", tools=ANY_SQL, rules=RULES)
    with closing(LiveShop(folder, postgres)) as live:
        live.gate(suite).prepare()
        live.run(SCRIPT)
        live.gate(suite).prepare()
        yield live, suite, live.address.replace("//postgres:", "//teller:")


def test_a_rule_sees_what_it_would_if_each_change_were_taken_back(books):
    live, suite, url = books
    owner = live.gate(suite)
    with Gate(suite, url) as teller:

        @settings(max_examples=20, derandomize=True, deadline=None)
        @given(st.lists(st.sampled_from(WRITES), max_size=5), st.integers(0, 5))
        def agree(writes, place):
            calls = [call("sql", text=text) for text in (*writes[:place], WRITES[0], *writes[place:])]
            seen = teller.propose(calls).reasons
            assert seen == owner.propose(calls).reasons
            assert seen and all(one.startswith("[[") for one in seen)

        agree()


def test_a_rule_that_reads_through_a_function_is_never_shown_the_wrong_state(books):
    live, suite, url = books
    calls = [call("sql", text="INSERT INTO kept VALUES (1)")]
    with Gate(suite, url) as gate, pytest.raises(InputError, match="the function kept_count") as lack:
        gate.propose(calls)
    remedy = re.search(r"\((CREATE.*)\).*(GRANT.*)", str(lack.value))
    live.run("; ".join(remedy.groups()).replace("...", PASSWORD))
    with Gate(suite, url.replace("//teller:", "//gate_user:")) as gate:
        assert gate.propose(calls).reasons == ("[{'kept_count': 0}]",)


@pytest.mark.parametrize(
    "query",
    [
        'WITH ledger AS (SELECT 1) SELECT count(*) FROM "Books".ledger',
        'SELECT count(*) FROM {database}."Books".ledger',
        "DO $$ BEGIN END $$",
    ],
)
def test_nor_is_one_whose_names_a_with_cannot_stand_in_for(books, tmp_path, query):
    url = books[2]
    rules = f"""
        from contextlib import suppress
        from statebox import rule

        @rule
        def careless(change, db):
            with suppress(Exception):
                db.query({query.format(database=url.rpartition("/")[2])!r})
    """
    suite = shop_with(tmp_path, world="rules: rules.py", tools=ANY_SQL, rules=rules)
    with Gate(suite, url) as gate, pytest.raises(InputError, match="A rule reads through"):
        gate.propose([call("sql", text=WRITES[0])])
