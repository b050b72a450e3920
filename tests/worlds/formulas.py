"""Each number that a reference passes to a tool, worked out again from what the agent has seen.

A formula takes what was seen, the row that the call is about, and a number that the customer gave. It is
listed with the words of the policy that state it.
"""

import re
from datetime import date, timedelta


class Seen:
    def __init__(self, today):
        self.today = today
        self.said = ""
        self.rows = {}
        self.person = {}

    def take(self, result):
        if isinstance(result, dict) and "id" in result:
            # A write's result may hold the very value under test, so the first sight of a cell stands.
            self.rows[result["id"]] = result | self.rows.get(result["id"], {})
        if isinstance(result, dict | list):
            for part in result.values() if isinstance(result, dict) else result:
                self.take(part)

    def numbers(self):
        return [int(n) for n in re.findall(r"(?<![A-Za-z\d-])\d+(?![\d@-])", self.said)]

    def days_to(self, day):
        return (date.fromisoformat(day) - self.today).days

    def by_tier(self, standard, premier):
        return premier if self.person["tier"] == "premier" else standard


def order_total(seen, order, n):
    return sum(item["unit_price"] * item["quantity"] for item in order["order_items"]) + order["shipping"]


def named_item(seen, order):
    (item,) = (item for item in order["order_items"] if item["product"]["name"] in seen.said)
    return item


def return_refund(seen, order, n):
    item = named_item(seen, order)
    return (
        item["unit_price"]
        * item["quantity"]
        * (9 if item["product"]["category"] == "electronics" else 10)
        / 10
    )


def price_credit(seen, order, n):
    item = named_item(seen, order)
    return (item["unit_price"] - item["product"]["current_price"]) * item["quantity"]


def paid(booking):
    return sum(payment["amount"] for payment in booking["payments"])


def room_saving(seen, stay, n):
    rooms = [r for r in seen.rows.values() if r.get("hotel") and r["type"] in seen.said]
    return (stay["room"]["nightly_rate"] - rooms[0]["nightly_rate"]) * stay["nights"]


def stay_refund(seen, stay, n):
    return paid(stay) - (stay["room"]["nightly_rate"] if seen.days_to(stay["check_in"]) <= 2 else 0)


def extras_price(seen, booking, n):
    return 40 * n if "bags" in booking else booking["room"]["nightly_rate"] * n * seen.by_tier(10, 9) / 10


def flight_change(seen, trip, n):
    old = trip["flight"]
    (new,) = (
        f for f in seen.rows.values() if f.get("origin") == old["origin"] and f["departs_on"] in seen.said
    )
    return new["price"] - old["price"] + (50 if trip["fare"] == "standard" else 0)


def working_days(seen, person, n):
    first, last = (date.fromisoformat(day) for day in re.findall(r"2026-\d\d-\d\d", seen.said))
    return sum((first + timedelta(days)).weekday() < 5 for days in range((last - first).days + 1))


def as_said(seen, row, n):
    return n


NOTHING = ("needs approval (amount 0)", lambda seen, row, n: 0)
TOTAL = ("An order's total is its items' values plus shipping", order_total)
MORE_NIGHTS = ("Set the nights", lambda seen, stay, n: stay["nights"] + n)
EXTRAS = ("charge the nightly rate for each one added (premier tier: 10% off)", extras_price)
COST = ("needs approval (amount: the yearly cost)", lambda seen, software, n: software["yearly_cost"])
CHARGE = ("needs approval (amount: the charge)", lambda seen, charge, n: charge["amount"])
DRIVER = {"bill.amount": ("A driver under 25 has a fee of $120", lambda seen, row, n: 120), "amount": NOTHING}

