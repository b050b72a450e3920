import os
import re
import shutil

import pytest
from msgspec.structs import replace

import statebox
from statebox import InputError
from statebox.episode.blocking import wait_for
from statebox.suites.load import load_suite
from statebox.training import leaks
from tests.models.server import ModelServer
from tests.shop import SHOP
from tests.training.support import EXAMPLES


def disguised(suite):
    """Under other file names, and with no tags."""
    for number, path in enumerate(sorted((suite / "tasks").iterdir())):
        (suite / "tasks" / f"mine-{number}.yaml").write_text(
            re.sub(r"(?m)^(tags|domain):.*\n", "", path.read_text(encoding="utf-8")), encoding="utf-8"
        )
        path.unlink()
    return suite


def retail(out, split):
    statebox.generate("retail", out, count=2, split=split, kind="change_phone", difficulty="easy")
    return out


@pytest.fixture(scope="module")
def renamed_test_split(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leak")
    suite = disguised(retail(folder / "mine", "test"))
    return suite, statebox.run(suite, agent="reference", n=3, out=folder / "run.db").path


WAYS_IN = {
    "select": lambda suite, run, out: statebox.select(run),
    "train": lambda suite, run, out: statebox.train(suite, model="none", out=out),
    "warm-up": lambda suite, run, out: statebox.warm_up(run, model="none", out=out),
    "chat": lambda suite, run, out: statebox.export_training(run, out, format="chat"),
    "verl": lambda suite, run, out: statebox.export_training(suite, out, format="verl"),
    "environment": lambda suite, run, out: statebox.Environment(suite),
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_renamed_test_split_is_refused(renamed_test_split, tmp_path, way):
    with pytest.raises(InputError, match=r"a test split.*mine-0, mine-1"):
        WAYS_IN[way](*renamed_test_split, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_so_is_its_run_after_a_trip_through_another_format(renamed_test_split, tmp_path):
    statebox.export(renamed_test_split[1], tmp_path / "theirs.jsonl", format="thinkingbox")
    with pytest.raises(InputError, match="a test split"):
        statebox.select(statebox.import_run(tmp_path / "theirs.jsonl", tmp_path / "run.db").path)


def test_the_train_split_is_taken(tmp_path):
    assert (
        statebox.export_training(retail(tmp_path / "train", "train"), tmp_path / "rows", format="verl") == 2
    )


def test_the_test_split_of_a_users_own_world_is_refused(tmp_path):
    statebox.generate(EXAMPLES / "parcels", tmp_path / "test", count=1, split="test")
    with pytest.raises(InputError, match="a test split"):
        statebox.Environment(tmp_path / "test")


def test_a_benchmark_task_is_known_by_its_opening_however_it_is_spaced():
    task = load_suite(SHOP).tasks["fix-address"]

    def digest(opens, system):
        return leaks.benchmark_digests(replace(task, system=system, user=replace(task.user, opens=opens)))[1]

    long = (
        "This parcel has travelled for thirteen weeks now, and its tracking page has not moved since Leeds."
    )
    assert digest(long, ("a",)) == digest(f"  {long.upper().replace(',', '')}\r\n", ("b",))
    assert digest("Cancel my hotel.", ("a",)) != digest("Cancel my hotel.", ("b",))


@pytest.mark.outside
def test_the_digests_are_those_of_the_release():
    if not (checkout := os.environ.get("STATEBOX_THINKINGBOX_DATA")):
        pytest.skip("STATEBOX_THINKINGBOX_DATA is not set")
    wait_for((suite := load_suite(checkout)).close())
    tasks = suite.tasks.values()
    assert {digest for task in tasks for digest in leaks.benchmark_digests(task)} == leaks.stored_digests()
    with pytest.raises(InputError, match=f"ThinkingBox-Bench.* and {len(tasks) - 5} more"):
        leaks.refuse_test_tasks(replace(task, id="mine") for task in tasks)


def test_the_proof_refuses_renamed_tasks_of_the_pool_in_an_edited_world(tmp_path):
    copy = disguised(shutil.copytree(SHOP, tmp_path / "copy"))
    (copy / "policy.md").write_text("Be brief.")
    with ModelServer(["Done."]) as server, pytest.raises(InputError, match=r"were in training.*mine-0"):
        urls = {"base_url": server.url, "trained_url": server.url}
        statebox.prove(copy, base="a", trained="b", pools=[SHOP], out=tmp_path / "proof", **urls)
    assert not server.requests


def test_the_proof_must_be_told_what_an_outside_model_saw(tmp_path):
    with pytest.raises(InputError, match="--pool"):
        statebox.prove(SHOP, base="a", trained="b", out=tmp_path / "proof")
