"""The tasks that the worlds' tests run on.

By default, one family of near twins of each kind. STATEBOX_GENERATED may name a folder that holds a generated
suite for each world, under the world's name, to run the same tests on all of its tasks.
"""

import os
from datetime import date
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from statebox.episode.agents import scripted_agent
from statebox.episode.episode import Episode
from statebox.episode.play import play
from statebox.episode.users import ScriptedUser
from statebox.suites.builtin import write_files
from statebox.suites.load import load_suite
from statebox.worlds.drawing import drafts
from statebox.worlds.settings import Settings
from statebox.worlds.source import builtin_files, builtin_kinds

TODAY = date(2026, 3, 2)
_folder = TemporaryDirectory()


def drawn(world, split, families=1, **settings):
    return [
        draft
        for kind in builtin_kinds(world)
        if split in kind.wordings
        for draft in islice(
            drafts(world, kind, Settings(split=split, **settings), TODAY), families * len(kind.sides)
        )
    ]


@cache
def twins_folder(world):
    root = Path(_folder.name, world)
    tasks = {
        f"tasks/{draft.id}.yaml": draft.text for split in ("train", "unseen") for draft in drawn(world, split)
    }
    write_files(root, builtin_files(world) | tasks)
    return root


@cache
def twins(world):
    return load_suite(twins_folder(world))


@cache
def sample(world, default=twins):
    folder = os.environ.get("STATEBOX_GENERATED")
    return load_suite(Path(folder, world)) if folder else default(world)


async def converse(suite, task, agent="reference"):
    return await play(Episode(suite, task, user=ScriptedUser()), scripted_agent(agent, task))
