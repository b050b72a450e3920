import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statebox.errors import InputError
from statebox.rewriting.journey import Stage, load_journey
from tests.refining.support import STAGES
from tests.shop import SHOP

STAGE = "{name: calm, goal: Calm them., rubric: [Short., Kind.]}"


def load(folder, text, **options):
    (folder / "journey.yaml").write_text(text)
    return load_journey(folder / "journey.yaml", **options)


@pytest.mark.parametrize("path", [None, SHOP.parent / "refine" / "brief-journey.yaml"])
def test_the_shipped_journeys_have_four_stages_with_a_rubric_each(path):
    stages = load_journey(path).stages
    assert (tuple(stage.name for stage in stages), len({stage.rubric for stage in stages})) == (STAGES, 4)


def test_a_file_replaces_the_keys_that_it_gives_and_options_come_last(tmp_path):
    journey = load(tmp_path, f"floor: '7.5'\nmax_iterations: 9\nstages: [{STAGE}]", max_iterations=2)
    assert (journey.floor, journey.max_iterations, journey.reply) == (7.5, 2, load_journey().reply)
    assert journey.stages == (Stage("calm", "Calm them.", "- Short.\n- Kind."),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the journey is empty"),
        ("flor: 8", ":1: unknown key 'flor'.* Did you mean 'floor'"),
        ("\nfloor: 0.8", ":2: `floor` must be a number from 1 to 10"),
        ("floor: high", "`floor` must be"),
        ("max_iterations: 2.5", "must be a whole number"),
        ("stages: []", "1 to 50 stages"),
        ("stages: [{name: a, goal: b}]", "needs `rubric`"),
        (f"stages:\n- {STAGE}\n- {STAGE}", ":3: two stages are called 'calm'"),
        ("reply: {goal: a, rubric: ''}", "`rubric` is empty"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


KEYS = st.sampled_from(["floor", "max_iterations", "stages", "reply", "name", "goal", "rubric"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(KEYS, VALUES)
def test_any_value_gives_a_usable_journey_or_a_message(tmp_path_factory, key, value):
    with suppress(InputError):
        journey = load(tmp_path_factory.getbasetemp(), json.dumps({key: value}))
        assert 1 <= journey.floor <= 10 and 1 <= journey.max_iterations <= 50 and journey.stages
