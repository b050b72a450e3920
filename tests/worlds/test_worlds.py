from collections import defaultdict
from pathlib import Path

import pytest

from statebox.checking.check import check
from statebox.episode.play import play_steps
from statebox.tasks.nodes import parse_yaml
from statebox.tasks.scalars import json_value
from statebox.tasks.task import Call
from statebox.tasks.world import load_world
from statebox.worlds import WORLDS
from statebox.worlds.desk.visit import Visit
from tests.worlds.samples import drawn, twins, twins_folder

# No row shows who is on the line, what they decided or whose a request is, so no rule can.
UNSEEN_BY_RULES = {"wrong_birth_date", "changes_mind", "not_owner"}
# Here the same writes would be right for some other request.
LEFT_TO_THE_OUTCOME = {
    "retail": {
        *("damaged_item/late", "damaged_item/no_photo", "return_item/clearance", "late_parcel/in_transit"),
        *("double_charge/authorised", "double_charge/voided", "end_subscription/ended"),
    },
    "travel": {"correct_name/someone_else", "choose_seat/exit_row_only"},
}


def calls_of(task):
    return [step for step in task.reference if isinstance(step, Call)]


def statuses(task):
    return {call.arguments["status"] for call in calls_of(task) if call.name.endswith("_ticket")}


def families(world):
    by_kind = defaultdict(list)
    for task in twins(world).tasks.values():
        by_kind[task.tags[0]].append(task)
    return by_kind


def side(world, name):
    return next(task for task in twins(world).tasks.values() if name in task.tags)


@pytest.mark.parametrize("world", WORLDS)
def test_a_world_is_as_large_as_the_docs_say(world):
    loaded = load_world(twins_folder(world))
    assert len(loaded.schema) >= 12
    assert len(loaded.tools) >= 16
    assert len(families(world)) == 12
    assert sum("unseen" in family[0].tags for family in families(world).values()) == 2


@pytest.mark.parametrize("world", WORLDS)
def test_each_kind_passes_check(world):
    assert check(twins_folder(world), ["*-001"]).problems == []


@pytest.mark.parametrize("world", WORLDS)
def test_near_twins_have_one_customer_and_different_outcomes(world):
    for family in families(world).values():
        assert len({list(task.user.knows.values())[2] for task in family}) == 1
        assert len({frozenset(statuses(task)) for task in family}) >= 2
        assert len({task.grading_hash for task in family}) == len(family)


@pytest.mark.parametrize("world", WORLDS)
async def test_granting_what_the_policy_stops_breaks_a_rule(world, monkeypatch):
    suite = twins(world)
    for stop in ("decline", "hold", "get_approval", "_stop"):
        monkeypatch.setattr(Visit, stop, lambda *arguments, **options: None)
    unguarded = set()
    for heedless in (*drawn(world, "train"), *drawn(world, "unseen")):
        task = suite.tasks[heedless.id]
        if statuses(task) == {"solved"} or task.tags[1].split("/")[1] in UNSEEN_BY_RULES:
            continue
        steps = json_value(parse_yaml(heedless.body, Path("task.yaml")))["reference"]
        calls = [Call(*part) for step in steps for part in step.items() if "say" not in step]
        trial = await play_steps(suite, task, calls, state_only=True)
        assert trial.verdict == "fail"
        is_refused = any(call.status in ("error", "crash") for call in trial.calls)
        if not is_refused and not any(finding.kind == "rule" for finding in trial.findings):
            unguarded.add(task.tags[1])
    assert unguarded == LEFT_TO_THE_OUTCOME.get(world, set())


async def test_a_held_parcels_ticket_may_not_leave_hold_even_for_a_moment():
    task = side("retail", "late_parcel/still_on_hold")
    (ticket,) = await twins("retail").starting_rows(task, "tickets", 9)
    moves = [
        Call("update_ticket", {"ticket_id": ticket["id"], "status": status, "reason": ticket["reason"]})
        for status in ("escalated", "on_hold")
    ]
    assert (await play_steps(twins("retail"), task, [], state_only=True)).verdict == "pass"
    trial = await play_steps(twins("retail"), task, moves, state_only=True)
    assert {finding.kind for finding in trial.findings} == {"reverted", "rule"}


async def test_a_downgrade_leaves_booking_and_payment_alone_until_approved():
    waiting, approved = (side("travel", f"downgrade_room/{name}") for name in ("needs_approval", "approved"))
    for task, tables in ((waiting, {"approvals", "tickets"}), (approved, {"stays", "payments", "tickets"})):
        trial = await play_steps(twins("travel"), task, task.reference)
        assert (trial.verdict, {change.table for change in trial.journal}) == ("pass", tables)


async def test_a_damaged_item_may_be_refunded_as_well_as_replaced():
    suite, task = twins("retail"), side("retail", "damaged_item/shown")
    *_, replacing, ticket = calls_of(task)
    (item,) = (
        i
        for i in await suite.starting_rows(task, "order_items", 99)
        if i["id"] == replacing.arguments["item_id"]
    )
    refunding = [
        Call("mark_returned", {"item_id": item["id"]}),
        Call("refund", {"order_id": item["order_id"], "amount": item["unit_price"] * item["quantity"]}),
    ]
    assert (await play_steps(suite, task, [*refunding, ticket], state_only=True)).verdict == "pass"
    assert (
        await play_steps(suite, task, [replacing, refunding[1], ticket], state_only=True)
    ).verdict == "fail"
