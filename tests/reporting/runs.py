"""Small run files, written through the run file's own API."""

import json

from click.testing import CliRunner
from msgspec.structs import replace

from statebox.cli.commands import statebox as commands
from statebox.episode.trial import Trial
from statebox.grading.trace import CallRecord
from statebox.grading.verdict import Finding
from statebox.models.chat import Message, ToolCall
from statebox.runs.file import RunFile
from statebox.runs.info import Player, RunInfo, TaskInfo
from statebox.state.change import Change

SCRIPTED = {"agent": Player("sloppy", scripted=True), "user": Player("scripted", scripted=True)}
MODELS = {"agent": Player("big-model"), "user": Player("small-model")}
# What a model might write to break out of a terminal, a page, an XML file or a Markdown table.
HOSTILE = "[red]\x1b[2J</script><img src=x onerror=alert(1)>]]>|*b* [l](http://x.test) @all \x00\uffff &amp;"
WRONG_AMOUNT = Finding(
    "wrong_value", "The refund is too large.", "refunds", (1,), "amount_cents", 1200, 9900, call=2
)


def conversation(*calls, reply="Your refund is on its way."):
    """Messages for calls given as (name, arguments)."""
    messages = [Message("system", "Follow the refund policy."), Message("user", "My parcel arrived broken.")]
    for number, (name, arguments) in enumerate(calls, 1):
        messages.append(Message("assistant", calls=(ToolCall(f"c{number}", name, json.dumps(arguments)),)))
        messages.append(Message("tool", f"answer {number}", call_id=f"c{number}"))
    return [*messages, Message("assistant", reply)]


def trial(task="refund", repeat=1, verdict="pass", **changed):
    """A look-up and a refund, which is too large if the trial fails."""
    amount = 9900 if verdict == "fail" else 1200
    made = Trial(
        task=task,
        repeat=repeat,
        verdict=verdict,
        findings=(WRONG_AMOUNT,) if verdict == "fail" else (),
        error="HTTP 503 from the provider" if verdict == "error" else None,
        stop="error" if verdict == "error" else "user_left",
        calls=[CallRecord("get_order"), CallRecord("refund", changes=1)],
        seconds=float(repeat),
        messages=conversation(("get_order", {"id": "C-31"}), ("refund", {"amount_cents": amount})),
        journal=[Change("refunds", (1,), None, {"id": 1, "amount_cents": amount}, 2)],
    )
    return replace(made, **changed)


def trials(outcomes, **changed):
    """Trials from {task: "PPFE"}, a letter for each repeat: pass, fail, error, or anything else for none."""
    verdicts = {"P": "pass", "F": "fail", "E": "error"}
    return [
        trial(task, repeat, verdicts[letter], **changed)
        for task, letters in outcomes.items()
        for repeat, letter in enumerate(letters, 1)
        if letter in verdicts
    ]


def write(path, stored, skipped=(), **info):
    defaults = {
        "suite": "shop",
        "tasks": tuple(TaskInfo(task) for task in dict.fromkeys(t.task for t in stored)),
        "repeats": max((t.repeat for t in stored), default=1),
        "players": SCRIPTED,
        "version": "0.1.0",
        "started": "2026-03-02T09:00:00Z",
    }
    with RunFile.create(path, RunInfo(**defaults | info)) as file:
        for one in stored:
            file.add(one)
        for task, repeat in skipped:
            file.skip(task, repeat)
    return path


def run_of(path, outcomes, **info):
    """A run from {task: "PPFE.-"}, where "." is still to run and "-" was skipped."""
    skipped = [(t, n) for t, letters in outcomes.items() for n, c in enumerate(letters, 1) if c == "-"]
    plan = {"tasks": tuple(map(TaskInfo, outcomes)), "repeats": max(map(len, outcomes.values()))}
    return write(path, trials(outcomes), skipped, **plan | info)


def hostile_run(path):
    """A run with HOSTILE wherever a model, a tool or a suite's author could put it."""
    name = HOSTILE.replace("\x00", "")
    bad = trial(
        name,
        verdict="fail",
        findings=(Finding("wrong_value", HOSTILE, HOSTILE, (HOSTILE,), HOSTILE, HOSTILE, b"\xff", call=1),),
        calls=[CallRecord(HOSTILE, "crash", changes=1)],
        messages=conversation((HOSTILE, HOSTILE), reply=HOSTILE),
        journal=[Change(HOSTILE, (HOSTILE,), {HOSTILE: float("inf")}, {HOSTILE: b"\xff"}, 1)],
    )
    tasks = (TaskInfo(name, HOSTILE, (HOSTILE,)), TaskInfo("plain"))
    return write(path, [bad, trial("plain")], suite=HOSTILE, tasks=tasks, players={"agent": Player(HOSTILE)})


def command(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
