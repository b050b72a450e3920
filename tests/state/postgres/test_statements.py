"""Our readers of statements and of rows' text, with the server as their oracle."""

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from statebox.state.postgres.statements import split
from statebox.state.postgres.values import Kind, fields_of, row_text

SQL = st.sampled_from(
    [
        "';'",
        "E'\\';'",
        "'\\'",
        "$$;:x$$",
        "$a$$$;$a$",
        "::text",
        "||",
        ";",
        ";SELECT ",
        " ",
        "\n",
        "\r",
        "--;:x",
        "/*;/*:x*/'*/",
        ' AS ":x;"',
    ]
)
FIELDS = st.none() | st.lists(st.sampled_from([*"\"\\(),{} \t\n\v'é\xa0", "NULL"]), max_size=5).map("".join)


@pytest.fixture(scope="module")
def server(postgres):
    import psycopg

    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        yield connection


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(SQL, max_size=5))
@example(["--;:x", "\r", "';'"])
def test_statements_are_split_where_the_server_splits_them(server, pieces):
    import psycopg

    sql = "SELECT " + "".join(pieces)
    try:
        cursor = server.execute(sql)
    except psycopg.Error:
        assume(False)
    results = [cursor.fetchall()]
    while cursor.nextset():
        results.append(cursor.fetchall())
    assert [server.execute(statement.filled([])).fetchall() for statement in split(sql)] == results


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(FIELDS, min_size=1, max_size=4))
def test_rows_and_arrays_are_read_and_written_as_the_server_does(server, fields):
    sql = f"SELECT ROW({', '.join(['%s::text'] * len(fields))})::text, %s::text[]::text"
    row, array = server.execute(sql, [*fields, fields]).fetchone()
    assert fields_of(row) == Kind("text", is_array=True).plain(array) == fields
    assert row_text(fields) == row
