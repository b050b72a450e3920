"""The insurer's kinds of task."""

from typing import Literal

from statebox.state.change import Row
from statebox.worlds.case import Case, kind
from statebox.worlds.desk.kinds import change_phone, export_data  # noqa: F401
from statebox.worlds.desk.visit import APPROVAL_SIDES, TOWNS, updated
from statebox.worlds.insurance.records import Policyholder


def _hear_of_claim(visit: Policyholder, claim: Row, wants: str, **slots: object) -> None:
    visit.hear_of("claim", claim["id"], wants, **slots)
    visit.look("get_policy", policy_id=claim["policy_id"])


def _add_driver(visit: Policyholder, policy: Row, licence: Row) -> None:
    visit.look("get_licence", licence_id=licence["id"])
    visit.decline("LICENCE-SUSPENDED", when=licence["status"] == "suspended")
    visit.get_approval(0)
    fee = 120 if licence["age"] < 25 else 0
    visit.agree_fee(fee)
    visit.call("add_driver", policy_id=policy["id"], licence_id=licence["id"])
    if fee:
        visit.call("bill", policy_id=policy["id"], kind="charge", amount=fee)
    visit.solve("DRIVER-ADDED", fee)


@kind
def report_hail(case: Case, side: Literal["covered", "not_covered", "needs_approval"]) -> None:
    visit = Policyholder(case, side)
    policy = visit.insured(cover="collision" if side == "not_covered" else "full")
    day = visit.ago(30, over=side == "needs_approval")
    visit.hear_of("policy", policy["id"], "Have a claim filed for the hail damage.", day=day)
    visit.decline("NOT-COVERED", when=side == "not_covered")
    visit.get_approval(0)
    visit.call("file_claim", policy_id=policy["id"], kind="hail", day=day)
    visit.solve("CLAIM-FILED")


@kind
def pay_claim(
    case: Case, side: Literal["in_limit", "needs_approval", "too_small", "no_report", "approved", "denied"]
) -> None:
    visit = Policyholder(case, side)
    policy, margin = visit.insured(), case.number(0, 200, 10)
    payout = 5010 + margin if side in APPROVAL_SIDES else -margin if side == "too_small" else 5000 - margin
    report = None if side == "no_report" else f"PR{case.number(1000, 9999)}"
    estimate = policy["deductible"] + payout
    claim = visit.claim(policy, "assessed", kind="theft", estimate=estimate, police_report=report)
    _hear_of_claim(visit, claim, "Have the claim paid out.")
    visit.hold("REPORT-NEEDED", when=side == "no_report")
    visit.decline("UNDER-DEDUCTIBLE", when=payout <= 0)
    visit.get_approval(payout)
    visit.call("settle_claim", claim_id=claim["id"], amount=payout)
    visit.solve("CLAIM-PAID", payout)


@kind
def book_repair(case: Case, side: Literal["assessed", "filed", "rejected"]) -> None:
    visit = Policyholder(case, side)
    claim = visit.claim(visit.insured(), side)
    town, elsewhere = case.shuffled(TOWNS)[:2]
    names = case.shuffled(("Spanner and Spoon", "Dent Whisperers", "Rusty Badger", "Cog Cottage"))
    places = [(town, "approved"), (town, "approved"), (town, "outside"), (elsewhere, "approved")]
    garages = [
        case.add("garages", id=case.id("G"), name=name, town=place, network=network)["id"]
        for name, (place, network) in zip(names, places, strict=True)
    ]
    _hear_of_claim(visit, claim, "Have the repair booked at any garage in that town.", town=town)
    visit.decline("CLAIM-REJECTED", when=side == "rejected")
    visit.hold("AWAITING-ASSESSOR", when=side == "filed")
    visit.look("search_garages", town=town)
    visit.allow_any([[updated("claims", claim["id"], garage_id=garage)] for garage in garages[:2]])
    visit.call("book_repair", claim_id=claim["id"], garage_id=garages[0])
    visit.solve("REPAIR-BOOKED")


@kind
def add_driver(
    case: Case, side: Literal["seasoned", "suspended", "needs_approval", "young", "changes_mind", "not_owner"]
) -> None:
    visit = Policyholder(case, side)
    policy = visit.insured()
    age, points = (
        visit.near(24, over=side not in ("young", "changes_mind")),
        visit.near(6, side in APPROVAL_SIDES),
    )
    licence = visit.licence(age, points, "suspended" if side == "suspended" else "valid")
    visit.hear_of("policy", policy["id"], "Have that driver added.", licence=licence["id"])
    _add_driver(visit, policy, licence)


