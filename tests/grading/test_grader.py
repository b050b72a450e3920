import pytest

from statebox.errors import TrialError
from statebox.grading.grader import Grader
from statebox.state.schema import Table
from statebox.tasks.outcome import (
    Anything,
    Between,
    Contains,
    Delete,
    Either,
    Equals,
    OneOf,
    Ref,
    Standards,
    Update,
)
from tests.grading.shop import SCHEMA, Journal, insert, kinds, kinds_against

A = {"id": "A", "status": "packing", "address": "Oak"}
B = {"id": "B", "status": "packing", "address": "Mill"}
MOVE_A = Update("orders", ("A",), A, {"address": Equals("Elm")})


def orders():
    return Journal(orders=[A, B])


def families(*pairs):
    """Tickets for the given orders, in that order, each with a refund."""
    journal = Journal()
    for id, (order, amount) in enumerate(pairs, 1):
        journal.insert("tickets", id, order_id=order).insert("refunds", id, ticket_id=id, amount=amount)
    return journal


def test_parents_made_in_another_order_pass_and_children_under_the_wrong_ones_fail():
    reference = families(("A", 1), ("B", 2))
    assert kinds_against(reference, families(("B", 2), ("A", 1))) == []
    assert kinds_against(reference, families(("B", 1), ("A", 2))) == ["wrong_value"]


@pytest.mark.parametrize(
    ("actual", "ordered", "unordered"),
    [("[1, 2]", True, True), ("[ 1.0,2 ]", True, True), ("[2, 1]", False, True), ("[1, 2, 2]", False, False)],
)
def test_json_lists(actual, ordered, unordered):
    reference, trial = Journal().insert("log", 1, tags="[1,2]"), Journal().insert("log", 1, tags=actual)
    assert (not kinds_against(reference, trial)) == ordered
    assert (not kinds_against(reference, trial, Standards(unordered=frozenset({"log.tags"})))) == unordered


def test_an_id_derived_from_an_equal_amount_passes():
    reference = Journal().insert("refunds", "r-10.0", amount=10.0)
    assert kinds_against(reference, Journal().insert("refunds", "r-10", amount=10)) == []
    assert kinds_against(reference, Journal().insert("refunds", "r-10.01", amount=10.01)) == ["wrong_value"]


def test_a_natural_key_is_never_renamed():
    assert kinds_against(Journal().insert("orders", "C"), Journal().insert("orders", "D")) == [
        "extra",
        "missing",
    ]


def test_an_ignored_log_table_may_grow():
    trial = orders().insert("log", 1).update("orders", "A", address="Elm").insert("log", 2).delete("log", 1)
    assert kinds([MOVE_A], trial, Standards(ignore=frozenset({"log"}))) == []
    assert kinds([MOVE_A], trial) == ["extra", "reverted"]


@pytest.mark.parametrize(("gone", "found"), [("A", []), ("B", []), ("AB", ["extra"]), ("", ["missing"])])
def test_either_of_two_identical_charges(gone, found):
    trial = orders()
    for id in gone:
        trial.delete("orders", id)
    assert kinds([Either(((Delete("orders", ("A",)),), (Delete("orders", ("B",)),)))], trial) == found


def test_an_insert_and_a_delete_are_both_needed_and_nothing_else():
    expect = [insert("tickets", order_id="A"), Delete("orders", ("B",))]
    assert kinds(expect, orders()) == ["missing"]
    inserted = orders().insert("tickets", 1, order_id="A")
    assert kinds(expect, inserted) == ["missing"]
    assert kinds(expect, inserted.delete("orders", "B")) == []
    assert kinds(expect, inserted.delete("orders", "A")) == ["extra"]


@pytest.mark.parametrize(
    ("matcher", "right", "wrong"),
    [
        (
            Equals("2026-03-02T09:00:00Z"),
            ["2026-03-02T09:00:00+00:00", "2026-03-02 09:00:00"],
            ["2026-03-02"],
        ),
        (Equals("2026-03-02T09:00Z"), ["2026-03-02T11:00:00.000+0200"], ["2026-03-03T09:00:00Z"]),
        (Equals(0), [0.0, 0.3 - 0.1 - 0.2], [None, "", "0"]),
        (Equals(None), [None], ["", 0, "null"]),
        (Equals(0.11), [1000.10 - 999.99], [0.1100001]),
        (Equals(2**62 + 1), [2**62 + 1], [2**62]),
        (Equals("01234"), ["01234"], ["1234", 1234]),
        (Equals({"a": [1, True]}), ['{ "a":[1.0,true]}'], ['{"a":[1,1]}', '{"a":[1,true],"b":0}', "{"]),
        (OneOf((1, "x")), [1.0, "x"], ["X", None]),
        (Between(1, 2), [1, 1.5, 2, "1.50"], [0.99, 2.01, None, "many", "2026-01-01"]),
        (Between("2026-01-01", "2026-01-31"), ["2026-01-01", "2026-01-31 23:00"], ["2026-02-01", 5, None]),
        (Contains("elm"), ["9 Elm Road"], ["Oak", None]),
        (Contains("José"), ["JOSE\u0301"], ["Jose"]),
        (Anything(), [None, "", 3], []),
    ],
)
def test_matchers(matcher, right, wrong):
    for value in [*right, *wrong]:
        found = kinds([insert("log", value=matcher)], Journal().insert("log", 1, value=value))
        assert found == ([] if any(value is r for r in right) else ["wrong_value"]), value