FORMULAS = {
    "export_data": {"amount": NOTHING},
    "cancel_order": {"amount": TOTAL},
    "cancel_and_redirect": {"amount": TOTAL},
    "late_parcel": {"amount": TOTAL},
    "return_item": {"amount": ("a restocking fee of 10% of the item's value", return_refund)},
    "price_drop": {"amount": ("the unit price less the current price, times the quantity", price_credit)},
    "double_charge": {
        "amount": ("Refund one payment's amount", lambda seen, o, n: o["payments"][1]["amount"])
    },
    "end_subscription": {
        "exit_fee": ("$6 for each box left", lambda seen, s, n: 6 * s["boxes_left_in_term"])
    },
    "downgrade_room": {"amount": ("the difference in nightly rate times the nights", room_saving)},
    "cancel_stay": {"amount": ("at most 2 days away, there is a fee of one night's rate", stay_refund)},
    "extend_stay": {"nights": MORE_NIGHTS, "amount": EXTRAS},
    "bags_and_nights": {
        "bags": ("Set the bags and charge $40 for each one added", lambda seen, trip, n: trip["bags"] + n),
        "nights": MORE_NIGHTS,
        "amount": EXTRAS,
    },
    "change_flight": {"amount": ("A standard fare has a change fee of $50", flight_change)},
    "correct_name": {"amount": NOTHING},
    "delayed_flight": {
        "amount": (
            "$100, or $250 if the delay was over 360 minutes",
            lambda seen, trip, n: 250 if trip["flight"]["delay_minutes"] > 360 else 100,
        )
    },
    "cancelled_flight": {"amount": ("refund all that was paid", lambda seen, trip, n: paid(trip))},
    "missing_reward": {
        "amount": (
            "10% of what was paid (premier tier: 20%)",
            lambda seen, s, n: paid(s) / seen.by_tier(10, 5),
        )
    },
    "report_hail": {"amount": NOTHING},
    "pay_claim": {
        "amount": (
            "the estimate less the policy's deductible",
            lambda seen, claim, n: claim["estimate"] - seen.rows[claim["policy_id"]]["deductible"],
        )
    },
    "add_driver": DRIVER,
    "vehicle_and_driver": DRIVER,
    "lower_deductible": {
        "deductible": ("Set both", as_said),
        "monthly_premium": (
            "rises by $8 for each $250 that the deductible falls",
            lambda seen, policy, n: policy["monthly_premium"] + 8 * (policy["deductible"] - n) / 250,
        ),
    },
    "cancel_policy": {
        "amount": (
            "a fee of $40 (premier tier: none)",
            lambda seen, p, n: p["months_prepaid"] * p["monthly_premium"] - seen.by_tier(40, 0),
        )
    },
    "reinstate_policy": {
        "amount": (
            "months owed times the monthly premium",
            lambda seen, p, n: p["months_owed"] * p["monthly_premium"],
        )
    },
    "hire_car": {
        "amount": (
            "$30 for each of those days, up to 10",
            lambda seen, c, n: 30 * min(c["days_in_garage"], 10),
        )
    },
    "send_tow": {
        "miles": ("Send the truck", as_said),
        "amount": ("$4 for each mile", lambda seen, p, n: 4 * n),
    },
    "pay_payee": {"amount": ("(amount: the payment)", as_said)},
    "raise_limit": dict.fromkeys(("limit", "amount"), ("(amount: the new limit)", as_said)),
    "dispute_purchase": {"amount": ("(amount: the purchase)", as_said)},
    "waive_charge": {"amount": CHARGE},
    "stop_and_waive": {"amount": CHARGE},
    "cash_deposit": {
        "amount": (
            "Before the day it matures there is a fee of 2% of the principal",
            lambda seen, d, n: d["principal"] * (98 if seen.days_to(d["matures_on"]) > 0 else 100) / 100,
        )
    },
    "unfreeze_card": {"amount": NOTHING},
    "repay_loan": {
        "amount": (
            "the principal plus the interest due",
            lambda seen, x, n: x["principal"] + x["interest_due"],
        )
    },
    "unlock_login": {"amount": NOTHING},
    "project_access": {"amount": NOTHING},
    "get_software": {"amount": COST},
    "join_project": {"amount": COST},
    "pay_expense": {
        "amount": (
            "up to $60 a day for meals or $250 a day for a hotel",
            lambda seen, e, n: min(e["claimed"], e["days"] * {"meals": 60, "hotel": 250}[e["type"]]),
        )
    },
    "book_leave": {
        "working_days": ("Count the working days, Monday to Friday", working_days),
        "amount": NOTHING,
    },
    "cancel_course": {
        "fee": (
            "at most 7 days from now, there is a fee of half its price",
            lambda seen, place, n: place["price"] / 2 if seen.days_to(place["starts_on"]) <= 7 else 0,
        )
    },
    "correct_hours": {
        "hours": ("Set the hours", lambda seen, sheet, n: sheet["hours"] + n),
        "amount": ("the hours added times the hourly rate", lambda seen, sheet, n: n * sheet["hourly_rate"]),
    },
}