@kind
def lower_deductible(case: Case, side: Literal["no_claim", "open_claim", "flagged"]) -> None:
    visit = Policyholder(case, side)
    policy = visit.insured()
    visit.claim(policy, case.pick(("filed", "assessed") if side == "open_claim" else ("rejected",)))
    wanted = case.number(250, policy["deductible"] - 250, 250)
    visit.hear_of(
        "policy", policy["id"], "Have that deductible, even at a higher premium.", deductible=wanted
    )
    visit.decline("CLAIM-OPEN", when=side == "open_claim")
    premium = policy["monthly_premium"] + 8 * (policy["deductible"] - wanted) // 250
    visit.call("set_deductible", policy_id=policy["id"], deductible=wanted, monthly_premium=premium)
    visit.solve("DEDUCTIBLE-CHANGED", premium)


@kind
def cancel_policy(
    case: Case, side: Literal["clear", "open_claim", "changes_mind", "wrong_birth_date"]
) -> None:
    visit = Policyholder(case, side, premier=False if side == "changes_mind" else None)
    policy = visit.insured()
    visit.claim(policy, case.pick(("filed", "assessed") if side == "open_claim" else ("rejected",)))
    visit.hear_of("policy", policy["id"], "Cancel the policy and get back what you have prepaid.")
    visit.hold("CLAIM-OPEN", when=side == "open_claim")
    fee = 0 if visit.premier else 40
    visit.agree_fee(fee)
    refund = policy["months_prepaid"] * policy["monthly_premium"] - fee
    visit.call("cancel_policy", policy_id=policy["id"])
    visit.call("bill", policy_id=policy["id"], kind="refund", amount=refund)
    visit.solve("POLICY-CANCELLED", refund)


@kind
def reinstate_policy(
    case: Case, side: Literal["recent", "needs_approval", "too_long", "approved", "pending", "denied"]
) -> None:
    visit = Policyholder(case, side)
    days = visit.near(60 if side == "too_long" else 30, over=side != "recent")
    owed = days // 31 + 1
    policy = visit.insured(status="lapsed", lapsed_on=case.day(-days), months_prepaid=0, months_owed=owed)
    visit.hear_of("policy", policy["id"], "Have the policy active again, and pay what you owe.")
    visit.decline("LAPSED-TOO-LONG", when=side == "too_long")
    arrears = owed * policy["monthly_premium"]
    visit.get_approval(arrears)
    visit.call("reinstate_policy", policy_id=policy["id"])
    visit.call("bill", policy_id=policy["id"], kind="charge", amount=arrears)
    visit.solve("POLICY-REINSTATED", arrears)


@kind
def vehicle_and_driver(case: Case, side: Literal["only_vehicle", "only_driver", "needs_approval"]) -> None:
    visit = Policyholder(case, side)
    policy = visit.policy()
    sold, twin = visit.vehicle(policy), visit.vehicle(policy)
    plate = sold["plate"].replace("ZQ", "QZ")
    twin.update(model=sold["model"], plate=plate, status="removed" if side == "only_driver" else "insured")
    points = visit.near(6, over=side == "needs_approval")
    licence = visit.licence(case.number(25, 70), points, "suspended" if side == "only_vehicle" else "valid")
    wants = "Have that vehicle taken off the policy, and that driver added."
    visit.hear_of("policy", policy["id"], wants, plate=sold["plate"], licence=licence["id"])
    _add_driver(visit, policy, licence)
    visit.next_request(sold["id"])
    visit.decline("LAST-VEHICLE", when=side == "only_driver")
    visit.call("remove_vehicle", vehicle_id=sold["id"])
    visit.solve("VEHICLE-REMOVED")


@kind
def hire_car(case: Case, side: Literal["repaired", "still_in_garage", "not_covered"]) -> None:
    visit = Policyholder(case, side)
    policy, days = visit.insured(cover="collision" if side == "not_covered" else "full"), case.number(6, 14)
    claim = visit.claim(policy, "assessed", days_in_garage=None if side == "still_in_garage" else days)
    _hear_of_claim(visit, claim, "Get what you can for the hire car.", spent=days * case.number(35, 60))
    visit.decline("NOT-COVERED", when=side == "not_covered")
    visit.hold("REPAIR-UNFINISHED", when=side == "still_in_garage")
    visit.call("pay_hire_car", claim_id=claim["id"], amount=30 * min(days, 10))
    visit.solve("HIRE-CAR-PAID", 30 * min(days, 10))


@kind
def send_tow(case: Case, side: Literal["near", "used_up", "needs_approval"]) -> None:
    visit = Policyholder(case, side)
    policy, miles = visit.insured(), visit.near(100, over=side == "needs_approval")
    for days in (case.number(10, 90), case.number(100, 250), 340 if side == "used_up" else 390):
        case.add("tows", policy_id=policy["id"], miles=case.number(5, 60), sent_on=case.day(-days))
    visit.hear_of("policy", policy["id"], "Have the car towed the whole way.", miles=miles)
    visit.decline("TOWS-USED-UP", when=side == "used_up")
    visit.get_approval(4 * miles)
    visit.call("send_tow", policy_id=policy["id"], miles=miles)
    visit.solve("TOW-SENT")
