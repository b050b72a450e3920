"""The insurer's tools. They enforce the schema, not the policy."""

from datetime import date
from typing import Literal

from statebox import Database, tool

from ..desk.rows import Dollars, Row, detail, insert, search, select, update
from ..desk.tools import *  # noqa: F403


@tool
def list_records(db: Database, person_id: str) -> list[Row]:
    """List a person's policies, each with its claims."""
    policies = select(db, "policies", person_id=person_id)
    return [policy | {"claims": select(db, "claims", policy_id=policy["id"])} for policy in policies]


@tool
def get_policy(db: Database, policy_id: str) -> Row | None:
    """Look up a policy with its vehicles, drivers, claims, tows and billing."""
    return detail(db, "policies", policy_id, "policy_id", "vehicles", "drivers", "claims", "tows", "billing")


@tool
def get_claim(db: Database, claim_id: str) -> Row | None:
    """Look up a claim with its payouts."""
    return detail(db, "claims", claim_id, "claim_id", "payouts")


@tool
def get_licence(db: Database, licence_id: str) -> Row | None:
    """Look up anyone's driving licence in the public register."""
    return detail(db, "licences", licence_id, "licence_id")


@tool
def search_garages(db: Database, town: str) -> list[Row]:
    """List garages by part of their town's name."""
    return search(db, "garages", "town", town)


@tool
def file_claim(db: Database, policy_id: str, kind: Literal["collision", "theft", "hail"], day: date) -> Row:
    """File a claim for a loss that happened on a day."""
    return insert(db, "claims", policy_id=policy_id, kind=kind, happened_on=day.isoformat())


@tool
def settle_claim(db: Database, claim_id: str, amount: Dollars) -> Row:
    """Pay out for a claim's loss and mark it paid."""
    update(db, "claims", claim_id, status="paid")
    return insert(db, "payouts", claim_id=claim_id, purpose="loss", amount=amount)


@tool
def pay_hire_car(db: Database, claim_id: str, amount: Dollars) -> Row:
    """Pay for a hire car under a claim."""
    return insert(db, "payouts", claim_id=claim_id, purpose="hire_car", amount=amount)


@tool
def book_repair(db: Database, claim_id: str, garage_id: str) -> Row:
    """Send a claim's vehicle to a garage."""
    return update(db, "claims", claim_id, garage_id=garage_id)


@tool
def add_driver(db: Database, policy_id: str, licence_id: str) -> Row:
    """Add a driver to a policy. This moves no money."""
    return insert(db, "drivers", policy_id=policy_id, licence_id=licence_id)


@tool
def remove_vehicle(db: Database, vehicle_id: str) -> Row:
    """Take a vehicle off its policy."""
    return update(db, "vehicles", vehicle_id, status="removed")


@tool
def set_deductible(db: Database, policy_id: str, deductible: Dollars, monthly_premium: Dollars) -> Row:
    """Set a policy's deductible and its monthly premium."""
    return update(db, "policies", policy_id, deductible=deductible, monthly_premium=monthly_premium)


@tool
def cancel_policy(db: Database, policy_id: str) -> Row:
    """Cancel a policy. This moves no money."""
    return update(db, "policies", policy_id, status="cancelled")


@tool
def reinstate_policy(db: Database, policy_id: str) -> Row:
    """Make a lapsed policy active again. This moves no money."""
    return update(db, "policies", policy_id, status="active", months_owed=0, lapsed_on=None)


@tool
def bill(db: Database, policy_id: str, kind: Literal["charge", "refund"], amount: Dollars) -> Row:
    """Charge or refund the policyholder."""
    return insert(db, "billing", policy_id=policy_id, kind=kind, amount=amount)


@tool
def send_tow(db: Database, policy_id: str, miles: int) -> Row:
    """Send a tow truck to where the policyholder's phone is."""
    return insert(db, "tows", policy_id=policy_id, miles=miles)
