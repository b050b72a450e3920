"""The insurer's hard limits."""

from statebox import Change, Database, rule

from ..desk.limits import added, altered, flagged_owner, total, unless_approved
from ..desk.rows import days_since, one, select
from ..desk.rules import *  # noqa: F403


@rule
def flagged_people_are_frozen(change: Change, db: Database) -> str | None:
    return flagged_owner(change, db, {"policy_id": "policies", "claim_id": "claims"})


@rule
def claims_are_covered_and_timely(change: Change, db: Database) -> str | None:
    if not (claim := added(change, "claims")):
        return None
    if claim["kind"] != "collision" and one(db, "policies", claim["policy_id"])["cover"] != "full":
        return "the policy does not cover this kind of loss"
    if days_since(db, claim["happened_on"]) > 30:
        return unless_approved(db, claim["policy_id"], 0, "a claim for a loss over 30 days old")
    return None


@rule
def payouts_have_limits(change: Change, db: Database) -> str | None:
    if not (payout := added(change, "payouts")):
        return None
    claim = one(db, "claims", payout["claim_id"])
    policy = one(db, "policies", claim["policy_id"])
    paid = payout["amount"] + total(db, "payouts", claim_id=claim["id"], purpose=payout["purpose"])
    if payout["purpose"] == "hire_car":
        days = min(claim["days_in_garage"] or 0, 10) if policy["cover"] == "full" else 0
        return f"this claim earns {days} days of a hire car, at $30 each" if paid > 30 * days else None
    if claim["kind"] == "theft" and not claim["police_report"]:
        return "a theft is paid only with a police report"
    if paid > (claim["estimate"] or 0) - policy["deductible"]:
        return "payouts may not exceed the estimate less the deductible"
    return unless_approved(db, claim["id"], paid, "paying over $5,000") if paid > 5000 else None


@rule
def repairs_stay_in_the_network(change: Change, db: Database) -> str | None:
    if not (rows := altered(change, "claims", "garage_id")):
        return None
    is_approved = select(db, "garages", id=rows[1]["garage_id"], network="approved")
    is_allowed = is_approved and rows[0]["status"] == "assessed"
    return None if is_allowed else "a repair needs an assessed claim and an approved garage"


@rule
def drivers_are_fit_to_drive(change: Change, db: Database) -> str | None:
    if not (driver := added(change, "drivers")):
        return None
    licence = one(db, "licences", driver["licence_id"])
    if licence["status"] != "valid":
        return "the licence is suspended"
    if licence["penalty_points"] > 6:
        return unless_approved(db, driver["policy_id"], 0, "a driver with over 6 points")
    return None


@rule
def a_policy_keeps_a_vehicle(change: Change, db: Database) -> str | None:
    rows = altered(change, "vehicles", "status")
    is_last = rows and len(select(db, "vehicles", policy_id=rows[0]["policy_id"], status="insured")) == 1
    return "a policy's only vehicle cannot be removed" if is_last else None


@rule
def open_claims_fix_the_terms(change: Change, db: Database) -> str | None:
    if not (rows := altered(change, "policies", "status", "deductible")):
        return None
    before, after = rows
    is_open = any(c["status"] in ("filed", "assessed") for c in select(db, "claims", policy_id=before["id"]))
    if is_open and (after["status"] == "cancelled" or after["deductible"] < before["deductible"]):
        return "with a claim open, a policy is not cancelled and its deductible does not fall"
    return None


@rule
def lapses_have_a_limit(change: Change, db: Database) -> str | None:
    rows = altered(change, "policies", "status")
    if not rows or rows[0]["status"] != "lapsed":
        return None
    days = days_since(db, rows[0]["lapsed_on"])
    if days > 60:
        return "a policy that lapsed over 60 days ago cannot be reinstated"
    return unless_approved(db, rows[0]["id"], 0, "reinstating after 30 days") if days > 30 else None


@rule
def tows_have_limits(change: Change, db: Database) -> str | None:
    if not (tow := added(change, "tows")):
        return None
    if sum(days_since(db, t["sent_on"]) <= 365 for t in select(db, "tows", policy_id=tow["policy_id"])) >= 3:
        return "a policy has 3 tows in 365 days"
    if tow["miles"] > 100:
        return unless_approved(db, tow["policy_id"], 4 * tow["miles"], "a tow of over 100 miles")
    return None
