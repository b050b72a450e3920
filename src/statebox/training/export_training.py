"""Write data for other trainers."""

import sys
from collections.abc import Iterator
from typing import Any

from statebox.arguments import StrPath
from statebox.episode.blocking import wait_for
from statebox.errors import InputError, did_you_mean
from statebox.models.wire import encode, tools_json
from statebox.reporting.results import open_run, standing
from statebox.runs.output import write
from statebox.tasks.task import Task
from statebox.training.chat import chat_messages
from statebox.training.leaks import refuse_test_run
from statebox.training.pool import Member, tasks_for_training, training_suite

AGENT_LOOP = "statebox"
Chat = list[dict[str, Any]]


def export_training(
    source: StrPath, out: StrPath | None = None, *, format: str, suite: StrPath | None = None
) -> int:
    """Write JSON Lines to `out`, or to standard output, and return how many there were.

    The format "chat" takes a run and gives its passing trials. "verl" takes a pool or a suite, and gives a
    row for each task.
    """
    if format.lower() == "chat":
        examples = passing_chats(source, suite)
        rows = [
            {"task": task.id, "messages": chat, "tools": tools_json(task.tools)} for task, chat in examples
        ]
    elif format.lower() == "verl":
        rows = list(_verl_rows(source, suite))
    else:
        raise InputError(f"There is no format {format!r}. {did_you_mean(format, ('chat', 'verl'))}")
    lines = (f"{encode(row).decode()}\n" for row in rows)
    if out is None:
        sys.stdout.writelines(lines)
    else:
        write(out, lines)
    return len(rows)


def passing_chats(run: StrPath, suite: StrPath | None) -> list[tuple[Task, Chat]]:
    """Each distinct conversation that passed, up to the agent's last message."""
    chats: dict[tuple[str, bytes], Chat] = {}
    with open_run(run) as file:
        refuse_test_run(file)
        for trial in file.trials():
            if standing(trial) == "pass" and not trial.flags:
                chat = chat_messages(trial.messages)
                while chat and chat[-1]["role"] != "assistant":
                    chat.pop()
                if chat:
                    chats.setdefault((trial.task, encode(_without_ids(chat))), chat)
        info = file.info
    if not (passed := {task for task, _ in chats}):
        raise InputError(f"{run} has no passing trial. Run a stronger model, or --agent reference.")
    members = [
        Member(t.id, setup_hash=t.setup_hash, grading_hash=t.grading_hash)
        for t in info.tasks
        if t.id in passed
    ]
    loaded = tasks_for_training(suite or info.suite_path, members)
    wait_for(loaded.close())
    return [(loaded.tasks[task], chat) for (task, _), chat in chats.items()]


def _without_ids(chat: Chat) -> list[Any]:
    return [(m["content"], [call["function"] for call in m.get("tool_calls", ())]) for m in chat]


def _verl_rows(pool: StrPath, suite: StrPath | None) -> Iterator[dict[str, Any]]:
    """The loop builds the real prompt from the suite. This one is for verl's logs."""
    loaded = training_suite(pool, suite)
    wait_for(loaded.close())
    for index, task in enumerate(loaded.tasks.values()):
        yield {
            "data_source": f"statebox/{loaded.name}",
            "agent_name": AGENT_LOOP,
            "prompt": [{"role": "user", "content": task.user.opens or task.id}],
            "reward_model": {"style": "rule", "ground_truth": ""},
            "extra_info": {"index": index, "task": task.id, "setup_hash": task.setup_hash},
        }
