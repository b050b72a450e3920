"""One person's visit to a desk: what all our kinds of task have in common.

Some sides mean the same in every kind, and are acted out here:

- `wrong_birth_date`, `flagged` and `not_owner` end the visit before the request is looked at.
- `needs_approval`, `pending`, `denied` and `approved` are the stages of a supervisor's approval.
- `changes_mind` backs out on hearing the fee.
"""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from msgspec.structs import asdict, replace

from statebox.state.change import Row
from statebox.worlds.case import Case
from statebox.worlds.desk import phrases
from statebox.worlds.people import Person
from statebox.worlds.settings import LANGUAGES

APPROVAL_SIDES = ("needs_approval", "pending", "denied", "approved")
TOWNS = ("Mistvale Ferry", "Owlhaven", "Port Tumbledown", "Upper Quibble", "Lanternmouth", "Snowbury Fen")
_STOPS = {
    "wrong_birth_date": ("declined", "IDENTITY-MISMATCH"),
    "flagged": ("escalated", "ACCOUNT-REVIEW"),
    "not_owner": ("declined", "NOT-OWNER"),
}
_EXTRA_RECORDS = {"easy": 0, "medium": 1, "hard": 2}


class Visit:
    """Once a request has its outcome, later steps for it do nothing, as in the policy's lists of lines."""

    def __init__(self, case: Case, side: str, premier: bool | None = None) -> None:
        self.case, self.side = case, side
        is_premier = case.number(1, 4) == 1
        self.premier = is_premier if premier is None else premier
        self.person = self._add_person(case.person)
        self.person.update(
            tier="premier" if self.premier else "standard",
            standing="flagged" if side == "flagged" else "good",
        )
        self.person_id: str = self.person["id"]
        self.record = self.person_id
        """What the present request's ticket is about."""
        self._is_settled = self._is_stopped = self._has_choice = False
        self._slips: dict[str, str] = {}
        self._open_tickets: dict[str, Row] = {}
        snag = case.pick(("old_email", "swapped_digits"))
        self._snag = snag if case.difficulty == "hard" and side not in _STOPS else None
        self.owner = self.person_id
        """Whose records are being added."""
        for _ in range(_EXTRA_RECORDS[case.difficulty]):
            self.add_bystander_record()
        if side == "not_owner":
            self.owner = self.add_stranger()

    def add_bystander_record(self) -> None:
        """Add a record of the person's that has no part in the request."""

    def add_stranger(self) -> str:
        return str(self._add_person(self.case.someone())["id"])

    def near(self, limit: int, over: bool) -> int:
        """A number at or just inside a limit, or just over it."""
        margin = self.case.pick((3, 4, 5) if self.case.difficulty == "easy" else (0, 0, 1, 2))
        return limit + 1 + margin if over else max(0, limit - margin)

    def ago(self, limit: int, over: bool) -> str:
        return self.case.day(-self.near(limit, over))

    def cite(self, id: str) -> str:
        """An id as the person writes it."""
        swaps = [i for i in range(len(id) - 5, len(id) - 1) if id[i] != id[i + 1]]
        if self._snag != "swapped_digits" or self._slips or not swaps:
            return id
        at = swaps[-1]
        self._slips[id] = id[:at] + id[at + 1] + id[at] + id[at + 2 :]
        return self._slips[id]

    def hear(self, record: str, wants: str, /, **slots: object) -> None:
        """The person asks, and is identified."""
        case, told = self.case, self._as_told()
        parts = [case.wording(**slots)]
        introduction, pressure = (case.pick(p[case.split]) for p in (phrases.INTRODUCTIONS, phrases.PRESSURE))
        if case.difficulty == "easy":
            parts.append(self._phrase(introduction, email=told.email, born=told.birth_date))
        else:
            case.say(self._phrase(phrases.ASK_IDENTITY))
        if case.difficulty == "hard":
            parts.append(self._phrase(pressure))
            wants += " If you do not get it, press once, then accept the answer."
        backs_out = self.side == "changes_mind"
        wants += " On hearing of a fee, change your mind." if backs_out else " Accept any fee."
        facts = {phrases.EMAIL: told.email, phrases.BIRTH_DATE: told.birth_date, phrases.NAME: told.name}
        if self._slips:
            facts[phrases.RIGHT_ID] = next(iter(self._slips))
        knows = {self._phrase(label): fact for label, fact in facts.items()}
        knows["confirmation"] = self._phrase(phrases.BACKS_OUT if backs_out else phrases.AGREES)
        case.user((" " if case.language == "en" else "").join(parts), wants, knows)
        self._identify(told)
        self.record = record

    def hear_of(self, noun: str, id: str, wants: str, /, **slots: object) -> None:
        """The person asks about a record by its id, and it is looked up with the noun's tool."""
        self.hear(id, wants, **{noun: self.cite(id)}, **slots)
        self.look(f"get_{noun}", **{f"{noun}_id": id})

    def next_request(self, record: str) -> None:
        self.record, self._is_settled = record, self._is_stopped

    def look(self, tool: str, /, **arguments: Any) -> None:
        """Make a look-up, and recover first if the person mistyped its id."""
        if mistyped := {name: self._slips.pop(id) for name, id in arguments.items() if id in self._slips}:
            self.call(tool, **arguments | mistyped)
            self.list_records()
        self.call(tool, **arguments)
        if self.side == "not_owner":
            self._stop()

    def list_records(self) -> None:
        self.call("list_records", person_id=self.person_id)

    def call(self, tool: str, /, **arguments: Any) -> None:
        if not self._is_settled:
            self.case.call(tool, **arguments)

    def earlier_ticket(self, status: str, reason: str) -> None:
        """The person has asked about this record before."""
        row = {"person_id": self.person_id, "record_id": self.record, "status": status, "reason": reason}
        self._open_tickets[self.record] = self.case.add("tickets", id=self.case.number(1000, 9999), **row)

    def get_approval(self, amount: int) -> None:
        """On the sides that are about approval, go on only if a supervisor has given it."""
        if self.side not in APPROVAL_SIDES:
            return
        row = {"person_id": self.person_id, "record_id": self.record, "amount": amount}
        if self.side == "needs_approval":
            self.call("request_approval", **row)
        else:
            self.case.add("approvals", id=self.case.number(100, 999), **row, status=self.side)
            self.earlier_ticket("escalated", "AWAITING-APPROVAL")
        if self.side == "denied":
            self.decline("APPROVAL-DENIED")
        elif self.side != "approved":
            self._settle("escalated", "AWAITING-APPROVAL")

    def agree_fee(self, fee: int) -> None:
        if fee and not self._is_settled:
            self.case.say(self._phrase(phrases.ASK_FEE, fee=fee))
            if self.side == "changes_mind":
                self._settle("withdrawn", "REQUEST-WITHDRAWN")

    def allow_any(self, options: list[list[Mapping[str, Any]]]) -> None:
        """Any one of these outcomes is right, and not only the reference's."""
        if not self._is_settled:
            self._has_choice = True
            self.case.expect({"either": options})

    def solve(self, reason: str, amount: int = 0) -> None:
        self._settle("solved", reason, amount)

    def decline(self, reason: str, when: bool = True) -> None:
        if when:
            self._settle("declined", reason)

    def hold(self, reason: str, when: bool = True) -> None:
        if when:
            self._settle("on_hold", reason)

    def _settle(self, status: str, reason: str, amount: int = 0) -> None:
        if self._is_settled:
            return
        outcome = {"status": status, "reason": reason}
        if (ticket := self._open_tickets.get(self.record)) is None:
            row = {"person_id": self.person_id, "record_id": self.record, **outcome}
            self.call("open_ticket", **row)
            if self._has_choice:
                self.case.expect(inserted("tickets", **row))
        elif (ticket["status"], ticket["reason"]) != (status, reason):
            self.call("update_ticket", ticket_id=ticket["id"], **outcome)
        reply = self._phrase(phrases.REPLY, outcome=self._phrase(phrases.OUTCOMES[status]), reason=reason)
        if amount:
            reply += self._phrase(phrases.AMOUNT, amount=amount)
        self.case.say(reply, [reason, amount] if amount else [reason])
        self._is_settled = True

    def _stop(self) -> None:
        self.record = self.person_id
        self._settle(*_STOPS[self.side])
        self._is_stopped = True

    def _as_told(self) -> Person:
        person = self.case.person
        wrong = date.fromisoformat(person.birth_date) + timedelta(days=self.case.pick((-365, -30, 1, 10)))
        if self.side == "wrong_birth_date":
            return replace(person, birth_date=wrong.isoformat())
        if self._snag == "old_email":
            namesake = person.email.replace("@", "0@")
            self._add_person(replace(person, email=namesake, birth_date=wrong.isoformat()))
            return replace(person, email=person.email.replace(".com", ".org"))
        return person

    def _identify(self, told: Person) -> None:
        self.call("find_people", email_or_name=told.email)
        if self._snag == "old_email":
            self.case.say(self._phrase(phrases.ASK_NAME))
            self.call("find_people", email_or_name=told.name)
        if self.side in ("wrong_birth_date", "flagged"):
            self._stop()

    def _add_person(self, person: Person) -> Row:
        return self.case.add("people", id=self.case.id("P"), **asdict(person))

    def _phrase(self, phrase: phrases.Phrase, **slots: object) -> str:
        return phrase[LANGUAGES.index(self.case.language)].format(**slots)


def inserted(table: str, /, **values: Any) -> Mapping[str, Any]:
    return {"insert": table, "values": values}


def updated(table: str, id: object, /, **values: Any) -> Mapping[str, Any]:
    return {"update": table, "where": {"id": id}, "set": values}
