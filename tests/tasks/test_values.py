import pytest

from statebox.suites.load import load_suite
from statebox.tasks.outcome import Equals
from tests.tasks.worlds import criteria, kinds, play, refusal, sql, starting_rows, suite_at, write


@pytest.mark.parametrize(
    ("declared", "written", "value"),
    [
        *[
            ("TEXT", text, text)
            for text in ("no", "01234", "12:30", "10.50", "1e3", "2026-03-02", "true", "0x1F")
        ],
        ("VARCHAR(9)", "null", None),
        ("TEXT", "'null'", "null"),
        ("TEXT", "[a, 1, no]", '["a", 1, "no"]'),
        ("INTEGER", "01234", 1234),
        ("INTEGER", "9007199254740993", 9007199254740993),
        ("INTEGER", "'12'", 12),
        ("INTEGER", "true", 1),
        ("REAL", "10", 10.0),
        ("DECIMAL(8,2)", "19.99", 19.99),
        ("BOOLEAN", "no", 0),
        ("DATETIME", "2026-03-02T09:00:00Z", "2026-03-02T09:00:00Z"),
        ("TIME", "12:30", "12:30"),
        ("", "01234", "01234"),
        ("", "12", 12),
        ("BLOB", "!!binary AAE=", b"\0\1"),
    ],
)
def test_a_value_takes_the_type_of_its_column(tmp_path, declared, written, value):
    task = f"given:\n  t:\n    - x: {written}\nexpect:\n  - insert: t\n    values:\n      x: {written}\n"
    root = suite_at(tmp_path, f"CREATE TABLE t (x {declared})", task)
    assert repr(starting_rows(root, "t")[0]["x"]) == repr(value)
    assert repr(criteria(root).expect[0].values["x"]) == repr(Equals(value))


@pytest.mark.parametrize(
    ("annotation", "written", "value"),
    [
        ("str", "01234", "01234"),
        ("str | None", "no", "no"),
        ("str | None", "null", None),
        ("bool", "no", False),
        ("int", "010", 10),
        ("float", "1.50", 1.5),
        ("Decimal", "10.50", "10.50"),
        ("Decimal", "12345678901234567.89", "12345678901234567.89"),
        ("Literal['on', 'off']", "off", "off"),
        ("list[str]", "[1, 02]", ["1", "02"]),
        ("tuple[str, int]", "[1, 2]", ["1", 2]),
        ("dict[str, str]", "{a: 1}", {"a": "1"}),
        ("dict", "{a: 1, b: 01}", {"a": 1, "b": "01"}),
        ("list[Line] | None", "[{sku: 007, count: 007}]", [{"sku": "007", "count": 7}]),
    ],
)
def test_an_argument_takes_the_type_of_its_parameter(tmp_path, annotation, written, value):
    tools = f"""
        from dataclasses import dataclass
        from decimal import Decimal
        from typing import Literal

        @dataclass
        class Line:
            sku: str
            count: int

        @tool
        def take(x: {annotation}): ...
    """
    root = suite_at(tmp_path, tools=tools, task=f"reference:\n  - take: {{x: {written}}}")
    assert repr(load_suite(root).tasks["a"].reference[0].arguments) == repr({"x": value})


@pytest.mark.parametrize(
    ("matcher", "right", "wrong"),
    [
        ("{one_of: [1, b]}", "'b'", "2"),
        ("{between: [1, 2.5]}", "2.5", "2.6"),
        ("{between: [2026-03-01, 2026-03-02]}", "'2026-03-02 09:00:00'", "'2026-03-03'"),
        ("{contains: 007}", "'agent 007'", "'agent 7'"),
        ("{equals: {a: [1]}}", """'{"a":[1]}'""", """'{"a":[2]}'"""),
    ],
)
def test_matchers(tmp_path, matcher, right, wrong):
    root = suite_at(tmp_path, task=f"expect: [{{insert: t, values: {{x: {matcher}}}}}]")
    assert kinds(play(root, sql(f"INSERT INTO t (x) VALUES ({right})"))) == []
    assert kinds(play(root, sql(f"INSERT INTO t (x) VALUES ({wrong})"))) == ["wrong_value"]


FAMILY = """
    CREATE TABLE parents (id TEXT PRIMARY KEY, name TEXT NOT NULL, credit REAL DEFAULT 0);
    CREATE TABLE children (id INTEGER PRIMARY KEY, parent_id TEXT REFERENCES parents);
    INSERT INTO parents VALUES ('01', 'Old', 5);
    INSERT INTO children VALUES (1, '01');
"""
PARENTS = [{"id": "01", "name": "Néw", "credit": 5.0}, {"id": "02", "name": "B, b", "credit": 1.5}]


