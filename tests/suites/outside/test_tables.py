from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict

from statebox.suites.outside.tables import Table, settle


class Line(BaseModel):
    model_config = ConfigDict(validate_assignment=True)
    amount: float


class Order(BaseModel):
    model_config = ConfigDict(extra="allow")
    status: int = 0
    lines: list[Line]


def seed():
    return {key: Order(lines=[Line(amount=key)]) for key in range(4)}


def apply(rows, action, key, value):
    if action == "insert":
        rows[key] = Order(lines=[Line(amount=value)])
    elif action == "scan":
        for row in rows.values():
            row.status = max(row.status, value)
    elif key not in rows:
        return
    elif action == "delete":
        del rows[key]
    elif action == "move":
        rows[key + 1] = rows.pop(key)
    elif action == "append":
        rows[key].lines.append(Line(amount=value))
    elif action == "nested":
        rows[key].lines[0].amount = float(value)
    else:
        setattr(rows[key], action, value)


actions = st.sampled_from(["insert", "scan", "delete", "move", "append", "nested", "status", "undeclared"])
calls = st.lists(st.tuples(actions, st.integers(0, 5), st.integers(0, 2)), max_size=4)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 1), calls), max_size=8))
def test_interleaved_trials_report_what_a_full_diff_of_a_full_copy_does(history):
    shared = Table("orders", seed(), Order.model_dump)
    tables, copies = [shared.branch(), shared.branch()], [seed(), seed()]
    for trial, steps in history:
        before = {key: row.model_dump() for key, row in copies[trial].items()}
        for step in steps:
            apply(tables[trial], *step)
            apply(copies[trial], *step)
        after = {key: row.model_dump() for key, row in copies[trial].items()}
        assert sorted(settle(tables[trial]), key=lambda change: change[1]) == [
            ("orders", (key,), before.get(key), after.get(key))
            for key in sorted({*before, *after})
            if before.get(key) != after.get(key)
        ]
        assert list(tables[trial]) == list(copies[trial])
    assert dict(shared.branch()) == seed()


def test_only_written_rows_are_dumped():
    dumped = []
    table = Table("t", {key: {"n": key} for key in range(1000)}, lambda row: dumped.append(row) or dict(row))
    sum(row["n"] for row in table.values())
    table[7]["n"] = -1
    assert settle(table) == [("t", (7,), {"n": 7}, {"n": -1})]
    assert len(dumped) == 2


def test_an_equal_value_of_another_type_is_no_change_but_stays_in_its_trial():
    shared = Table("t", {1: {"n": 10}}, deepcopy)
    mine = shared.branch()
    mine[1]["n"] = 10.0
    assert settle(mine) == []
    assert (repr(mine[1]["n"]), repr(shared.branch()[1]["n"])) == ("10.0", "10")


def test_a_write_that_cannot_be_copied_still_leaves_the_shared_row_alone():
    shared = Table("t", {1: {"n": 10}}, deepcopy)
    mine = shared.branch()
    mine[1]["n"] = (n for n in ())
    with pytest.raises(TypeError):
        settle(mine)
    assert shared.branch()[1] == {"n": 10}


def test_a_table_kept_as_a_list_is_written_back():
    table = Table("t", {1: {"id": 1}, 2: {"id": 2}}, deepcopy)
    rows = [*list(table.values())[1:], {"id": 3}]
    table.replace({row["id"]: row for row in rows})
    assert settle(table) == [("t", (3,), None, {"id": 3}), ("t", (1,), {"id": 1}, None)]
