"""Telling today's date from values that only look like it."""

import random
import uuid

import pytest
import time_machine

from statebox.state.real_time import holds_real_date


@pytest.fixture(autouse=True)
def today():
    with time_machine.travel("2027-01-04T12:00:00+00:00"):
        yield


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-04",
        "2027-01-04T09:00",
        "4/1/27",
        "January 4th, 2027",
        "04JAN2027",
        "INV20270104-7",
        "2027年1月4日",
    ],
)
def test_todays_date_is_known_in_any_spelling(text):
    assert holds_real_date(text)


def test_a_random_id_is_never_taken_for_a_date():
    chance = random.Random(0)
    ids = [uuid.UUID(int=chance.getrandbits(128), version=4) for _ in range(5000)]
    assert [id for id in ids if holds_real_date(str(id)) or holds_real_date(id.hex)] == []
