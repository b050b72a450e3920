"""The firm's starting rows."""

from statebox.state.change import Row
from statebox.worlds.case import Case
from statebox.worlds.desk.visit import TOWNS, Visit

_PROJECTS = ("Blue Teapot", "Paper Otter", "Quiet Comet", "Tin Orchard", "Velvet Anvil")
_SOFTWARE = ("ChartWhisk", "SlideBadger", "SumSprite", "PlanNewt", "MapMuffin")


class Colleague(Visit):
    def __init__(self, case: Case, side: str) -> None:
        super().__init__(case, side)
        self.office, self.other_office = case.shuffled(TOWNS)[:2]
        self.staff = case.add(
            "staff",
            person_id=self.person_id,
            office=self.office,
            leave_days_left=case.number(5, 25),
            security_training_on=case.day(-case.number(20, 300)),
        )

    def add_bystander_record(self) -> None:
        expense = self.expense("meals", 1, self.case.number(20, 60), self.case.number(70, 200))
        expense.update(status="paid", paid=expense["claimed"])

    def own(self, table: str, prefix: str, /, **row: object) -> Row:
        return self.case.add(table, id=self.case.id(prefix), person_id=self.person_id, **row)

    def expense(self, type: str, days: int, claimed: int, age: int) -> Row:
        row = {"type": type, "days": days, "claimed": claimed, "spent_on": self.case.day(-age)}
        return self.own("expenses", "E", **row, receipt=f"scan{self.case.number(100, 999)}.pdf")

    def project(self, is_assigned: bool, secrecy: str = "normal") -> tuple[Row, str]:
        """A project that has a look-alike, and the person's role in it."""
        case = self.case
        name, role = case.pick(_PROJECTS), case.pick(("member", "reviewer"))
        project = case.add("projects", id=case.id("J"), name=f"{name} Rollout", secrecy=secrecy)
        other = case.add("projects", id=case.id("J"), name=f"{name} Audit", secrecy="normal")
        days = case.number(1, 40)
        for row, ends in ((project, days if is_assigned else -days), (other, 60)):
            case.add(
                "assignments",
                person_id=self.person_id,
                project_id=row["id"],
                role=role,
                ends_on=case.day(ends),
            )
        return project, role

    def software(self, is_costly: bool, **facts: object) -> Row:
        case = self.case
        name, cost = case.pick(_SOFTWARE), 10 * self.near(90 if self.premier else 30, over=is_costly)
        usual = {"yearly_cost": cost, "seats_free": case.number(1, 9), "review": "cleared"}
        case.add("software", id=case.id("W"), name=f"{name} Viewer", **usual | {"yearly_cost": 40})
        return case.add("software", id=case.id("W"), name=f"{name} Studio", **usual | facts)
