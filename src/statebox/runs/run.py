"""Run an agent many times on each task of a suite."""

import time
from collections.abc import Iterable, Sequence
from math import isfinite
from os import fspath
from pathlib import Path

import msgspec
from msgspec import Struct

from statebox.arguments import StrPath, listed, require_count
from statebox.episode.agents import scripted_agent
from statebox.episode.blocking import wait_for
from statebox.episode.episode import Limits
from statebox.episode.faults import KINDS, Faults
from statebox.episode.suite import Suite
from statebox.episode.trial import Role
from statebox.episode.turn import AgentFunction
from statebox.errors import InputError
from statebox.models.chat import ChatModel
from statebox.models.prices import has_price
from statebox.models.settings import Model
from statebox.rewriting.agent import Refining
from statebox.rewriting.journey import load_journey
from statebox.rewriting.loop import condition_named
from statebox.runs.agent_source import AgentSource, command_agent
from statebox.runs.bands import FEWEST_TRIALS
from statebox.runs.cast import ModelChoice, choose_cast, connected, gather_settings, require_judge
from statebox.runs.cluster.settings import Cluster, chosen_cluster
from statebox.runs.concurrent import MOST_LIVE, closed_after
from statebox.runs.dispatch import Dispatcher
from statebox.runs.file import RunFile
from statebox.runs.growth import Growth, usable_cores
from statebox.runs.info import MOST_REPEATS, MOST_TRIALS, RunInfo
from statebox.runs.lanes import Briefing
from statebox.runs.ledger import Ledger
from statebox.runs.performer import Performer
from statebox.runs.plan import Plan
from statebox.runs.progress import Progress
from statebox.runs.resume import finish_grading, resume
from statebox.runs.schedule import cache_order
from statebox.suites.load import load_suite

_MOST_PROCESSES = 256


class RunResult(Struct, frozen=True):
    path: Path
    complete: bool
    """No error and no unfinished trial is left."""
    stopped: str | None = None
    """Why trials were left unstarted: the spending cap, or a streak of errors."""

    def __fspath__(self) -> str:
        return str(self.path)


class _Pace(Struct, frozen=True):
    """Settings that change no result."""

    concurrency: int
    processes: int
    growth: Growth | None
    max_cost: float | None
    progress: bool
    cluster: Cluster | None
    server_moved: bool


def run(
    suite: StrPath,
    *,
    model: ModelChoice = None,
    agent: str | AgentFunction | None = None,
    agent_command: str | Sequence[str] | None = None,
    n: int = 20,
    out: StrPath = "run.db",
    base_url: str | None = None,
    user_model: ModelChoice = None,
    judge_model: ModelChoice = None,
    models: StrPath | None = None,
    tasks: Sequence[str] = (),
    seed: int = 0,
    limits: Limits | None = None,
    state_only: bool = False,
    faults: float = 0.0,
    fault_kinds: Sequence[str] = (),
    refine: str | None = None,
    journey: StrPath | None = None,
    evaluator_model: ModelChoice = None,
    gate: bool = False,
    stop_early: bool = False,
    probe: bool = False,
    max_cost: float | None = None,
    concurrency: int = 32,
    workers: int | None = None,
    scheduler: StrPath | None = None,
    send_env: Sequence[str] = (),
    shared_files: bool = False,
    server_moved: bool = False,
    progress: bool = False,
    client: ChatModel | None = None,
) -> RunResult:
    """Play each task `n` times and store the trials in `out`, going on from those that it holds.

    A model is a name, a `Model`, or a dict of some of its fields. `models` is a file of such settings.
    An `agent` is a built-in one, `module:name`, or a function from a `Turn` to its reply.
    A `client` plays the agent in this process, under the name of `model`.
    The other arguments are the options of `statebox run`. Raises InputError for what must be mended.
    """
    require_count("-n", n, MOST_REPEATS)
    require_count("--concurrency", concurrency, MOST_LIVE)
    require_count("--workers", 1 if workers is None else workers, _MOST_PROCESSES)
    if probe and (stop_early or n < FEWEST_TRIALS):
        raise InputError(f"--probe needs -n {FEWEST_TRIALS} or more, and cannot go with --stop-early.")
    if agent is not None and agent_command is not None:
        raise InputError("Give --agent or --agent-command, not both.")
    cluster = chosen_cluster(scheduler, listed(send_env), shared_files, workers)
    if (callable(agent) and (workers or 1) > 1) or (cluster and (client or callable(agent))):
        raise InputError("No other process can have this agent. Name a function as module:name instead.")
    workers = 1 if client or cluster or callable(agent) else workers
    player: str | AgentFunction | AgentSource | None = agent
    if agent_command is not None:
        player = command_agent(agent_command)
    settings = gather_settings(
        {"agent": model, "user": user_model, "judge": judge_model, "evaluator": evaluator_model},
        models,
        base_url,
    )
    plan = Plan(
        cast=choose_cast(player, settings, state_only),
        select=listed(tasks),
        limits=checked_limits(limits or Limits()),
        seed=seed,
        state_only=state_only,
        faults=_chosen_faults(faults, listed(fault_kinds)),
        gate=gate,
    )
    if refine is not None:
        plan = plan.refined(Refining(condition_named(refine), load_journey(journey)), settings)
    elif journey is not None:
        raise InputError("--journey needs a condition, such as --refine threshold.")
    if evaluator_model and not plan.cast.evaluator:
        raise InputError("--evaluator-model is used only with --refine external.")
    if max_cost is not None:
        require_prices(plan.cast.models().items(), max_cost)
    began = time.monotonic()
    loaded = load_suite(suite, plan.select)
    # A run under a rate limit waits for its model, and splitting the limit would only slow it.
    limited = plan.cast.is_rate_limited()
    growth = (
        None if workers or limited else Growth(min(usable_cores(), concurrency), time.monotonic() - began)
    )
    pace = _Pace(
        concurrency, min(workers or 1, concurrency), growth, max_cost, progress, cluster, server_moved
    )
    info = msgspec.structs.replace(plan.describe(loaded, n, stop_early), probe=probe)
    briefing = Briefing(fspath(suite), info.tasks, plan, pace.processes)
    return wait_for(_run(loaded, briefing, info, Path(out).expanduser(), pace, client))


