"""A domain whose tables are dicts of nested records, which its tools change in place."""

from uuid import uuid4

from pydantic import BaseModel
from tau2.framework import Environment, Task, Toolkit, data_of


class Address(BaseModel):
    street: str
    town: str


class Member(BaseModel):
    member_id: str
    address: Address
    credit: float = 0.0
    parcels: list[str] = []


class Parcel(BaseModel):
    parcel_id: str
    member_id: str
    contents: list[dict]


class Label(BaseModel):
    label_id: str
    parcel_id: str


class Records(BaseModel):
    members: dict[str, Member]
    parcels: dict[str, Parcel] = {}
    labels: dict[str, Label] = {}


class Desk(Toolkit):
    reads = ("get_member", "find_members")
    writes = ("move", "set_credit", "send")

    def get_member(self, member_id):
        if member_id not in self.db.members:
            raise ValueError("No such member")
        return self.db.members[member_id]

    def find_members(self, town):
        return [id for id, member in self.db.members.items() if member.address.town.lower() == town.lower()]

    def move(self, member_id, street, town):
        self.get_member(member_id).address = Address(street=street, town=town)
        return "Moved"

    def set_credit(self, member_id, credit):
        self.get_member(member_id).credit = credit
        if credit > 1000:
            raise ValueError("Too much")
        return "Set"

    def send(self, member_id, title):
        member, id = self.get_member(member_id), uuid4().hex
        self.db.parcels[id] = Parcel(parcel_id=id, member_id=member_id, contents=[{"title": title}])
        self.db.labels[f"L{id}"] = Label(label_id=f"L{id}", parcel_id=id)
        member.parcels.append(id)
        return "Sent"


# The airline domain is this file too, with no data.
DOMAIN = __name__.split(".")[2]


def get_environment():
    return Environment("Be kind.", Desk(Records(**data_of(DOMAIN, "db.json"))))


def get_tasks(split):
    return [Task(**task) for task in data_of(DOMAIN, "tasks.json")]


def get_tasks_split():
    return data_of(DOMAIN, "split_tasks.json")
