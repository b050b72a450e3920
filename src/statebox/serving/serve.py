"""Serve a suite's episodes over OpenEnv, and each one's tools over MCP."""

import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from statebox.arguments import StrPath, listed, require_count, require_positive
from statebox.episode.episode import Limits
from statebox.episode.suite import Suite
from statebox.episode.trial import Role, Trial
from statebox.errors import InputError
from statebox.extras import require_extra
from statebox.hosting.address import Address, token_from_environment
from statebox.hosting.background import Background
from statebox.models.settings import Model
from statebox.models.sockets import allow_many_sockets
from statebox.runs.cast import ModelChoice, choose_model, connected, gather_settings, require_judge
from statebox.runs.concurrent import closed_after
from statebox.runs.run import checked_limits
from statebox.suites.load import load_suite
from statebox.terminal import printable

if TYPE_CHECKING:
    from statebox.serving.desk import Terms

_MOST_EPISODES = 100_000


class Server(Background[str]):
    """A running server. Close it, or use it in a `with`."""

    def __init__(self, suite: Suite, models: dict[Role, Model], terms: "Terms", address: Address) -> None:
        super().__init__(_serving(suite, models, terms, address))
        self.url = self._entered
        self.tasks = list(suite.tasks)


@asynccontextmanager
async def _serving(
    suite: Suite, models: dict[Role, Model], terms: "Terms", address: Address
) -> AsyncIterator[str]:
    from statebox.hosting.listener import listening
    from statebox.serving.app import TOKENLESS, application
    from statebox.serving.desk import Desk

    async with closed_after(suite), connected(models) as clients:
        if not suite.tasks:
            raise InputError(f"{suite.path} has no tasks.")
        if "judge" not in models and not terms.state_only:
            require_judge(suite)
        if terms.official and suite.provenance.kind == "statebox":
            raise InputError(f"--official is for outside benchmarks, and {suite.name} is none.")
        await suite.prepare()
        desk = Desk(suite, clients, terms)
        async with desk.endpoints.running(), listening(application(desk), address, TOKENLESS) as url:
            yield url
            await desk.close()


def serve(
    suite: StrPath,
    *,
    port: int = 0,
    host: str = "127.0.0.1",
    token: str | None = None,
    allowed_hosts: Sequence[str] = (),
    user_model: ModelChoice = None,
    judge_model: ModelChoice = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    models: StrPath | None = None,
    tasks: Sequence[str] = (),
    limits: Limits | None = None,
    state_only: bool = False,
    official: bool = False,
    max_episodes: int = 2048,
    idle_seconds: float = 900.0,
    on_trial: Callable[[Trial], object] | None = None,
) -> Server:
    """Start a server, and return once it listens at `.url`. Port 0 takes any free one.

    `token` defaults to STATEBOX_TOKEN. `on_trial` hears of each trial that ends, findings included, on the
    server's thread; by default errors go to standard error. The rest are the options of `statebox serve`.
    """
    require_extra("serve", "`statebox serve`")
    from statebox.serving.desk import Terms

    address = Address(host, port, token or token_from_environment(), listed(allowed_hosts))
    require_count("--max-episodes", max_episodes, _MOST_EPISODES)
    require_positive("--idle-seconds", idle_seconds)
    shared = {"api_key_env": api_key_env} if api_key_env else None
    settings = gather_settings({"agent": shared, "user": user_model, "judge": judge_model}, models, base_url)
    roles: tuple[Role, ...] = ("user",) if state_only else ("user", "judge")
    chosen = {role: model for role in roles if (model := choose_model(role, settings))}
    terms = Terms(
        limits=checked_limits(limits or Limits()),
        state_only=state_only,
        official=official,
        most_episodes=max_episodes,
        idle_seconds=idle_seconds,
        on_trial=on_trial or tell_of_error,
    )
    allow_many_sockets(4 * max_episodes + 1024)
    return Server(load_suite(suite, listed(tasks)), chosen, terms, address)


def tell_of_error(trial: Trial) -> None:
    if reason := trial.error or (trial.official == "error" and trial.official_reason):
        print(printable(f"{trial.task} #{trial.repeat}: {reason}"), file=sys.stderr, flush=True)
