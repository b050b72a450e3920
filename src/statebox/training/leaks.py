"""Keeping test tasks out of training, and training tasks out of the proof."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path

from statebox.errors import InputError
from statebox.models.chat import Message
from statebox.runs.file import RunFile
from statebox.runs.wording import some
from statebox.tasks.task import Task, UserBrief
from statebox.tasks.world import content_hash
from statebox.worlds import is_held_out
from statebox.worlds.settings import DIFFICULTIES

_BENCHMARK = Path(__file__).with_name("benchmark.digests")
_TELLING_OPENING = 80


def refuse_test_tasks(tasks: Iterable[Task]) -> None:
    benchmark, held_out = [], []
    for task in tasks:
        if not stored_digests().isdisjoint(benchmark_digests(task)):
            benchmark.append(task.id)
        elif is_held_out(task) or _is_tagged_as_test(task):
            held_out.append(task.id)
    for what, ids in (("ThinkingBox-Bench", benchmark), ("a test split", held_out)):
        if ids:
            raise InputError(
                f"These tasks belong to {what}, and training on them would void its scores: {some(ids)}. "
                "Use tasks of your own, or those of `statebox generate WORLD --split train`."
            )


def refuse_test_run(run: RunFile) -> None:
    """Judges each task by its longest conversation, so that no suite is needed and an import is covered."""
    longest: dict[str, tuple[int, int]] = {}
    for trial in run.summaries():
        longest[trial.task] = max(longest.get(trial.task, (0, 0)), (len(trial.calls), trial.repeat))
    heard = {id: whole.messages for id, (_, repeat) in longest.items() if (whole := run.trial(id, repeat))}
    refuse_test_tasks(_as_heard(task.id, task.tags, heard.get(task.id, [])) for task in run.info.tasks)


def fingerprints(task: Task) -> tuple[str, str]:
    """Two tasks are one if they start alike, or have one customer and one solution in an edited world."""
    return task.setup_hash, content_hash(task.user, task.reference)


def benchmark_digests(task: Task) -> list[str]:
    """One-way digests of a task's id and opening message, blind to spacing, punctuation and case."""
    opens = task.user.opens or ""
    if len(_bare(opens)) < _TELLING_OPENING:  # Anyone's customer may say that, but not under this policy.
        opens = "".join(task.system) + opens
    texts = filter(None, map(_bare, (task.id, opens)))
    return [sha256(text.encode()).hexdigest()[:12] for text in texts]


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _as_heard(id: str, tags: tuple[str, ...], messages: Sequence[Message]) -> Task:
    opens = next((message.content for message in messages if message.role == "user"), "")
    told = " ".join(message.content for message in messages if message.role in ("user", "tool"))
    system = tuple(message.content for message in messages if message.role == "system")
    user = UserBrief(opens, wants=told)
    return Task(id=id, tags=tags, system=system, tools=(), user=user, setup_hash="", grading_hash="")


def _is_tagged_as_test(task: Task) -> bool:
    """`generate` ends a task's tags with its split, difficulty and language, also in a user's own world."""
    return len(task.tags) > 3 and task.tags[-3] in ("test", "unseen") and task.tags[-2] in DIFFICULTIES


@cache
def stored_digests() -> frozenset[str]:
    lines = _BENCHMARK.read_text(encoding="ascii").splitlines()
    return frozenset(digest for line in lines if not line.startswith("#") for digest in line.split())
