"""Made-up runs, and a scripted sampler for the shop."""

import json
import subprocess
import sys
from pathlib import Path

from statebox.episode.episode import Episode
from statebox.episode.trial import Trial
from statebox.episode.users import ScriptedUser
from statebox.runs.file import RunFile
from statebox.runs.info import Player, RunInfo, TaskInfo, stamp
from statebox.suites.load import load_suite
from statebox.training.rollout import Room, Sample, roll_out
from tests.shop import SHOP

EXAMPLES = Path(__file__).parents[2] / "examples" / "training"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROOMY = Room(context=100_000, message=1000)
_VERDICTS = {"p": "pass", "f": "fail", "e": "error"}


def tagged(name, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


def fix_address(call=tagged):
    """The right way through the shop's task of that name: a user turn, two tool turns and a reply."""
    return [
        "What is the order number and the new address?",
        call("get_order", order_id="A-17"),
        call("set_address", order_id="A-17", address="9 Elm Road"),
        "It is changed.",
    ]


class ScriptedSampler:
    """Draws the given messages, each as text or as ids."""

    def __init__(self, format, script):
        end = [format.tokenizer.eos_token_id]
        self.script = [format.encode(turn) + end if isinstance(turn, str) else turn for turn in script]
        self.prompts = []

    async def __call__(self, prompt, most):
        ids = self.script[len(self.prompts)]
        self.prompts.append(list(prompt))
        return Sample(ids, [-0.5] * len(ids))


async def shop_rollout(format, sampler, room=ROOMY, **options):
    suite = load_suite(SHOP, ["fix-address"])
    episode = Episode(suite, suite.tasks["fix-address"], ScriptedUser(), **options)
    return await roll_out(episode, format, sampler, room), episode


def unmasked(ids, mask):
    return [id for id, own in zip(ids, mask, strict=True) if own]


def made_up_run(path, verdicts, **info):
    """`verdicts` has a letter for each trial of each task: p, f or e."""
    described = RunInfo(
        suite="made-up",
        tasks=tuple(map(TaskInfo, verdicts)),
        repeats=max(map(len, verdicts.values())),
        players={"agent": Player("base")},
        **info,
        **stamp(),
    )
    with RunFile.create(path, described) as run:
        for task, letters in verdicts.items():
            for repeat, letter in enumerate(letters, 1):
                run.add(Trial(task=task, repeat=repeat, verdict=_VERDICTS[letter]))
    return path


def command(*arguments):
    words = [sys.executable, "-m", "statebox", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, encoding="utf-8", check=False)