def test_given_upserts_in_any_order_with_aliases(tmp_path):
    task = """
        given:
          children: [{parent_id: 02}]
          Parents:
            - &first {id: 01, name: Néw}
            - {<<: *first, id: 02, name: "B, b", CREDIT: 1.5}
        expect: []
    """
    root = suite_at(tmp_path, FAMILY, task)
    assert starting_rows(root, "parents") == PARENTS
    assert [row["parent_id"] for row in starting_rows(root, "children")] == ["01", "02"]


@pytest.mark.parametrize(
    "content",
    [
        'id,name,credit\n01,Néw,\n02,"B, b",1.5\n',
        "\ufeffID;Name;Credit;\r\n01;Néw;;\r\n;;;\r\n02;B, b;1.50;\r\n",
        "Parents as of today\n\nid\tname\tcredit\n01\tNéw\t\n02\tB, b\t1.5",
        'sep=,\nname, id, credit\nNéw, 01,\n"B, b", 02, 1.5\n',
    ],
)
def test_given_reads_csv_as_spreadsheets_save_it(tmp_path, content):
    root = suite_at(tmp_path, FAMILY, "given: {parents: rows.csv}\nexpect: []")
    (root / "tasks" / "rows.csv").write_bytes(content.encode())
    assert starting_rows(root, "parents") == PARENTS


def test_a_row_amends_a_csv_file_beside_the_world(tmp_path):
    root = suite_at(tmp_path, FAMILY, "given: {parents: [rows.csv, {id: 02, credit: 9}]}\nexpect: []")
    write(root, {"rows.csv": "id,name\n02,B"})
    assert starting_rows(root, "parents")[1] == {"id": "02", "name": "B", "credit": 9.0}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,nmae\n02,B", "rows.csv:1: there is no column of parents called 'nmae'. Did you mean 'name'?"),
        (b"id;name;credit\n02;B;1,5", "rows.csv:2: parents.credit holds numbers, and '1,5' is not one"),
        (b"id;name;credit\n02;B;1.200", "rows.csv:2: the point in 1.200 may mark thousands"),
        (b"id,name\n02,B,b", "rows.csv:2: 'b' has no heading"),
        (b"id,name,credit\n02,B", "rows.csv:2: this row has 2 cells"),
        (b'id,name\n02,"B\nb"\n\n03,', "rows.csv:5: parents refuses this row: NOT NULL"),
        (b"id,name\n02,B\n02,C", "rows.csv:3: this row repeats the primary key of line 2"),
        (b'id,name\n02,"B', "rows.csv:2: this is not valid CSV"),
        (b"id,name\n02,N\xe9w", "rows.csv:2: this is not UTF-8"),
        (
            b"id,name\n1.23457E+15,B",
            "rows.csv:2: 1.23457E+15 is a long number that a spreadsheet has rounded",
        ),
        (b"id,name,credit\n02,B,1\nTotal,,1", "rows.csv:3: this looks like a row of totals"),
        (b"", "rows.csv:1: this file is empty"),
    ],
)
def test_a_broken_csv_file_names_its_line(tmp_path, content, message):
    root = suite_at(tmp_path, FAMILY, "given: {parents: rows.csv}\nexpect: []")
    (root / "rows.csv").write_bytes(content)
    assert message in refusal(root)


DATED = """
    CREATE TABLE t (id INTEGER PRIMARY KEY, due DATE, born TEXT, local DATE, note TEXT);
    INSERT INTO t VALUES (1, NULL, '1990-01-02', '02/01/1990', NULL);
"""


@pytest.mark.parametrize("column", ["due", "born"])
@pytest.mark.parametrize("cell", ["3/4/2026", "04.03.2026 09:00", "4-Mar-26", '"March 4, 2026"', "46085"])
def test_a_date_that_a_spreadsheet_rewrote_is_refused(tmp_path, column, cell):
    root = suite_at(tmp_path, DATED, "given: {t: rows.csv}\nexpect: []")
    assert "Format the column as yyyy-mm-dd" in refusal(write(root, {"rows.csv": f"{column}\n{cell}"}))


def test_dates_spelt_as_the_table_spells_them_and_nulls_are_read(tmp_path):
    root = suite_at(tmp_path, DATED, "given: {t: rows.csv}\nexpect: []")
    write(root, {"rows.csv": "id,due,born,local,note\n1,2026-03-04,NULL,04/03/2026,3/4/2026"})
    assert list(starting_rows(root, "t")[0].values()) == [1, "2026-03-04", None, "04/03/2026", "3/4/2026"]
