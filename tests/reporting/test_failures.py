from collections import Counter

import pytest

import statebox
from statebox.grading.trace import CallRecord
from statebox.grading.verdict import Finding
from statebox.state.change import Change
from tests.reporting.runs import WRONG_AMOUNT, conversation, trial, trials, write
from tests.shop import SHOP

LOOK, WRITE = CallRecord("get_order"), CallRecord("refund", changes=1)
REFUSED, NOT_FOUND = CallRecord("refund", "error"), CallRecord("get_order", "empty")
LOST = CallRecord("refund", "error", changes=1, fault="lost_reply")
MISSING = Finding("missing", "No ticket.", "tickets")
EXTRA = Finding("extra", "A second refund.", "refunds", (2,), call=2)
FAULTS = {"faults": {"rate": 0.2}}


def failures(path, **failure):
    """Of one failure, beside a pass that shows `refund` to be a tool that writes."""
    return statebox.report(write(path, [trial(), trial(repeat=2, verdict="fail", **failure)])).failures


@pytest.mark.parametrize("finding", [WRONG_AMOUNT, EXTRA, MISSING])
def test_each_kind_of_silent_failure(path, finding):
    found = failures(path, findings=(finding, finding))
    assert found.silent.share == 1
    assert {kind: part.share for kind, part in found.silent_kinds.items() if part.trials} == {finding.kind: 1}


@pytest.mark.parametrize(
    ("failure", "silent"),
    [
        ({"stop": "step_limit"}, False),
        ({"calls": []}, False),
        ({"calls": [LOOK]}, False),
        ({"calls": [WRITE, REFUSED]}, False),
        ({"calls": [LOOK, CallRecord("pay", changes=1, by_user=True)]}, False),
        ({"calls": [REFUSED, LOOK]}, True),
        ({"stop": "agent_done"}, True),
    ],
)
def test_what_counts_as_silent(path, failure, silent):
    assert failures(path, **failure).silent.trials == silent


@pytest.mark.parametrize(
    ("calls", "findings", "signature"),
    [
        ([LOOK, REFUSED], [MISSING], "tool_handling"),
        ([NOT_FOUND, WRITE], [WRONG_AMOUNT], "tool_handling"),
        ([LOOK], [MISSING], "no_change"),
        ([NOT_FOUND, LOOK], [MISSING], "no_change"),
        ([REFUSED, WRITE], [MISSING], "incomplete"),
        ([LOOK, WRITE], [MISSING, EXTRA], "wrong_state"),
        ([LOOK, CallRecord("refund", "empty", changes=1)], [WRONG_AMOUNT], "wrong_state"),
    ],
)
def test_each_signature(path, calls, findings, signature):
    found = failures(path, calls=calls, findings=tuple(findings)).signatures
    assert {name: part.share for name, part in found.items() if part.trials} == {signature: 1}


def test_the_largest_cause_comes_first_and_counts_each_trial_once(path):
    stored = [trial("a", 1, "fail", findings=(MISSING,) * 5), *trials({"b": "F", "c": "F"})]
    found = statebox.report(write(path, stored))
    assert [(c.table, c.column, c.tool, c.trials) for c in found.failures.causes] == [
        ("refunds", "amount_cents", "refund", 2),
        ("tickets", None, None, 1),
    ]
    assert "Fix first: The refund is too large." in str(found)


def test_trials_that_met_a_fault_are_set_against_those_that_did_not(path):
    timed_out = [CallRecord("get_order", "error", fault="timeout"), WRITE]
    stored = [*trials({"a": "PFFF"}, calls=timed_out), *trials({"b": "PPPF"})]
    faults = statebox.report(write(path, stored, settings=FAULTS)).faults
    assert (faults.hit.pass_rate, faults.not_hit.pass_rate, faults.by_kind["timeout"].trials) == (
        0.25,
        0.75,
        4,
    )


@pytest.mark.parametrize(
    ("second", "arguments", "findings", "duplicates"),
    [
        (WRITE, {"cents": 5, "order": "A"}, (), 1),
        (WRITE, {"order": "A", "cents": 5, "note": "again"}, (EXTRA,), 1),
        (WRITE, {"order": "B", "cents": 5}, (), 0),
        (CallRecord("refund"), {"order": "A", "cents": 5}, (), 0),
    ],
)
def test_duplicate_writes_after_a_lost_reply(path, second, arguments, findings, duplicates):
    retried = trial(
        calls=[LOST, second],
        findings=findings,
        messages=conversation(("refund", {"order": "A", "cents": 5}), ("refund", arguments)),
        journal=[Change("refunds", (n,), None, {"id": n}, n) for n in range(1, 2 + second.changes)],
    )
    found = statebox.report(write(path, [retried], settings=FAULTS))
    writes = [(w.tool, w.tables, w.first, w.again) for w in found.faults.duplicate_writes]
    assert writes == [("refund", ["refunds"], 1, 2)] * duplicates
    assert f"{duplicates} duplicate write" in str(found)


def test_duplicate_writes_in_a_real_run_are_the_rows_made_twice(path):
    def retrying(turn):
        for name, arguments in [
            ("open_ticket", {"order_id": "B-20", "summary": "Stuck"}),
            ("set_ticket_status", {"ticket_id": 1, "status": "hold"}),
        ]:
            any(not turn.call(name, arguments).is_error for _ in range(4))

    statebox.run(
        SHOP, agent=retrying, tasks=["stuck-parcel"], out=path, faults=0.4, fault_kinds=["lost_reply"]
    )
    found = statebox.report(path)
    writes = Counter((write.tool, write.repeat) for write in found.faults.duplicate_writes)
    journals = {repeat: statebox.show(path, "stuck-parcel", repeat).journal for repeat in range(1, 21)}
    twice = Counter(("open_ticket", n) for n, rows in journals.items() for row in rows if row.key != (1,))
    assert writes == twice
    assert len(writes) == found.failed > 0


def test_real_faults_show_as_a_drop_against_a_clean_run(tmp_path):
    clean, faulty = tmp_path / "clean.db", tmp_path / "faulty.db"
    statebox.run(SHOP, agent="reference", n=10, out=clean)
    statebox.run(SHOP, agent="reference", n=10, out=faulty, faults=0.4)
    faults = statebox.report(faulty).faults
    assert statebox.report(clean).faults is None
    assert faults.hit.pass_rate < faults.not_hit.pass_rate == 1
    compared = statebox.compare(clean, faulty)
    assert compared.differences[0].regression
    assert "injected faults" in compared.notes[0]