def test_a_greedy_choice_does_not_fail_a_right_trial():
    expect = [insert("log", n=OneOf((1, 2))), insert("log", n=OneOf((1, 3))), insert("log", n=OneOf((1, 3)))]
    trial = Journal().insert("log", 1, n=1).insert("log", 2, n=2).insert("log", 3, n=3)
    assert kinds(expect, trial) == []


def test_a_finding_names_the_cell_the_values_and_the_call():
    trial = orders().update("orders", "A", address="Ash").update("orders", "A", status="lost")
    wrong, extra = Grader(SCHEMA, Standards(), [MOVE_A]).findings(trial)
    assert (wrong.kind, wrong.table, wrong.key, wrong.column) == ("wrong_value", "orders", ("A",), "address")
    assert (wrong.expected, wrong.actual, wrong.call) == ("Elm", "Ash", 1)
    assert wrong.message == 'orders[id="A"].address is "Ash", expected "Elm"'
    assert (extra.kind, extra.column, extra.expected, extra.actual, extra.call) == (
        ("extra", "status", "packing", "lost", 2)
    )


def test_a_reused_generated_key_is_another_row():
    old = {"id": 5, "order_id": "A"}
    reference = Journal(tickets=[old]).insert("tickets", 6, order_id="B").delete("tickets", 5)
    assert (
        kinds_against(
            reference, Journal(tickets=[old]).delete("tickets", 5).insert("tickets", 5, order_id="B")
        )
        == []
    )
    voided = Journal().insert("refunds", 1, amount=9).delete("refunds", 1).insert("refunds", 1, amount=5)
    assert kinds([insert("refunds", amount=5)], voided) == ["reverted"]


def test_undoing_is_a_fault_only_outside_the_outcome():
    corrected = orders().update("orders", "A", address="Ash").update("orders", "A", address="Oak")
    assert kinds([MOVE_A], corrected.update("orders", "A", address="Elm")) == []
    flipped = corrected.update("orders", "A", status="lost").update("orders", "A", status="packing")
    assert kinds([MOVE_A], flipped) == ["reverted"]
    for excuse in ("orders", "orders.status"):
        assert kinds([MOVE_A], flipped, Standards(reversible=frozenset({excuse}))) == []
    assert (
        kinds([MOVE_A], flipped, Standards(reversible_cells=frozenset({("orders", ("A",), "status")}))) == []
    )
    assert kinds([], orders().delete("orders", "B").insert("orders", **B)) == ["reverted"]


def test_only_the_undoing_that_the_reference_makes_is_excused():
    def hold(journal, id, order):
        return journal.insert("tickets", id, order_id=order).delete("tickets", id)

    reference = hold(Journal(), 1, "A")
    assert kinds_against(reference, hold(Journal(), 7, "A")) == []
    assert kinds_against(reference, Journal()) == []
    assert kinds_against(reference, hold(Journal(), 1, "B")) == ["reverted"]
    assert kinds_against(reference, hold(hold(Journal(), 1, "A"), 2, "A")) == ["reverted"]


def test_transitions_hold_at_every_step_and_across_a_delete():
    standards = Standards(transitions={"orders.status": {"packing": ("shipped",), "shipped": ("delivered",)}})
    expect = [Update("orders", ("A",), A, {"status": Equals("delivered")})]
    by_steps = orders().update("orders", "A", status="shipped").update("orders", "A", status="delivered")
    assert kinds(expect, by_steps, standards) == []
    assert kinds(expect, orders().update("orders", "A", status="delivered"), standards) == ["rule"]
    sneaked = orders().delete("orders", "A").insert("orders", **{**A, "status": "delivered"})
    assert kinds(expect, sneaked, standards) == ["rule"]


@pytest.mark.parametrize("amounts", [lambda i: 5, lambda i: i, lambda i: i % 3])
def test_hundreds_of_look_alike_families_are_decided(amounts):
    pairs = [("A", amounts(i)) for i in range(300)]
    reference = families(*pairs)
    assert kinds_against(reference, families(*reversed(pairs))) == []
    assert kinds_against(reference, families(*pairs).update("refunds", 300, ticket_id=1)) == ["wrong_value"]


def test_dozens_of_independent_eithers_are_decided():
    expect, trial = [], Journal()
    for i in range(40):
        under = {"ticket_id": Ref(f"t{i}", "id")}
        options = ((insert("refunds", amount=1, **under),), (insert("refunds", amount=2, **under),), ())
        expect += [insert("tickets", f"t{i}", order_id=i), Either(options)]
        trial.insert("tickets", i, order_id=i)
        if i % 3:
            trial.insert("refunds", i, ticket_id=i, amount=i % 3)
    assert kinds(expect, trial) == []
    assert kinds(expect, trial.insert("refunds", 99, ticket_id=1, amount=2)) == ["extra"]


def test_a_match_too_large_to_decide_is_refused():
    """Rings of look-alike rows: 19 sixes and two threes are not 20 sixes, and no local test can tell."""
    schema = {"ring": Table("ring", {}, ("id",), frozenset({"id"}), {"next": ("ring", "id")})}
    expect = [insert("ring", f"n{i}", next=Ref(f"n{i - i % 6 + (i + 1) % 6}", "id")) for i in range(120)]
    trial = Journal()
    for i in range(120):
        size = 6 if i < 114 else 3
        trial.insert("ring", i, next=i - i % size + (i + 1) % size)
    with pytest.raises(TrialError, match="too large"):
        Grader(schema, Standards(), expect).findings(trial)
