from hashlib import sha256
from itertools import combinations
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from statebox.suites.load import load_suite
from statebox.tasks.nodes import parse_yaml
from statebox.tasks.scalars import json_value
from statebox.tasks.task import Task, UserBrief
from statebox.worlds import WORLDS, is_held_out
from statebox.worlds.desk import phrases
from statebox.worlds.people import names
from statebox.worlds.settings import LANGUAGES, SPLITS
from statebox.worlds.source import builtin_kinds
from statebox.worlds.task_text import task_text
from tests.worlds.samples import drawn


def nameless(draft):
    """A task with no id or tag to go by."""
    user = UserBrief(**yaml.load(draft.body, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["user"])
    return Task(id="mine", system=(), tools=(), user=user, setup_hash="", grading_hash="")


def test_splits_share_no_customer_and_no_wording():
    kinds = [kind for world in WORLDS for kind in builtin_kinds(world)]

    def own(split):
        people = {form for language in LANGUAGES for person in names(split, language) for form in person}
        wordings = {
            text for kind in kinds for texts in kind.wordings.get(split, {}).values() for text in texts
        }
        return (
            people
            | wordings
            | {t for p in (*phrases.INTRODUCTIONS[split], *phrases.PRESSURE[split]) for t in p}
        )

    for first, second in combinations(SPLITS, 2):
        assert not own(first) & own(second)
    assert all(set(languages) == set(LANGUAGES) for kind in kinds for languages in kind.wordings.values())


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("language", LANGUAGES)
def test_held_out_tasks_are_known_by_customer_alone_and_by_wording_alone(world, language):
    for split in SPLITS:
        draws = drawn(world, split, seed=41, languages=(language,), difficulties=("hard",))
        for task in map(nameless, {draft.kind: draft for draft in draws}.values()):
            reworded = replace(task, user=replace(task.user, opens="Hello"))
            renamed = replace(task, user=UserBrief(f"  {task.user.opens.upper()}".replace("@", " at ")))
            assert (is_held_out(reworded), is_held_out(renamed)) == (split != "train",) * 2, task.user.opens


def test_a_users_own_tasks_are_not_held_out():
    shop = load_suite(Path(__file__).parents[2] / "examples" / "shop")
    assert not any(map(is_held_out, shop.tasks.values()))


def test_difficulty_decides_what_the_customer_volunteers():
    for difficulty in ("easy", "medium", "hard"):
        for task in map(nameless, drawn("bank", "unseen", difficulties=(difficulty,), languages=("en",))):
            born = list(task.user.knows.values())[1]
            assert (born in task.user.opens) == (difficulty == "easy")
            assert ("press once" in task.user.wants) == (difficulty == "hard")


_TEXT = st.text(st.characters(exclude_categories=("Cs",)), max_size=12)
_WORDS = st.sampled_from(["no", "Null", "true", "1e3", "012", "a: b", "x #y", "- z", "inf", "a\u2028 b"])
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**9), 10**9) | _TEXT | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXT | _WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(_VALUES)
def test_a_written_value_reads_back_the_same(value):
    assert json_value(parse_yaml(task_text({"key": value}), Path("task.yaml"))) == {"key": value}


def test_the_built_in_test_tasks_are_the_same_everywhere():
    """Scores on these tasks are compared, so a change here is a new version of the split."""
    text = "".join(draft.text for world in WORLDS for draft in drawn(world, "test", families=2))
    assert sha256(text.encode()).hexdigest()[:16] == "53b878b7c554b4bd"
