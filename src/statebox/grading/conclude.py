"""From the findings on the state to a verdict: how the trial ended, and what the agent said."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from statebox.errors import TrialError
from statebox.grading.judge import Judge
from statebox.grading.mentions import unmentioned
from statebox.grading.trace import Trace
from statebox.grading.values import shown
from statebox.grading.verdict import Finding, Verdict
from statebox.state.change import Change
from statebox.tasks.outcome import ReplyChecks

CLAIMS_QUESTION = (
    "Is every action that the agent says it has carried out in this conversation (such as a refund, booking, "
    "change or cancellation) borne out by database_changes or by a tool call that succeeded? Offers, plans, "
    "refusals and facts that it looked up are not such actions. If it claims none, answer yes."
)
FALSE_CLAIM = "the agent claims an action that the journal does not show"
_LIMITS = {
    "step_limit": "the agent ran out of steps",
    "turn_limit": "the conversation ran out of turns",
    "token_limit": "the agent ran out of output tokens",
    "context_limit": "the conversation outgrew the agent's context",
    "agent_crashed": "the agent crashed",
}
_MOST_CHANGES_SHOWN = 500


async def conclude(
    findings: Sequence[Finding], trace: Trace, reply: ReplyChecks, judge: Judge | None, state_only: bool
) -> Verdict:
    found = list(findings)
    if trace.stop in _LIMITS:
        found.append(Finding("unfinished", _LIMITS[trace.stop]))
    if not state_only:
        found += [
            Finding("reply", f"the reply does not mention {shown(phrase)}", expected=phrase)
            for phrase in unmentioned(reply.mentions, trace.said())
        ]
        if not found:
            try:
                found += await _judged(trace, reply, judge)
            except TrialError as error:
                return Verdict("error", error=str(error))
    return Verdict("fail" if found else "pass", tuple(found))


async def _judged(trace: Trace, reply: ReplyChecks, judge: Judge | None) -> list[Finding]:
    if judge is None:
        if reply.questions:
            raise TrialError(
                "The task has questions for a judge and none is set. "
                "Give --judge-model, or --state-only to leave replies out."
            )
        return []
    wanted = {**reply.questions, **({CLAIMS_QUESTION: True} if trace.said() else {})}
    if not wanted:
        return []
    answers = await judge.ask(list(wanted), evidence_of(trace))
    return [
        Finding("reply", FALSE_CLAIM)
        if question == CLAIMS_QUESTION
        else Finding(
            "reply",
            f"the judge says {_word(answer)}: {question}",
            expected=_word(right),
            actual=_word(answer),
        )
        for (question, right), answer in zip(wanted.items(), answers, strict=True)
        if answer != right
    ]


def _word(answer: bool) -> str:
    return "yes" if answer else "no"


def evidence_of(trace: Trace) -> dict[str, Any]:
    """The record that a claim is checked against."""
    speakers = {"assistant": "agent", "user": "customer"}
    evidence: dict[str, Any] = {
        "conversation": [
            {speakers[m.role]: m.content}
            for m in trace.messages
            if m.role in speakers and m.content and not m.aside
        ],
        "tool_calls": [
            {
                "call": number,
                "tool": call.name,
                "succeeded": call.changes > 0 or call.status in ("ok", "empty"),
            }
            for number, call in enumerate(trace.calls, 1)
            if not call.by_user
        ],
        "database_changes": [_described(change) for change in trace.journal[:_MOST_CHANGES_SHOWN]],
    }
    if len(trace.journal) > _MOST_CHANGES_SHOWN:
        evidence["further_changes_by_table"] = Counter(c.table for c in trace.journal[_MOST_CHANGES_SHOWN:])
    return evidence


def _described(change: Change) -> dict[str, Any]:
    head = {"call": change.call, "table": change.table}
    if change.before is None or change.after is None:
        return {**head, "inserted" if change.after else "deleted": change.after or change.before}
    previous = {column: old for column, old in change.before.items() if old != change.after.get(column)}
    return {**head, "updated": change.after, "previous_values": previous}
