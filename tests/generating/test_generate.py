import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from statebox import InputError, check, generate
from statebox.suites.load import load_suite
from statebox.worlds import is_held_out

REPOSITORY = Path(__file__).parents[2]
HEAD = "from statebox import Case, kind\n\n@kind\ndef move_order(case: Case) -> None:\n"


def statebox(*arguments, **variables):
    command = [sys.executable, "-m", "statebox", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)


def content(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def shop(tmp_path):
    """The example of the docs."""
    page = (REPOSITORY / "docs" / "worlds.md").read_text(encoding="utf-8")
    folder = shutil.copytree(REPOSITORY / "examples" / "shop", tmp_path / "shop")
    for name, language in (("kinds.py", "python"), ("wordings.yaml", "yaml")):
        (folder / name).write_text(re.search(f"```{language}\n(.*?)```", page, re.S)[1])
    return folder


def test_a_seed_gives_the_same_bytes_in_another_process_and_another_seed_does_not(tmp_path):
    options = ["--count", 4, "--seed", 7, "--language", "ZH-hant", "--language", "en", "--json"]
    done = statebox("generate", "bank", "--out", tmp_path / "a", *options, PYTHONHASHSEED="123")
    assert (done.returncode, done.stderr, json.loads(done.stdout)["tasks"]) == (0, "", 4)
    generate("bank", tmp_path / "b", count=4, seed=7, language=["en", "zh-Hant"])
    generate("bank", tmp_path / "c", count=1, seed=8, language=["en", "zh-Hant"])
    a, b, c = (content(tmp_path / name) for name in "abc")
    assert a == b
    assert [path for path in c if c[path] != a[path]] == [Path("tasks/change_phone-001.yaml")]


def test_a_generated_suite_stands_alone_and_equals_the_built_in_one(tmp_path):
    generate("retail", tmp_path, count=2, split="test")
    assert not any(b"statebox.worlds" in text for text in content(tmp_path).values())
    written = load_suite(tmp_path).tasks
    assert len(written) == 2
    assert written == load_suite("retail", list(written)).tasks


def test_the_example_of_the_docs_makes_twins_that_pass_check(shop):
    (shop / ".env").write_text("KEY=secret")
    result = generate(shop, shop / "pool", count=6)
    assert (result.kinds, result.dropped) == ({"move_order": 6}, {})
    assert check(shop / "pool").problems == []
    tasks = list(load_suite(shop / "pool").tasks.values())
    assert tasks[0].user == tasks[1].user
    assert tasks[0].grading_hash != tasks[1].grading_hash
    assert not any(map(is_held_out, tasks))
    generate(shop, shop / "exam", count=1, split="test")
    assert not {".env", "kinds.py", "pool"} & {path.name for path in (shop / "exam").iterdir()}


def test_a_task_that_fails_check_is_dropped_and_reported(shop, tmp_path, capsys):
    kinds = shop / "kinds.py"
    kinds.write_text(kinds.read_text().replace('["shipped"])', 'case.pick(["shipped", ()]))'))
    assert generate(shop, tmp_path / "out", count=20, progress=True).dropped["move_order"].faulty
    assert "An agent that says and does nothing passes" in capsys.readouterr().err
    assert check(tmp_path / "out").problems == []


@pytest.mark.parametrize("count", [3, 1000])
def test_a_suite_is_never_written_without_one_side_of_a_kind(shop, tmp_path, count):
    kinds = shop / "kinds.py"
    kinds.write_text(kinds.read_text().replace("set_address", "set_adress"))
    with pytest.raises(
        InputError, match=r"move_order/packing gives no valid task.*Did you mean 'set_address'"
    ):
        generate(shop, tmp_path / "out", count=count)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            'case.user("Hi"); case.call("set_address", order_id="A-17", address="Here")',
            "only 1 distinct.*repeats",
        ),
        ('case.user(case.id("A")); case.call("get_order", order_id="Z-9")', "no valid task.*no such order"),
        ('case.user(case.id("A")); case.add("order", id=1)', "no valid task.*Did you mean 'orders'"),
        ("case.wording()", r"kinds.py:5: .* has a slot 'address'.* Mend the kind move_order"),
        ("raise SystemExit(0)", "kinds.py:5: SystemExit"),
        ("case.number(9, 1)", "nothing to draw from"),
        ("case.shuffled({'a', 'b'})", "'set' object"),
        ("[case.id('A') for _ in range(1001)]", "at most 1,000 ids"),
        ("[case.someone() for _ in range(400)]", "every name"),
    ],
)
def test_a_kind_that_cannot_give_enough_says_why_and_leaves_nothing(shop, tmp_path, body, message):
    (shop / "kinds.py").write_text(f"{HEAD}    {body}\n")
    with pytest.raises(InputError, match=f"(?s){message}"):
        generate(shop, tmp_path / "out", count=3)
    assert [path.name for path in tmp_path.iterdir()] == ["shop"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "wordings.yaml",
            "move_order:\n  train: Hi\n  test: hi",
            r"wordings.yaml:3: `train` has this wording too",
        ),
        ("wordings.yaml", "move_order: {train: Hi, unseen: Ho}", "Give it no other split"),
        ("wordings.yaml", "move_ordr: {train: Hi}", "Did you mean 'move_order'"),
        ("wordings.yaml", "move_order: {trian: Hi}", "Did you mean 'train'"),
        ("wordings.yaml", "move_order: {test: Hi}", "No kind has a wording for the train split"),
        ("wordings.yaml", "move_order:\n  train:\n    zh-Hant:Hi", "plain space after its colon"),
        ("wordings.yaml", "", "move_order has no wording"),
        ("kinds.py", HEAD.replace("Case)", "Case, side: str)") + "    pass", "side: Literal"),
        ("kinds.py", HEAD.replace("def", "async def") + "    pass", "Remove `async`"),
        ("kinds.py", "", "this file has no kind"),
    ],
)
def test_a_broken_file_is_named_with_its_fix(shop, tmp_path, name, text, message):
    (shop / name).write_text(text)
    with pytest.raises(InputError, match=message):
        generate(shop, tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": 0}, "from 1 to 1,000,000"),
        ({"split": "tset"}, "Did you mean 'test'"),
        ({"language": "fr"}, "Known: en, zh-Hans, zh-Hant"),
        ({"kind": "double_charge"}, "It has unseen in"),
        ({"kind": "cancel"}, "Did you mean 'cancel_order'"),
    ],
)
def test_a_bad_option_is_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        generate("retail", tmp_path / "out", **options)


def test_an_unknown_world_lists_the_known_ones(tmp_path):
    done = statebox("generate", "airline", "--out", tmp_path / "out")
    assert done.returncode == 2
    assert "retail, travel, insurance, bank, consulting" in done.stderr


def test_a_folder_that_is_not_empty_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="not an empty folder"):
            generate("retail", out)
    assert content(tmp_path) == {Path("notes.txt"): b"mine"}
