"""The episodes that a server holds."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count

from msgspec import Struct

from statebox.episode.episode import Episode, Limits
from statebox.episode.suite import Suite
from statebox.episode.trial import Trial
from statebox.episode.users import ModelUser, ScriptedUser
from statebox.errors import did_you_mean
from statebox.hosting.endpoints import ToolEndpoints
from statebox.processes import Collector
from statebox.runs.cast import Clients
from statebox.serving.protocol import Refusal, Reset
from statebox.serving.session import Session
from statebox.tasks.task import Task


class Terms(Struct, frozen=True, kw_only=True):
    limits: Limits
    state_only: bool
    official: bool
    most_episodes: int
    idle_seconds: float
    on_trial: Callable[[Trial], object]


class Desk:
    def __init__(self, suite: Suite, clients: Clients, terms: Terms) -> None:
        self.suite = suite
        self.terms = terms
        self.endpoints = ToolEndpoints()
        self.live: set[Session] = set()
        self._clients = clients
        self._tasks = list(suite.tasks.values())
        self._turns = count()
        self._repeats: Counter[str] = Counter()
        self._kept: dict[str, Session] = {}
        self._collector = Collector()

    def open(self, reset: Reset, base_url: str, keep: bool = False) -> Session:
        """With `keep`, the episode can be found by its id, and for a while after it has ended too."""
        terms, clients = self.terms, self._clients
        if len(self.live) >= terms.most_episodes:
            raise Refusal(
                "CAPACITY_REACHED",
                f"The server is full, with {len(self.live)} episodes. Try again, or raise --max-episodes.",
            )
        task = self.task_for(reset)
        self._repeats[task.id] += 1
        user = ModelUser(clients["user"]) if "user" in clients else ScriptedUser()
        episode = Episode(
            self.suite,
            task,
            user,
            clients.get("judge"),
            terms.limits,
            self._repeats[task.id],
            terms.state_only,
        )
        # Where the id is all that finds an episode, it must be one that nobody can guess.
        id = secrets.token_urlsafe(18) if keep or not reset.episode_id else reset.episode_id
        session = Session(episode, id, terms.idle_seconds, terms.official)
        offer = ExitStack()
        path = offer.enter_context(self.endpoints.offering(task.tools, session.call_over_mcp))
        session.metadata |= {"mcp_url": base_url + path, "repeat": self._repeats[task.id]}
        self.live.add(session)
        self._collector.allow_for(len(self.live))
        if keep:
            self._kept[session.id] = session
        session.start(partial(self._retire, offer))
        return session

    def task_for(self, reset: Reset) -> Task:
        if reset.test_uid is None:
            return self._tasks[(next(self._turns) if reset.seed is None else reset.seed) % len(self._tasks)]
        if reset.test_uid not in self.suite.tasks:
            wanted = reset.test_uid[:200]
            raise Refusal(
                "VALIDATION_ERROR", f"There is no task {wanted!r}. {did_you_mean(wanted, self.suite.tasks)}"
            )
        return self.suite.tasks[reset.test_uid]

    def find(self, id: str) -> Session:
        if id not in self._kept:
            raise Refusal("SESSION_ERROR", "There is no such episode. It may have expired.")
        return self._kept[id]

    def forget(self, id: str) -> None:
        self._kept.pop(id, None)

    async def close(self) -> None:
        self._collector.restore()
        await asyncio.gather(*(session.close() for session in self.live))

    def _retire(self, offer: ExitStack, session: Session) -> None:
        offer.close()
        self.live.remove(session)
        if self._kept.get(session.id) is session:
            asyncio.get_running_loop().call_later(self.terms.idle_seconds, self.forget, session.id)
            if len(self._kept) > 2 * self.terms.most_episodes:
                self.forget(next(id for id, kept in self._kept.items() if kept not in self.live))
        if session.trial:
            self.terms.on_trial(session.trial)
