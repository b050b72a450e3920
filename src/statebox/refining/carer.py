"""Takes one complaint through the journey under one condition, and stores that as a trial."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from statebox.episode.refinement import Refinement
from statebox.episode.trial import Role, Trial
from statebox.errors import TrialError
from statebox.grading.verdict import Finding
from statebox.models.chat import ChatModel, Message, Usage, total_usage
from statebox.refining.figures import deciding_score
from statebox.rewriting.loop import CONDITIONS, Loop
from statebox.rewriting.scoring import Scorer
from statebox.runs.rows import PackedTrial, pack


def task_id(condition: str, complaint: str) -> str:
    return f"{condition}/{complaint}"


def condition_and_complaint(task: str) -> tuple[str, str]:
    condition, _, complaint = task.partition("/")
    return condition, complaint


class Carer:
    def __init__(
        self, complaints: Mapping[str, str], loops: Mapping[str, Loop], judges: Sequence[ChatModel]
    ) -> None:
        self._complaints = complaints
        self._loops = loops
        # Every judge is asked alike, and is told neither the condition nor the loop's own score.
        self._judges = [Scorer(judge) for judge in judges]

    async def play(self, task: str, repeat: int, /) -> PackedTrial:
        condition, id = condition_and_complaint(task)
        began, complaint, loop = time.monotonic(), self._complaints[id], self._loops[condition]
        bill: defaultdict[Role, Usage] = defaultdict(Usage)
        replies: list[Refinement] = []
        error = None
        try:
            await self._travel(loop, complaint, replies, bill)
        except TrialError as failure:
            error = str(failure)
        if not CONDITIONS[condition].second_model:
            # The writer scored itself. An evaluator that no verdict has heard from can still be swapped.
            bill["agent"] = total_usage([bill["agent"], bill.pop("evaluator", Usage())])
        findings = tuple(
            Finding("reply", f"the {reply.stage} reply is below the floor, at {deciding_score(reply):g}")
            for reply in replies
            if deciding_score(reply) < loop.journey.floor and not error
        )
        trial = Trial(
            task=task,
            repeat=repeat,
            verdict="error" if error else "fail" if findings else "pass",
            findings=findings,
            error=error,
            stop="error" if error else "agent_done",
            usage={role: usage for role, usage in bill.items() if usage.requests},
            refinements=tuple(replies),
            seconds=time.monotonic() - began,
            messages=[Message("user", complaint), *(Message("assistant", reply.text) for reply in replies)],
        )
        return pack(trial)

    async def _travel(
        self, loop: Loop, complaint: str, replies: list[Refinement], bill: defaultdict[Role, Usage]
    ) -> None:
        for stage in loop.journey.stages:
            record: dict[str, object] = {"complaint": complaint}
            if replies:
                record["earlier_replies"] = [reply.text for reply in replies]
            reply = await loop.refine(stage, record, None, bill)
            judged = [await judge.score(stage, record, reply.text, bill["judge"]) for judge in self._judges]
            replies.append(replace(reply, judged=tuple(attempt.score for attempt in judged)))
