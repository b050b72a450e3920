"""A small model of the library behind the benchmark's servers: the same outward shape, and little else."""

import time
from datetime import UTC, datetime
from typing import Annotated

import typesense
from pydantic import BaseModel, ConfigDict, Field

index = None


class UnstableField:
    pass


class ExecutionError(Exception):
    pass


class Ticket(BaseModel):
    model_config = ConfigDict(validate_assignment=True)
    id: str
    requester_id: str = Field(description="The user who asked for the ticket")
    status: str = "open"
    tags: list[str] = []
    subject: Annotated[str, UnstableField()] = ""
    expires: Annotated[str | None, UnstableField()] = None

    def get_id(self):
        return self.id


class User(BaseModel):
    id: str

    def get_id(self):
        return self.id


class Note(BaseModel):
    id: str
    ticket_id: str

    def get_id(self):
        return self.id


class Database:
    def __init__(self):
        self._model_cls_to_stem = {Ticket: "desk_tickets", Note: "desk_notes", User: "desk_users"}
        self._store = {Ticket: [Ticket(id="1", requester_id="1")], Note: [], User: []}

    def put(self, row):
        self._store[type(row)] = [*(old for old in self._store[type(row)] if old.id != row.id), row]
        return {"id": row.id}

    def state(self, skip=()):
        return {
            stem: sorted(
                (row.model_dump(exclude=set(skip)) for row in self._store[model]), key=lambda r: r["id"]
            )
            for model, stem in self._model_cls_to_stem.items()
        }


def build_index(sources):
    global index
    index = typesense.Client({})
    for source in sources:
        for text in source["snippets"]:
            index.collections["policy"].documents.create({"source": source["name"], "text": text})


class SandboxToolsSystem:
    def __init__(self):
        self.db = Database()

    async def call_tool(self, name, arguments):
        try:
            return getattr(self, name)(**arguments)
        except Exception as error:
            raise RuntimeError(f"Failed: {error}")  # noqa: B904

    def open_ticket(self, **fields):
        return self.db.put(Ticket(id=str(len(self.db._store[Ticket]) + 1), **fields))

    def edit_ticket(self, id, changes):
        for ticket in self.db._store[Ticket]:
            if ticket.id == id:
                for column, value in changes.items():
                    setattr(ticket, column, value)
                return {"id": id}
        raise ExecutionError(f"no ticket {id}")

    def drop_ticket(self, id):
        self.db._store[Ticket] = [ticket for ticket in self.db._store[Ticket] if ticket.id != id]
        return {"id": id}

    def add_note(self, ticket_id):
        return self.db.put(Note(id=f"N-{len(self.db._store[Note]) + 1}", ticket_id=ticket_id))

    def list_tickets(self, status="open"):
        return {"ids": sorted(ticket.id for ticket in self.db._store[Ticket] if ticket.status == status)}

    def search_policy(self, query):
        found = index.multi_search.perform(
            {"searches": [{"q": query}]}, {"collection": "policy", "per_page": 10}
        )
        return {"sources": [g["hits"][0]["document"]["source"] for g in found["results"][0]["grouped_hits"]]}

    def today(self):
        return {"today": datetime.now(UTC).isoformat()}

    def hang(self):
        time.sleep(120)
