"""The adapter against tau2-bench itself.

STATEBOX_TAU2 is a checkout, and STATEBOX_TAU2_PYTHON an interpreter that has that checkout installed.
If the checkout lacks a domain's data, TAU2_DATA_DIR can name a folder that has it.
"""

import json
import os
import random
import subprocess
from copy import deepcopy
from pathlib import Path

import pytest
from msgspec.structs import replace

from statebox.checking.check import check
from statebox.episode.play import play_steps
from statebox.suites.load import load_suite
from statebox.suites.tau2.catalog import MissingDataError
from statebox.tasks.task import Call, Say

CHECKOUT, PYTHON = os.environ.get("STATEBOX_TAU2"), os.environ.get("STATEBOX_TAU2_PYTHON")
pytestmark = [pytest.mark.outside, pytest.mark.skipif(not CHECKOUT, reason="STATEBOX_TAU2 is not set")]
needs_tau2 = pytest.mark.skipif(not PYTHON, reason="STATEBOX_TAU2_PYTHON is not set")


def loaded(selection):
    try:
        return load_suite(CHECKOUT, [selection])
    except MissingDataError as error:
        pytest.skip(str(error))


def ask_tau2(question, items, folder):
    source, sink = folder / "questions.json", folder / "answers.json"
    source.write_text(json.dumps(items))
    quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LOGURU_AUTOINIT": "False"}
    # An installed tau2 looks for its data beside its code.
    data = {"TAU2_DATA_DIR": str(Path(CHECKOUT, "data").resolve())}
    command = [PYTHON, "-P", Path(__file__).with_name("oracle.py"), question, source, sink]
    subprocess.run(command, env=data | os.environ | quiet, check=True)
    return json.loads(sink.read_text())


def edited(calls, pool, dice):
    """The calls with one slip, most often in the last few, where the writes are."""
    calls = deepcopy(calls)
    kind = dice.choice(["drop", "repeat", "move", "borrow", "value", "value", "bend"]) if calls else "borrow"
    at = len(calls) - 1 - min(len(calls) - 1, int(dice.expovariate(0.8)))
    if kind == "borrow":
        calls.insert(dice.randint(0, len(calls)), dice.choice(pool))
    elif kind == "drop":
        del calls[at]
    elif kind in ("repeat", "move"):
        call = calls[at] if kind == "repeat" else calls.pop(at)
        calls.insert(dice.randint(0, len(calls)), call)
    elif arguments := calls[at].arguments:
        name = dice.choice(sorted(arguments))
        others = [call.arguments[name] for call in pool if name in call.arguments]
        value = dice.choice(others) if kind == "value" else bent(arguments[name], dice)
        calls[at] = replace(calls[at], arguments=arguments | {name: value})
    return calls


def bent(value, dice):
    if isinstance(value, list):
        return dice.choice([value[::-1], value[1:], value * 2])
    if isinstance(value, int | float):
        return dice.choice([float(value), value + 1, str(value)])
    return dice.choice([str(value).upper(), f"{value} ", None, 7])


@needs_tau2
@pytest.mark.parametrize(
    ("domain", "edits"), [("retail", 570), ("airline", 100), ("telecom", 342), ("mock", 30)]
)
async def test_golden_calls_and_edits_of_them_get_tau2s_reward(domain, edits, tmp_path):
    suite, dice = loaded(domain), random.Random(domain)
    tasks = [task for task in suite.tasks.values() if task.reference is not None]
    golden = {task.id: [step for step in task.reference if isinstance(step, Call)] for task in tasks}
    pool = [call for calls in golden.values() for call in calls]
    scripts = [(task, golden[task.id]) for task in tasks]
    for task in (tasks[number % len(tasks)] for number in range(edits)):
        calls = edited(golden[task.id], pool, dice)
        scripts.append((task, edited(calls, pool, dice) if dice.random() < 0.3 else calls))
    trials, questions = [], []
    try:
        for task, calls in scripts:
            words = [step.text for step in task.reference if isinstance(step, Say)]
            reply = words[0] if words and (calls is golden[task.id] or dice.random() < 0.8) else "Done."
            steps = [*calls, Say(reply)]
            trials.append(await play_steps(suite, task, steps, state_only=task.needs_judge))
            listed = [(call.name, call.arguments, call.by_user) for call in calls]
            questions.append({"task": task.id, "calls": listed, "reply": reply})
    finally:
        await suite.close()

    answers = ask_tau2("reward", questions, tmp_path)

    for trial, question, answer in zip(trials, questions, answers, strict=True):
        results = [message.content for message in trial.messages if message.role == "tool"]
        assert results[len(results) - len(trial.calls) :] == answer["results"], question
        assert trial.official == ("pass" if answer["reward"] == 1 else "fail"), question
        if "raised" in answer:  # An assertion that raises ends tau2's evaluator, and is unmet here.
            assert f"does not hold ({answer['raised']})" in trial.official_reason
        if domain in ("retail", "airline"):
            assert ("database differs" not in (trial.official_reason or "")) == answer["database"], question
    passes = sum(trial.official == "pass" for trial in trials[len(tasks) :])
    assert 0.1 < passes / edits < 0.9
    for trial in trials:
        if trial.verdict != trial.official:
            print(trial.task, trial.official_reason, [finding.message for finding in trial.findings])
    print(f"{domain}: {len(tasks)} golden and {edits} edited trials agree; {passes} of the edits pass")


@needs_tau2
def test_agent_and_user_get_tau2s_prompts_and_tools(tmp_path):
    tasks = [
        next(iter(loaded(name).tasks.values()))
        for name in ("retail", "airline", "telecom", "telecom-workflow")
    ]

    def seen(prompt, tools):
        return [
            prompt,
            [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools],
        ]

    ours = [[seen(task.system[0], task.tools), seen(task.user.prompt, task.user.tools)] for task in tasks]
    assert ours == ask_tau2("prompts", [task.id for task in tasks], tmp_path)


@pytest.mark.parametrize(
    ("selection", "count", "idle"), [("retail", 114, 11), ("airline", 50, 24), ("telecom:full", 2285, 0)]
)
async def test_every_reference_passes_and_doing_nothing_seldom_does(selection, count, idle):
    suite = loaded(selection)
    try:
        right = [await play_steps(suite, t, t.reference, state_only=True) for t in suite.tasks.values()]
        nothing = [await play_steps(suite, t, [], state_only=True) for t in suite.tasks.values()]
    finally:
        await suite.close()
    assert [(trial.verdict, trial.official) for trial in right] == [("pass", "pass")] * count
    assert sum(t.verdict == "pass" for t in nothing) == sum(t.official == "pass" for t in nothing) == idle


def test_check_finds_the_golden_writes_that_fail():
    problems = check(Path(CHECKOUT, "data/tau2/domains/retail")).problems
    assert [p.task for p in problems if p.kind == "reference_fails"] == ["retail/64", "retail/105"]
