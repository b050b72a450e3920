"""The insurer's starting rows."""

from statebox.state.change import Row
from statebox.worlds.desk.visit import Visit

_MODELS = ("Puddle Hopper", "Trundle Estate", "Whisk Coupe", "Bumble Van", "Dawdle Hatchback")


class Policyholder(Visit):
    def add_bystander_record(self) -> None:
        policy = self.policy()
        self.vehicle(policy)
        self.claim(policy, "rejected")

    def policy(self, **facts: object) -> Row:
        case = self.case
        row = {
            "status": "active",
            "cover": "full",
            "deductible": case.pick((500, 750, 1000)),
            "monthly_premium": case.number(60, 190),
            "months_prepaid": case.number(1, 9),
        }
        return case.add("policies", id=case.id("A"), person_id=self.owner, **row | facts)

    def vehicle(self, policy: Row) -> Row:
        case = self.case
        row = {
            "policy_id": policy["id"],
            "model": case.pick(_MODELS),
            "plate": case.id("ZQ").replace("-", ""),
        }
        return case.add("vehicles", id=case.id("V"), **row)

    def claim(self, policy: Row, status: str, **facts: object) -> Row:
        case = self.case
        estimate = case.number(1200, 4800, 10)
        row = {
            "kind": "collision",
            "happened_on": case.day(-case.number(15, 28)),
            "status": status,
            "estimate": None if status == "filed" else estimate,
        }
        return case.add("claims", id=case.id("C"), policy_id=policy["id"], **row | facts)

    def licence(self, age: int, points: int, status: str = "valid") -> Row:
        row = {"holder": self.case.someone().name, "age": age, "penalty_points": points, "status": status}
        return self.case.add("licences", id=self.case.id("L"), **row)

    def insured(self, **facts: object) -> Row:
        """A policy with one vehicle."""
        policy = self.policy(**facts)
        self.vehicle(policy)
        return policy
