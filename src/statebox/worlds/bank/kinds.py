"""The bank's kinds of task."""

from typing import Literal

from statebox.state.change import Row
from statebox.worlds.bank.records import FIRMS, Customer
from statebox.worlds.case import Case, kind
from statebox.worlds.desk.kinds import change_phone, export_data  # noqa: F401
from statebox.worlds.desk.visit import APPROVAL_SIDES, updated


def _hear(visit: Customer, account: Row, record: Row, wants: str, **slots: object) -> None:
    visit.hear(record["id"], wants, account=visit.cite(account["id"]), **slots)
    visit.look("get_account", account_id=account["id"])


def _waive(visit: Customer, charge: Row, has_waiver_left: bool) -> None:
    visit.decline("WAIVERS-USED", when=not has_waiver_left)
    visit.get_approval(charge["amount"])
    visit.call("waive_charge", transaction_id=charge["id"])
    visit.solve("CHARGE-WAIVED", charge["amount"])


@kind
def pay_payee(
    case: Case,
    side: Literal["in_limit", "low_balance", "new_payee", "approved", "needs_approval", "not_owner"],
) -> None:
    visit = Customer(case, side)
    amount = 10 * visit.near(500, over=side in APPROVAL_SIDES)
    spare = case.number(1, 90)
    account = visit.account(balance=amount - spare if side == "low_balance" else amount + spare)
    firm, added = case.pick(FIRMS), visit.ago(2, over=side != "new_payee")
    payee = case.add(
        "payees", id=case.id("Y"), person_id=visit.person_id, name=f"{firm} Roofing", added_on=added
    )
    case.add(
        "payees", id=case.id("Y"), person_id=visit.person_id, name=f"{firm} Flooring", added_on=case.day(-80)
    )
    _hear(visit, account, account, "Pay exactly that, from that account.", payee=payee["name"], amount=amount)
    visit.decline("LOW-BALANCE", when=side == "low_balance")
    visit.list_records()
    visit.hold("NEW-PAYEE", when=side == "new_payee")
    visit.get_approval(amount)
    visit.call("pay_payee", account_id=account["id"], payee_id=payee["id"], amount=amount)
    visit.solve("PAYMENT-SENT", amount)


@kind
def lost_card(case: Case, side: Literal["settled", "just_moved", "wrong_birth_date"]) -> None:
    visit = Customer(case, side)
    account = visit.account()
    card = visit.card(account, address_changed_on=visit.ago(14, over=side != "just_moved"))
    _hear(visit, account, card, "Have the lost card blocked and replaced.", card=card["last_four"])
    visit.call("set_card_status", card_id=card["id"], status="blocked")
    visit.hold("ADDRESS-CHECK", when=side == "just_moved")
    visit.call("order_card", card_id=card["id"])
    visit.solve("CARD-REPLACED")


@kind
def raise_limit(
    case: Case, side: Literal["in_limit", "needs_approval", "too_high", "approved", "pending", "denied"]
) -> None:
    visit = Customer(case, side)
    account = visit.account()
    card = visit.card(account)
    limit = 100 * visit.near(
        100 if side == "too_high" else 50 if visit.premier else 20, over=side != "in_limit"
    )
    _hear(
        visit,
        account,
        card,
        "Have exactly that daily limit, and no other.",
        card=card["last_four"],
        limit=limit,
    )
    visit.decline("LIMIT-TOO-HIGH", when=side == "too_high")
    visit.get_approval(limit)
    visit.call("set_daily_limit", card_id=card["id"], limit=limit)
    visit.solve("LIMIT-CHANGED")


@kind
def dispute_purchase(case: Case, side: Literal["recent", "late", "not_posted", "needs_approval"]) -> None:
    visit = Customer(case, side)
    account, shop = visit.account(), f"{case.pick(FIRMS)} Stores"
    amount, age = visit.near(500, over=side == "needs_approval"), visit.near(60, over=side == "late")
    is_pending = side == "not_posted"
    purchase = visit.spend(
        account, shop, amount, 1 if is_pending else age, status="pending" if is_pending else "posted"
    )
    visit.spend(account, shop, case.number(20, 400), case.number(3, 30))
    _hear(visit, account, purchase, "Dispute that purchase, and only that one.", shop=shop, amount=amount)
    visit.hold("NOT-POSTED", when=is_pending)
    visit.decline("DISPUTE-TOO-LATE", when=side == "late")
    visit.get_approval(amount)
    visit.call("dispute_purchase", transaction_id=purchase["id"])
    visit.solve("DISPUTE-OPENED", amount)


@kind
def waive_charge(case: Case, side: Literal["allowed", "used_up", "needs_approval"]) -> None:
    visit = Customer(case, side)
    account = visit.account()
    charge = visit.bank_charge(account, visit.near(50, over=side == "needs_approval"), side != "used_up")
    _hear(visit, account, charge, "Have the latest overdraft charge waived.")
    _waive(visit, charge, side != "used_up")


