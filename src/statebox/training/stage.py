"""A suite with its user and judge, kept open for as long as training lasts."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Self, TypeVar

from statebox.arguments import StrPath
from statebox.episode.agents import scripted_agent
from statebox.episode.episode import Episode, Limits
from statebox.episode.play import play
from statebox.episode.suite import Suite
from statebox.episode.users import ModelUser, ScriptedUser
from statebox.errors import InputError
from statebox.hosting.background import Background
from statebox.runs.cast import (
    Cast,
    Clients,
    ModelChoice,
    choose_cast,
    connected,
    gather_settings,
    require_judge,
)
from statebox.runs.concurrent import closed_after
from statebox.runs.run import checked_limits
from statebox.training.chat import ChatFormat, chat_messages
from statebox.training.rollout import Room

T = TypeVar("T")


def supporting_cast(user: ModelChoice, judge: ModelChoice, models: StrPath | None, state_only: bool) -> Cast:
    """The user is scripted and there is no judge, unless they are named."""
    settings = gather_settings({"user": user, "judge": judge}, models)
    return choose_cast("idle", settings | {"agent": {}}, state_only)


class Stage:
    def __init__(self, suite: Suite, cast: Cast, limits: Limits | None, state_only: bool) -> None:
        self.suite = suite
        self._cast, self._limits, self._state_only = cast, checked_limits(limits or Limits()), state_only
        self._clients: Clients = {}
        self._resources = AsyncExitStack()

    async def open(self) -> Self:
        async with AsyncExitStack() as resources:
            await resources.enter_async_context(closed_after(self.suite))
            if self._cast.judge is None and not self._state_only:
                require_judge(self.suite)
            self._clients = await resources.enter_async_context(connected(self._cast.models()))
            await self.suite.prepare()
            self._resources = resources.pop_all()
        return self

    async def close(self) -> None:
        await self._resources.aclose()

    def episode(self, task: str) -> Episode:
        user = ModelUser(self._clients["user"]) if "user" in self._clients else ScriptedUser()
        judge = self._clients.get("judge")
        return Episode(
            self.suite, self.suite.tasks[task], user, judge, self._limits, state_only=self._state_only
        )

    async def require_room(self, format: ChatFormat, room: Room, option: str = "--context") -> None:
        """Refuse a task whose reference, or else whose opening, does not fit. It calls no model."""
        for task in self.suite.tasks.values():
            agent = scripted_agent("idle" if task.reference is None else "reference", task)
            trial = await play(Episode(self.suite, task, ScriptedUser(), state_only=True), agent)
            if not (chat := chat_messages(trial.messages)):
                raise InputError(f"The task {task.id} does not start: {trial.error}")
            if (needed := len(format.encode(format.render(chat, task.tools)))) > room.context:
                raise InputError(
                    f"The task {task.id} needs at least {needed:,} tokens, and the context holds "
                    f"{room.context:,}. Raise {option}, use a model with a longer one, or give the task "
                    "fewer `tools` and a shorter policy."
                )


class Backstage(Background[asyncio.AbstractEventLoop]):
    """Keeps a stage open on a loop of its own, for callers that are not asynchronous."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        super().__init__(self._opened())

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        if self._stopping.done():
            work.close()
            raise RuntimeError("The environment is closed.")
        return asyncio.run_coroutine_threadsafe(work, self._entered).result()

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[asyncio.AbstractEventLoop]:
        await self.stage.open()
        try:
            yield asyncio.get_running_loop()
        finally:
            for task in (live := asyncio.all_tasks() - {asyncio.current_task()}):
                task.cancel()
            await asyncio.gather(*live, return_exceptions=True)
            await self.stage.close()
