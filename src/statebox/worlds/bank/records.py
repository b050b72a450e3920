"""The bank's starting rows."""

from statebox.state.change import Row
from statebox.worlds.desk.visit import Visit

FIRMS = ("Wobbly Kettle", "Moth and Lantern", "Pickled Comet", "Soggy Atlas", "Jolly Barnacle")


class Customer(Visit):
    def add_bystander_record(self) -> None:
        self.account(status="closed", balance=0)

    def account(self, **facts: object) -> Row:
        case = self.case
        row = {"type": case.pick(("checking", "savings")), "balance": case.number(900, 4000)}
        return case.add("accounts", id=case.id("A"), person_id=self.owner, **row | facts)

    def card(self, account: Row, **facts: object) -> Row:
        """Beyond easy tasks, the account also gets a card that looks like it."""
        case = self.case
        start, end = case.number(10, 49), case.number(50, 99)
        usual = {"account_id": account["id"], "status": "active", "daily_limit": case.number(500, 1000, 100)}
        usual["address_changed_on"] = facts.get("address_changed_on", case.day(-case.number(90, 900)))
        if case.difficulty != "easy":
            case.add("cards", id=case.id("K"), last_four=f"{end}{start}", **usual)
        return case.add("cards", id=case.id("K"), last_four=f"{start}{end}", **usual | facts)

    def spend(self, account: Row, description: str, amount: int, age: int, **facts: object) -> Row:
        row = {
            "type": "purchase",
            "description": description,
            "amount": amount,
            "made_on": self.case.day(-age),
            "status": "posted",
        }
        return self.case.add("transactions", id=self.case.id("X"), account_id=account["id"], **row | facts)

    def bank_charge(self, account: Row, amount: int, has_waiver_left: bool) -> Row:
        """A new charge, after earlier ones that were waived."""
        case = self.case
        ages = [340 if not has_waiver_left else 390] + [case.number(40, 300)] * self.premier
        for age in ages:
            self.spend(
                account, "Overdraft charge", case.number(10, 40), age, type="bank_charge", status="waived"
            )
        return self.spend(account, "Overdraft charge", amount, case.number(1, 12), type="bank_charge")
