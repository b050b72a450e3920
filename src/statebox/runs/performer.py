"""Plays a run's trials in one process."""

from functools import partial

from statebox.episode.agents import ModelAgent, scripted_agent
from statebox.episode.episode import Episode
from statebox.episode.faults import FaultySandbox
from statebox.episode.play import play
from statebox.episode.suite import Sandbox, Suite
from statebox.episode.users import ModelUser, ScriptedUser
from statebox.rewriting.agent import revise
from statebox.rewriting.loop import Loop
from statebox.runs.agent_source import AgentSource
from statebox.runs.cast import Clients
from statebox.runs.judgements import RememberingJudge, pack_judged
from statebox.runs.plan import Plan
from statebox.runs.rows import PackedTrial


class Performer:
    def __init__(self, suite: Suite, plan: Plan, clients: Clients) -> None:
        self._suite = suite
        self._plan = plan
        self._clients = clients
        self._own = plan.cast.agent.load() if isinstance(plan.cast.agent, AgentSource) else None
        self._revise = None
        if refining := plan.refining:
            writer = clients.get("rewriter") or clients["agent"]
            loop = Loop(refining.journey, refining.condition, writer, clients.get("evaluator"))
            self._revise = partial(revise, loop)

    async def play(self, task_id: str, repeat: int) -> PackedTrial:
        plan, clients, task = self._plan, self._clients, self._suite.tasks[task_id]
        opened: list[Sandbox] = []

        def wrap(sandbox: Sandbox) -> Sandbox:
            opened.append(sandbox)
            return FaultySandbox(sandbox, plan.faults, plan.seed, task_id, repeat) if plan.faults else sandbox

        judge = RememberingJudge(clients["judge"], {}) if "judge" in clients else None
        episode = Episode(
            self._suite,
            task,
            user=ModelUser(clients["user"]) if "user" in clients else ScriptedUser(),
            judge=judge,
            limits=plan.limits,
            repeat=repeat,
            state_only=plan.state_only,
            wrap=wrap,
            revise=self._revise,
        )
        if self._own is not None:
            from statebox.episode.own_agent import OwnAgent

            trial = await OwnAgent(episode, self._own).play()
        elif isinstance(plan.cast.agent, str):
            trial = await play(episode, scripted_agent(plan.cast.agent, task, plan.seed, repeat))
        else:
            trial = await play(episode, ModelAgent(clients["agent"]))
        if plan.gate and opened:
            from statebox.runs.gated import with_decision

            trial = with_decision(trial, opened[0])
        return pack_judged(trial, judge)
