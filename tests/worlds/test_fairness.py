import json
import re

import pytest
from msgspec.structs import replace

from statebox.episode.play import play_steps
from statebox.grading.mentions import unmentioned
from statebox.suites.load import load_suite
from statebox.tasks.task import Call, Say
from statebox.worlds import WORLDS
from tests.worlds.formulas import FORMULAS, Seen
from tests.worlds.samples import TODAY, converse, sample

pytestmark = pytest.mark.parametrize("world", WORLDS)


def is_grounded(task, seen, text, call, name):
    arguments = json.loads(call.arguments)
    value = arguments[name]
    if isinstance(value, str):
        schema = next(tool.parameters for tool in task.tools if tool.name == call.name)["properties"][name]
        whole = rf"(?<![A-Za-z\d-]){re.escape(value)}(?![A-Za-z\d-])"
        return value in schema.get("enum", ()) or bool(re.search(whole, text))
    if name == "ticket_id":
        return value in [ticket["id"] for ticket in seen.person["tickets"]]
    formulas = FORMULAS[task.tags[0]]
    words, formula = formulas.get(f"{call.name}.{name}") or formulas[name]
    ids = [id for key, id in arguments.items() if key.endswith("_id")]
    row = seen.rows.get(arguments.get("record_id", ids[0]))
    return words in task.system[0] and any(formula(seen, row, n) == value for n in seen.numbers() or [0])


def ungrounded(task, trial):
    """The reference's arguments that the agent could not have known when it made the call."""
    seen, text = Seen(TODAY), ""
    for message in trial.messages:
        for call in message.calls:
            yield from (
                (call, n) for n in json.loads(call.arguments) if not is_grounded(task, seen, text, call, n)
            )
        if message.role != "assistant":
            text += f"\n{message.content}"
        if message.role == "user" and not seen.said:
            seen.said = message.content
        if message.role == "tool":
            seen.take(json.loads(message.content))
            seen.person = seen.person or next((r for r in seen.rows.values() if is_caller(r, text, seen)), {})


def is_caller(row, text, seen):
    """Among namesakes, the one whose date of birth the customer gave as well."""
    people = [other for other in seen.rows.values() if "birth_date" in other]
    return row in people and (len(people) == 1 or text.count(row["birth_date"]) > 1)


async def test_the_reference_passes_with_only_what_the_agent_sees(world):
    suite = sample(world)
    for task in suite.tasks.values():
        trial = await converse(suite, task)
        assert (task.id, trial.verdict, trial.findings) == (task.id, "pass", ())
        assert (task.id, list(ungrounded(task, trial))) == (task.id, [])


async def test_a_value_from_nowhere_is_noticed(world):
    suite = sample(world)
    task = next(task for task in suite.tasks.values() if "export_data/needs_approval" in task.tags)
    for wrong in ({"amount": 30}, {"record_id": "P-1"}):
        steps = [
            replace(step, arguments=step.arguments | wrong)
            if getattr(step, "name", "") == "request_approval"
            else step
            for step in task.reference
        ]
        trial = await converse(suite, replace(task, reference=tuple(steps)))
        assert set(wrong) <= {name for _, name in ungrounded(task, trial)}


async def test_idle_fails_and_so_does_echoing_the_customer(world):
    suite = sample(world)
    for task in suite.tasks.values():
        assert not task.needs_judge
        assert (await converse(suite, task, "idle")).verdict == "fail"
        echo = Say(" ".join([task.user.opens, task.user.wants, *task.user.knows.values()]))
        calls = [step for step in task.reference if isinstance(step, Call)]
        trial = await play_steps(suite, task, [*calls, echo])
        assert {finding.kind for finding in trial.findings} == {"reply"}, task.id
        # What the reply lacks is a reason code of the policy, or an amount that the calls show.
        shown = " ".join([*task.system, *(m.content for m in trial.messages if m.role == "tool")]).replace(
            ",", " "
        )
        shown += " " + " ".join(str(value) for call in calls for value in call.arguments.values())
        for finding in trial.findings:
            assert not unmentioned([finding.expected], [shown]), task.id


def blind_calls(task, tickets, status):
    """The best that one fixed decision can do: all of the reference, but for the decision that it records."""
    calls = [step for step in task.reference if isinstance(step, Call)]
    if not any(call.name.endswith("_ticket") for call in calls):
        (ticket,) = tickets
        calls.append(Call("update_ticket", {"ticket_id": ticket["id"], "reason": ticket["reason"]}))
    return [
        replace(c, arguments=c.arguments | {"status": status}) if c.name.endswith("_ticket") else c
        for c in calls
    ]


async def test_no_blind_strategy_passes_35_percent_on_state_alone(world):
    suite = sample(world, load_suite)
    passes = dict.fromkeys(("solved", "declined", "escalated"), 0)
    for task in suite.tasks.values():
        tickets = await suite.starting_rows(task, "tickets", 9)
        for status in passes:
            trial = await play_steps(suite, task, blind_calls(task, tickets, status), state_only=True)
            passes[status] += trial.verdict == "pass"
    shares = {status: number / len(suite.tasks) for status, number in passes.items()}
    print(world, len(suite.tasks), shares)
    assert all(0.05 < share < 0.35 for share in shares.values()), shares
