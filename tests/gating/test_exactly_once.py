"""Rivals and kills, in real processes. STATEBOX_GATE_RIVALS and STATEBOX_GATE_KILLS set the sizes."""

import itertools
import multiprocessing
import os
import random
import signal
import sys
import time
from collections import Counter

import pytest

from statebox import Gate
from tests.gating.shops import TICKET, call, ruled_shop
from tests.shop import SHOP

RIVALS = int(os.environ.get("STATEBOX_GATE_RIVALS", 20))
KILLS = int(os.environ.get("STATEBOX_GATE_KILLS", 10))
APPROVERS = 4
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def started(work, *arguments):
    """A fork spares each process a second of imports."""
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    return process


def together(work):
    barrier = multiprocessing.get_context("fork").Barrier(APPROVERS, timeout=120)
    processes = [started(work, number, barrier) for number in range(APPROVERS)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * APPROVERS


@pytest.mark.parametrize("guard", ["a rule", "the ticket's status"])
def test_rival_drafts_for_one_refund_pay_it_once(shop, tmp_path, guard):
    shop.run(TICKET)
    suite, calls = SHOP, [call("refund", ticket_id=1, amount_cents=5900)]
    if guard == "a rule":
        suite = ruled_shop(tmp_path)
    else:
        calls.append(call("set_ticket_status", ticket_id=1, status="solved"))
    with shop.gate(suite) as gate:
        ids = [gate.propose(calls).id for _ in range(RIVALS)]

    def approve(number, barrier):
        with Gate(suite, shop.address) as gate:
            gate.prepare()
            barrier.wait()
            for id in ids[number % 2 :: 2]:  # Two approvers race for each draft, and against the other two.
                gate.approve(id, by=f"approver {number}")

    together(approve)
    assert shop.rows("SELECT amount_cents FROM refunds") == [(5900,)]
    gate = shop.gate(suite)
    assert Counter(draft.status for draft in gate.drafts(limit=RIVALS)) == {
        "committed": 1,
        "stale": RIVALS - 1,
    }
    events = Counter(event.event for event in gate.log(limit=10 * RIVALS))
    assert events == {"proposed": RIVALS, "approved": 1, "committed": 1, "stale": RIVALS - 1}


def test_first_uses_and_retries_at_once_make_one_draft(shop):
    def propose(number, barrier):
        with Gate(SHOP, shop.address) as gate:
            barrier.wait()
            gate.propose([call("set_address", order_id="A-17", address="x")], key="k")
            barrier.wait()
            assert not gate.call("c", "open_ticket", {"order_id": "A-17", "summary": f"{number}"}).is_error

    together(propose)
    assert [len(draft.calls) for draft in shop.gate().drafts()] == [APPROVERS, 1]


def approve_and_die(address, id, step, seconds, report):
    """At a function call or return, by its number or name; or `seconds` after it, to strike inside SQL."""
    with Gate(SHOP, address) as gate:
        gate.prepare()
        steps, reached = itertools.count(1), []

        def strike(frame, *_):
            if step in (next(steps), frame.f_code.co_name) and not reached:
                reached.append(time.perf_counter())
                if not seconds:
                    os.kill(os.getpid(), signal.SIGKILL)
                signal.setitimer(signal.ITIMER_REAL, seconds)

        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        sys.setprofile(strike)
        gate.approve(id, by="ann")
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.setprofile(None)
        report.send((next(steps), time.perf_counter() - reached[0] if reached else None))


def test_a_kill_leaves_a_draft_wholly_applied_or_not_at_all(shop):
    chance, outcomes = random.Random(0), Counter()
    heard, report = multiprocessing.Pipe(duplex=False)

    def state(id, number):
        """One statement, so one snapshot, even while the server is still ending the killed session."""
        return shop.rows(f"""SELECT (SELECT count(*) FROM tickets WHERE summary = 'n{number}'),
            (SELECT count(*) FROM refunds WHERE amount_cents = {number}),
            (SELECT count(*) FROM orders WHERE address = 'n{number}'),
            (SELECT count(*) FROM {shop.own("drafts")} WHERE id = '{id}' AND status = 'committed'),
            (SELECT count(*) FROM {shop.own("log")} WHERE draft = '{id}' AND event = 'approved'),
            (SELECT count(*) FROM {shop.own("log")} WHERE draft = '{id}' AND event = 'committed')""")[0]

    def attempt(number, step, seconds=0):
        with shop.gate() as gate:
            ticket = gate.call("c", "open_ticket", {"order_id": "A-17", "summary": f"n{number}"})
            key = gate.get(ticket.draft).changes[0].key[0]
            gate.call("c", "refund", {"ticket_id": key, "amount_cents": number})
            gate.call("c", "set_address", {"order_id": "A-17", "address": f"n{number}"})
            id = gate.submit("c").id
        process = started(approve_and_die, shop.address, id, step, seconds, report)
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL, -signal.SIGALRM)
        left = state(id, number)
        assert left in ((0,) * 6, (1,) * 6)
        with shop.gate() as gate:
            assert gate.approve(id, by="bob").status == "committed"
        assert state(id, number) == (1,) * 6
        if process.exitcode:
            outcomes["applied" if left[0] else "not applied"] += 1
        return heard.recv() if process.exitcode == 0 else None

    # `save` stores the new status just before the COMMIT statement, and `deliver` comes just after it.
    numbers = itertools.count(1)
    steps, longest = attempt(next(numbers), "save", 600)
    attempt(next(numbers), 1)
    attempt(next(numbers), "deliver")
    while outcomes.total() < KILLS:
        if outcomes.total() % 2:
            attempt(next(numbers), chance.randint(1, steps))
        else:
            survived = attempt(next(numbers), "save", chance.uniform(0.01, 1) * longest)
            longest *= 0.8 if survived else 1.2
    print(shop.kind, dict(outcomes))
    assert outcomes["not applied"] and outcomes["applied"]
