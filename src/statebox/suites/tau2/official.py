"""The parts of tau2's reward that read the conversation alone."""

from collections.abc import Sequence

from statebox.grading.trace import Trace
from statebox.grading.values import shown
from statebox.models.chat import Message
from statebox.suites.tau2.case import Case


def played(trace: Trace, case: Case) -> Sequence[Message]:
    """The messages of the trial itself, without the prompt and the task's saved history."""
    return trace.messages[len(case.task.system) + len(case.history) + (case.task.user.opens is not None) :]


def premature_end(trace: Trace, case: Case) -> str | None:
    """Why tau2 would have cut the trial off, which makes its reward 0."""
    domain = case.domain
    if trace.stop not in ("agent_done", "user_left"):
        return f"the trial ended at its {trace.stop.replace('_', ' ')}"
    if sum(call.status in ("error", "crash") for call in trace.calls) >= domain.max_errors:
        return f"tau2 ends a trial at {domain.max_errors} tool errors"
    # A step is a message from either side, or the results of one message's calls.
    messages = [message for message in played(trace, case) if message.role != "tool"]
    steps = sum(2 if message.calls else 1 for message in messages)
    if trace.stop == "user_left" and not (
        messages and messages[-1].role == "user" and not messages[-1].aside
    ):
        steps += 1  # The user left with the bare marker, which the transcript does not hold.
    return f"tau2 ends a trial at {domain.max_steps} steps" if steps >= domain.max_steps else None


def unsaid(trace: Trace, case: Case) -> list[str]:
    """tau2 looks for each phrase anywhere in a message, even inside a longer word or number."""
    said = [text.lower().replace(",", "") for text in trace.said()]
    return [
        f"the agent did not say {shown(phrase)}"
        for phrase in case.reward.phrases
        if not any(phrase.lower() in text for text in said)
    ]
