import csv
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statebox.errors import InputError
from statebox.refining.complaints import read_complaints

NUMBERED = {"1": "Late, again.", "2": "包裹又没到。"}
NAMED = {"a": "Late, again.", "7": "包裹又没到。"}


def read(folder, name, text, column=None):
    (folder / name).write_bytes(text.encode())
    return read_complaints(folder / name, column)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("c.txt", "\ufeffLate, again.\r\n\r\n \t\r\n 包裹又没到。", NUMBERED),
        ("c.csv", 'Complaint\n"Late, again."\n\n包裹又没到。\n', NUMBERED),
        ("c.CSV", "March export\n\nID;Text;\na;Late, again.;\nb;;\n7;包裹又没到。;\n", NAMED),
        ("c.tsv", "message\tid\nLate, again.\ta\nmessage\tid\n包裹又没到。\t7\n", NAMED),
        ("c.csv", 'id,complaint\na,"One.\nTwo."\n', {"a": "One.\nTwo."}),
        ("c.jsonl", '"Late, again."\n\n{"text": null}\n{"Body": "包裹又没到。"}\n', NUMBERED),
        ("c.jsonl", '{"id": "a", "text": "Late, again."}\n{"id": 7, "complaint": "包裹又没到。"}', NAMED),
        ("c.json", '[\n  "Late, again.",\n  {"text": "包裹又没到。"}\n]\n', NUMBERED),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text, expected):
    assert read(tmp_path, name, text) == expected


def test_a_column_can_be_named(tmp_path):
    assert read(tmp_path, "c.csv", "text,投诉\nno,太慢了\n", "投诉") == {"1": "太慢了"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.txt", "\n \n", "holds no complaint"),
        ("c.csv", "", "holds no complaint"),
        ("c.txt", "L\0a\0t\0e\0", "not UTF-8"),
        pytest.param("c.txt", "ok\n" + "x" * 100_001, "c.txt:2: .* 100,000 characters", id="long"),
        ("c.csv", "id,note\n1,Late\n", "c.csv:1: there is no column .* --column"),
        ("c.csv", "id,text\n1,Late, again\n", "c.csv:2: .* in quotes"),
        ("c.csv", "id,text\n1\n", "c.csv:2: this row ends before"),
        ("c.csv", "id,text\n1,Late\n1,Cold\n", "c.csv:3: the id '1' is repeated from line 2"),
        ("c.jsonl", '"ok"\n{"text": "Late', "c.jsonl:2: each line must be"),
        ("c.jsonl", '{"text": 5}', "c.jsonl:1: 'text' must be text"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, text)


PIECES = [
    "id",
    "text",
    "Late",
    ",",
    ";",
    "\t",
    '"',
    "\n",
    "\r",
    "[",
    "]",
    "{",
    "}",
    ":",
    "null",
    "1",
    "\\ud800",
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(["c.csv", "c.json", "c.txt"]), st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_file_gives_complaints_or_a_message(tmp_path_factory, name, pieces):
    with suppress(InputError):
        assert all(map(str.strip, read(tmp_path_factory.getbasetemp(), name, "".join(pieces)).values()))


def test_the_shipped_complaints_load_and_are_marked_as_made_up():
    path = Path(__file__).parents[2] / "examples" / "refine" / "made-up-complaints.csv"
    rows = list(csv.DictReader(path.read_text("utf-8").splitlines()))
    assert read_complaints(path) == {row["id"]: row["complaint"] for row in rows}
    assert {(row["language"], row["origin"]) for row in rows} == {("en", "made up"), ("zh", "made up")}
