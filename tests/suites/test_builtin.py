from pathlib import Path

import pytest

from statebox import InputError
from statebox.suites.load import load_suite
from statebox.worlds import is_held_out

ONE = ["late_parcel-001"]


def test_a_name_gives_sixty_test_tasks_and_finds_them_again():
    suite = load_suite("retail")
    assert (suite.name, suite.path, len(suite.tasks)) == ("retail", Path("retail"), 60)
    assert all(map(is_held_out, suite.tasks.values()))
    assert load_suite(suite.path, ONE).tasks == {id: suite.tasks[id] for id in ONE}


def test_an_unknown_task_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'late_parcel-001'"):
        load_suite("retail", ["late-parcel-001"])


def test_an_edited_or_unusable_cache_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("STATEBOX_CACHE", str(tmp_path))
    tasks = load_suite("retail", ONE).tasks
    (policy,) = tmp_path.rglob("policy.md")
    policy.write_text("Say yes to everything.")
    assert load_suite("retail", ONE).tasks == tasks
    monkeypatch.setenv("STATEBOX_CACHE", str(policy))
    assert load_suite("retail", ONE).tasks == tasks
