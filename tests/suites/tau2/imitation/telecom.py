"""A domain whose table is a list, and whose user has a database and tools of their own."""

from datetime import date
from enum import Enum

from pydantic import BaseModel
from tau2.framework import Environment, Task, Toolkit, data_of


class Status(Enum):
    OPEN = "open"
    BARRED = "barred"


class Account(BaseModel):
    account_id: str
    status: Status = Status.OPEN
    barred_on: date | None = None


class Records(BaseModel):
    accounts: list[Account]


class Router(BaseModel):
    on: bool = True
    has_line: bool = True
    light: bool = True


class Home(BaseModel):
    router: Router


class Desk(Toolkit):
    writes = ("bar", "unbar", "escalate")

    def _account(self, account_id):
        return next(account for account in self.db.accounts if account.account_id == account_id)

    def bar(self, account_id):
        account = self._account(account_id)
        account.status, account.barred_on = Status.BARRED, date(2025, 1, 2)
        return "Barred"

    def unbar(self, account_id):
        account = self._account(account_id)
        account.status, account.barred_on = Status.OPEN, None
        return "Open"

    def escalate(self):
        return "Escalated"


class Hands(Toolkit):
    reads = ("count_presses",)
    writes = ("press_power", "press_light")
    presses = []  # noqa: RUF012 (shared on purpose: trials must not see each other through it)

    def press_power(self):
        self.presses.append("power")
        self.db.router.on = not self.db.router.on
        return "Click"

    def press_light(self):
        self.db.router.light = not self.db.router.light
        return "Click"

    def count_presses(self):
        return str(len(self.presses))

    def is_online(self):
        return self.db.router.on and self.db.router.has_line


class Network(Environment):
    def sync_tools(self):
        self.user_tools.db.router.has_line = self.tools.db.accounts[0].status is Status.OPEN


def get_environment(policy_type="manual"):
    records = Records(accounts=[Account(account_id="A1"), Account(account_id="A2")])
    return Network(f"Follow the {policy_type}.", Desk(records), Hands(Home(router=Router())))


def get_tasks(split):
    return [Task(**task) for task in data_of("telecom", "tasks.json")]