async def _run(
    suite: Suite, briefing: Briefing, info: RunInfo, path: Path, pace: _Pace, client: ChatModel | None
) -> RunResult:
    plan, order = briefing.plan, cache_order(suite.tasks.values())
    async with closed_after(suite), connected(plan.cast.models(), pace.processes) as clients:
        _require_playable(suite, plan, info.repeats)
        with RunFile.write(path, info) as file:
            try:
                resume(file, info, pace.server_moved)
                ledger = Ledger(file, order, pace.max_cost)
                if ledger.schedule.waiting and not pace.cluster:
                    await suite.prepare()
                if ledger.may_spend and await finish_grading(
                    file, suite, clients.get("judge"), pace.concurrency
                ):
                    ledger = Ledger(file, order, pace.max_cost)
                performer = Performer(suite, plan, {**clients, "agent": client} if client else clients)
                with Progress(ledger.tally, pace.progress) as progress:
                    if pace.cluster is None:
                        dispatcher = Dispatcher(ledger, performer, briefing, pace.concurrency, pace.growth)
                        await dispatcher.play_all(progress)
                    elif ledger.schedule.waiting:
                        from statebox.runs.cluster.dispatch import play_on_cluster
                        from statebox.runs.cluster.parcel import pack_parcel

                        parcel = pack_parcel(suite, briefing, pace.cluster, path)
                        await play_on_cluster(pace.cluster, parcel, ledger, pace.concurrency, progress)
            finally:
                file.discard_if_empty()
    return RunResult(path, ledger.complete, ledger.why_stopped())


def checked_limits(limits: Limits) -> Limits:
    for name, value in msgspec.structs.asdict(limits).items():
        least = 0 if name == "max_turns" else 1 if name == "max_steps" else 0.001
        if value is not None and not (isfinite(value) and value >= least):
            raise InputError(f"--{name.replace('_', '-')} must be {least} or more; got {value}.")
    return limits


def _chosen_faults(rate: float, kinds: tuple[str, ...]) -> Faults | None:
    if kinds and not rate:
        raise InputError("--fault-kind needs a rate, such as --faults 0.1.")
    return Faults(rate, tuple(sorted(set(kinds or KINDS)))) if rate else None


def require_prices(models: Iterable[tuple[Role, Model]], max_cost: float) -> None:
    if not (isfinite(max_cost) and max_cost > 0):
        raise InputError(f"--max-cost is a number of US dollars above 0; got {max_cost:g}.")
    for role, model in models:
        if not has_price(model):
            option = "--price" if role in ("agent", "rewriter") else f"--{role}-price"
            raise InputError(
                f"The price of {model.name!r} is unknown, so --max-cost cannot be kept. "
                f"Give it as {option} INPUT,OUTPUT in dollars per million tokens."
            )


def _require_playable(suite: Suite, plan: Plan, repeats: int) -> None:
    if not suite.tasks:
        raise InputError(f"{suite.path} has no tasks.")
    if len(suite.tasks) * repeats > MOST_TRIALS:
        raise InputError(
            f"A run holds at most {MOST_TRIALS:,} trials. Lower -n, or choose tasks with --task."
        )
    if isinstance(plan.cast.agent, str):
        for task in suite.tasks.values():
            scripted_agent(plan.cast.agent, task)  # It refuses a task that has no reference.
    if plan.cast.judge is None and not plan.state_only:
        require_judge(suite)
