import json
import subprocess
import sys

import pytest

import statebox
from statebox import InputError
from statebox.training.recipe import Recipe
from tests.models.server import ModelServer, calls
from tests.shop import SHOP
from tests.training.support import EXAMPLES, command


def test_the_chat_export_holds_each_passing_conversation_once(tmp_path):
    run = statebox.run(SHOP, agent="sloppy", n=12, tasks=["fix-address"], out=tmp_path / "run.db")
    assert 0 < statebox.report(run).passed < 12
    rows = [json.loads(line) for line in command("export", run.path, "--format", "chat").stdout.splitlines()]
    assert len({json.dumps(row) for row in rows}) == len(rows) > 0
    for row in rows:
        made = [call["function"] for message in row["messages"] for call in message.get("tool_calls", ())]
        assert {"name": "set_address", "arguments": {"order_id": "A-17", "address": "9 Elm Road"}} in made
        assert row["messages"][-1]["role"] == "assistant" and len(row["tools"]) == 7


def test_a_run_with_no_pass_has_nothing_to_teach(tmp_path):
    run = statebox.run(SHOP, agent="idle", n=1, tasks=["fix-address"], out=tmp_path / "run.db")
    with pytest.raises(InputError, match="no passing trial"):
        statebox.warm_up(run, model="none", out=tmp_path / "out")
    with pytest.raises(InputError, match="Make a pool"):
        statebox.train(run, model="none", out=tmp_path / "out")


def test_the_verl_export_holds_nothing_private(tmp_path):
    assert statebox.export_training(SHOP, tmp_path / "rows.jsonl", format="verl") == 4
    text = (tmp_path / "rows.jsonl").read_text()
    assert json.loads(text.splitlines()[0])["extra_info"]["task"] == "fix-address"
    assert "A-17" not in text.splitlines()[0]


def test_a_missing_extra_is_named_with_its_fix(tmp_path):
    code = "import sys; sys.modules['trl'] = None; from statebox.cli.main import main; main()"
    words = [sys.executable, "-c", code, "train", SHOP, "--model", "none", "--out", tmp_path / "out"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "the `train` extra" in done.stderr
    assert not (tmp_path / "out").exists()


def test_the_calls_import_no_training_library():
    names = "select, train, warm_up, merge, prove, export_training, run_local, Environment"
    code = f"import sys; from statebox import {names}; print({{'torch', 'transformers'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "option",
    [
        {"rollouts": 1},
        {"steps": 0},
        {"learning_rate": float("nan")},
        {"temperature": 0},
        {"lora": -1},
        {"seed": -1},
        {"tasks_per_step": 10**6},
    ],
)
def test_a_setting_that_cannot_work_is_named(tmp_path, option):
    with pytest.raises(InputError, match=f"--{next(iter(option)).replace('_', '-')}"):
        statebox.train(SHOP, model="none", out=tmp_path / "out", **option)


def test_more_steps_keep_the_order_of_the_earlier_ones():
    recipe = Recipe(**dict.fromkeys(Recipe.__struct_fields__, 2))
    order = recipe.order(list("abc"), steps=6)
    assert order[:4] == recipe.order(list("abc"), steps=2)
    assert sorted(order[:3]) == sorted(order[3:6]) == list("abc")


def test_merge_names_a_folder_with_no_checkpoint(tmp_path):
    with pytest.raises(InputError, match="holds no checkpoint"):
        statebox.merge(tmp_path, tmp_path / "out")


def scripted_models(body):
    """`before` only ever declines, and `after` only ever changes the address."""
    if body["model"] == "before":
        return "That order has shipped, so I cannot change it."
    if body["messages"][-1]["role"] == "tool":
        return "It is changed."
    return calls(("set_address", {"order_id": "A-17", "address": "9 Elm Road"}))


def test_the_proof_compares_two_served_models(tmp_path):
    statebox.generate(EXAMPLES / "parcels", tmp_path / "pool", count=1)
    with ModelServer(scripted_models) as server:
        words = ["prove", SHOP, "--base", "before", "--trained", "after", "--pool", tmp_path / "pool"]
        words += ["--base-url", server.url, "--trained-url", server.url, "--price", "1000,0", "--state-only"]
        words += ["--task", "fix-address", "--task", "too-late", "--out", tmp_path / "proof"]
        proof = json.loads(command(*words, "--json").stdout)
        assert len(server.requests) == 2 * 20 * (1 + 2)
        assert "coverage lost" in command(*words).stdout
        assert len(server.requests) == 2 * 20 * (1 + 2)
    assert (proof["repeats"], proof["coverage_lost"]) == (20, ["too-late"])
    for side, requests in (("base", 40), ("trained", 80)):
        assert (proof[side]["pass_at_1"], proof[side]["dependable"]) == (0.5, 1)
        assert proof[side]["cost_per_dependable"] == pytest.approx(requests * 0.1)
        assert proof[side]["tokens_per_dependable"] == requests * 110
