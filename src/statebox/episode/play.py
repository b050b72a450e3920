"""Driving an episode from start to verdict."""

import asyncio
import sys
import traceback
from collections.abc import Iterable

from msgspec.structs import replace

from statebox.episode.agents import Agent, ScriptedAgent
from statebox.episode.episode import Episode, Limits, ToolTimeoutError
from statebox.episode.suite import Suite
from statebox.episode.trial import Trial
from statebox.errors import InputError, TrialError
from statebox.grading.judge import Judge
from statebox.grading.trace import Trace
from statebox.grading.verdict import Verdict
from statebox.models.chat import ChatModel, ModelLimitError, Usage
from statebox.redaction import redact
from statebox.tasks.task import Step, Task

_NO_STEP_LIMIT = Limits(max_steps=sys.maxsize)


async def play(episode: Episode, agent: Agent) -> Trial:
    """One whole trial. Any fault but the agent's or the operator's becomes its `error` verdict."""
    deadline = asyncio.timeout(episode.limits.trial_seconds)
    try:
        async with deadline:
            await episode.reset()
            while not episode.done:
                try:
                    message = await agent.act(episode)
                except ModelLimitError as error:
                    episode.end(error.limit)
                    break
                if message is None:
                    episode.end("agent_done")
                else:
                    await episode.step(message)
            return await episode.finish()
    except InputError:
        raise
    except Exception as error:
        if deadline.expired():
            seconds = episode.limits.trial_seconds
            return episode.abandon("time_limit", f"The trial took over {seconds:g} s (--trial-seconds).")
        # A trial that ended and could not be graded keeps its stop reason, so that it can be graded again.
        stop = "time_limit" if isinstance(error, ToolTimeoutError) else episode.stop or "error"
        return episode.abandon(stop, _explained(error))
    finally:
        await episode.close()


async def play_steps(
    suite: Suite, task: Task, steps: Iterable[Step], judge: ChatModel | None = None, state_only: bool = False
) -> Trial:
    """Grade given calls and words, with no user."""
    episode = Episode(suite, task, judge=judge, limits=_NO_STEP_LIMIT, state_only=state_only)
    return await play(episode, ScriptedAgent(steps))


async def grade_again(
    suite: Suite, task: Task, trial: Trial, judge: ChatModel | None, state_only: bool = False
) -> Trial:
    """A stored trial under the suite's present expectations. One that never ended stays an error."""
    if trial.journal is None or trial.stop is None:
        raise InputError(f"{trial.task} #{trial.repeat} has no journal, so it cannot be graded again.")
    if trial.stop in ("error", "time_limit"):
        return trial
    trace = Trace(trial.messages, trial.calls, trial.journal, trial.stop)
    usage = replace(trial.usage.get("judge", Usage()))
    try:
        sandbox = await suite.open(task)
        try:
            await sandbox.restore(trace)
            verdict = await sandbox.grade(trace, Judge(judge, usage) if judge else None, state_only)
        finally:
            await sandbox.close()
    except InputError:
        raise
    except Exception as error:
        verdict = Verdict("error", error=_explained(error), official="error" if trial.official else None)
    return replace(
        trial,
        verdict=verdict.result,
        findings=verdict.findings,
        error=verdict.error,
        official=verdict.official,
        official_reason=verdict.official_reason,
        usage={**trial.usage, "judge": usage} if usage.requests else trial.usage,
    )


def _explained(error: Exception) -> str:
    if isinstance(error, TrialError):
        return str(error)
    return redact(f"{type(error).__name__}: {error}\n" + "".join(traceback.format_tb(error.__traceback__)))