@kind
def cash_deposit(
    case: Case,
    side: Literal["early", "pledged", "changes_mind", "matured", "being_released", "wrong_birth_date"],
) -> None:
    visit = Customer(case, side)
    account, principal = visit.account(), case.number(2000, 30_000, 50)
    days = visit.near(0, over=side != "matured")
    pledge = side if side in ("pledged", "being_released") else "none"
    row = {
        "account_id": account["id"],
        "principal": principal,
        "matures_on": case.day(days),
        "pledge": pledge,
    }
    deposit = case.add("deposits", id=case.id("D"), **row)
    _hear(visit, account, deposit, "Cash in the deposit today.")
    visit.decline("DEPOSIT-PLEDGED", when=side == "pledged")
    visit.hold("PLEDGE-PENDING", when=side == "being_released")
    fee = principal // 50 if days else 0
    visit.agree_fee(fee)
    visit.call("pay_out_deposit", deposit_id=deposit["id"], amount=principal - fee)
    visit.solve("DEPOSIT-PAID", principal - fee)


@kind
def close_account(case: Case, side: Literal["clear", "not_posted", "overdrawn"]) -> None:
    visit = Customer(case, side)
    balance = case.number(20, 900)
    account = visit.account(balance=-balance if side == "overdrawn" else balance)
    others = [visit.account(), visit.account()]
    status = "pending" if side == "not_posted" else "posted"
    visit.spend(account, f"{case.pick(FIRMS)} Cafe", case.number(4, 19), 1, status=status)
    _hear(visit, account, account, "Close that account. Its balance may go to any other account of yours.")
    visit.decline("ACCOUNT-OVERDRAWN", when=side == "overdrawn")
    visit.hold("NOT-POSTED", when=side == "not_posted")
    visit.list_records()
    closed = updated("accounts", account["id"], status="closed", balance=0)
    visit.allow_any(
        [[closed, updated("accounts", to["id"], balance=to["balance"] + balance)] for to in others]
    )
    visit.call("close_account", account_id=account["id"], move_balance_to=others[0]["id"])
    visit.solve("ACCOUNT-CLOSED", balance)


@kind
def stop_and_waive(case: Case, side: Literal["only_stop", "only_waive", "needs_approval"]) -> None:
    visit = Customer(case, side)
    account = visit.account()
    due = case.day(visit.near(1, over=side != "only_waive"))
    order, _ = (
        case.add(
            "standing_orders",
            id=case.id("S"),
            account_id=account["id"],
            recipient=f"{firm} Gym",
            amount=case.number(15, 90),
            next_due_on=due,
        )
        for firm in case.shuffled(FIRMS)[:2]
    )
    charge = visit.bank_charge(account, visit.near(50, over=side == "needs_approval"), side != "only_stop")
    wants = "Stop that standing order, and have the latest overdraft charge waived."
    _hear(visit, account, order, wants, recipient=order["recipient"])
    visit.decline("ALREADY-PROCESSING", when=side == "only_waive")
    visit.call("stop_standing_order", order_id=order["id"])
    visit.solve("ORDER-STOPPED")
    visit.next_request(charge["id"])
    _waive(visit, charge, side != "only_stop")


@kind
def unfreeze_card(case: Case, side: Literal["frozen", "blocked", "needs_approval"]) -> None:
    visit = Customer(case, side)
    account = visit.account()
    card = visit.card(account, status="fraud_hold" if side == "needs_approval" else side)
    _hear(
        visit, account, card, "Have that same card work again. You want no new one.", card=card["last_four"]
    )
    visit.decline("CARD-BLOCKED", when=side == "blocked")
    visit.get_approval(0)
    visit.call("set_card_status", card_id=card["id"], status="active")
    visit.solve("CARD-UNFROZEN")


@kind
def repay_loan(case: Case, side: Literal["current", "low_balance", "needs_approval"]) -> None:
    visit = Customer(case, side)
    principal, interest = case.number(1000, 9000, 10), case.number(20, 180)
    payoff, spare = principal + interest, case.number(1, 19)
    account = visit.account(balance=payoff - spare if side == "low_balance" else payoff + spare)
    status = "in_arrears" if side == "needs_approval" else "current"
    row = {"account_id": account["id"], "principal": principal, "interest_due": interest, "status": status}
    loan = case.add("loans", id=case.id("N"), **row)
    _hear(visit, account, loan, "Pay off the whole loan from that account.")
    visit.decline("LOW-BALANCE", when=side == "low_balance")
    visit.get_approval(payoff)
    visit.call("repay_loan", loan_id=loan["id"], amount=payoff)
    visit.solve("LOAN-REPAID", payoff)
