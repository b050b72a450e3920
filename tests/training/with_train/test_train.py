"""TRL's real trainer. Where a test needs given rewards, a script stands in for the sampling alone."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOTrainer

import statebox
from statebox import InputError, StateboxError
from statebox.episode.episode import Limits
from statebox.training import grpo
from statebox.training.batching import Request
from statebox.training.rollout import Sample
from tests.models.server import ModelServer, error
from tests.shop import shop_with
from tests.training.models import smol_tokenizer
from tests.training.support import SMOL

TASK = """
tools: [get_order]
expect: []
reference: [say: Sorry.]
reply: {mentions: [sorry]}
"""
PASS, FAIL, ERROR = "Sorry.", "No, thanks.", "Sorry, judge."


@pytest.fixture
def suite(tmp_path):
    shop = shop_with(tmp_path, task=TASK)
    (shop / "policy.md").write_text("Apologise.")
    return shop


@pytest.fixture
def scripted(monkeypatch, model, suite, tmp_path):
    """Trains with each step's rollouts saying the given words. The judge fails where it is named."""
    tokenizer = AutoTokenizer.from_pretrained(model)

    def judge(body):
        return error(500) if "judge." in body["messages"][-1]["content"] else '{"answers": ["yes"]}'

    def train(*script, out="out", **options):
        turns = iter(script)

        def generate(requests):
            if isinstance(said := next(turns), BaseException):
                raise said
            drawn = [[*tokenizer.encode(text), tokenizer.eos_token_id] for text in said]
            return [Sample(ids, [0.0] * len(ids)) for ids in drawn]

        monkeypatch.setattr(grpo, "Decoder", lambda *_: generate)
        monkeypatch.setattr("statebox.training.batching._QUIET_SECONDS", 0.3)
        settings = {"steps": len(script), "tasks_per_step": 1, "rollouts": 4, "learning_rate": 0.01} | options
        return statebox.train(suite, model=model, out=tmp_path / out, judge_model=server.model(), **settings)

    with ModelServer(judge) as server:
        yield train


@pytest.fixture
def batches(monkeypatch):
    """What the trainer made of each step's rollouts."""
    made, score = [], GRPOTrainer._generate_and_score_completions

    def watched(self, inputs):
        made.append(score(self, inputs))
        return made[-1]

    monkeypatch.setattr(GRPOTrainer, "_generate_and_score_completions", watched)
    return made


def weights(folder):
    return torch.cat(
        [tensor.flatten() for _, tensor in sorted(load_file(f"{folder}/model.safetensors").items())]
    )


def test_an_error_is_in_neither_the_baseline_nor_the_loss(scripted, batches, model):
    (step,) = (trained := scripted([PASS, FAIL, ERROR, PASS])).steps
    (batch,) = batches
    spread = torch.tensor([1.0, 0.0, 1.0]).std() + 1e-4
    assert (batch["advantages"] * spread).tolist() == pytest.approx([1 / 3, -2 / 3, 0, 1 / 3], abs=1e-5)
    counted = (batch["completion_mask"] * batch["tool_mask"]).sum(1)
    assert counted[2] == 0 and counted.sum() == batch["num_items_in_batch"] > 0
    assert (step.reward, step.errors, step.teach_nothing) == (pytest.approx(2 / 3), 0.25, 0)
    assert not torch.equal(weights(trained.path), weights(model))


def test_a_step_of_errors_changes_nothing(scripted):
    before = scripted([PASS, FAIL, PASS, FAIL], out="one")
    after = scripted([PASS, FAIL, PASS, FAIL], [ERROR] * 4, out="two")
    assert (after.steps[1].reward, after.steps[1].errors) == (None, 1)
    assert torch.equal(weights(after.path), weights(before.path))


def test_an_outage_stops_training(scripted):
    with pytest.raises(StateboxError, match="3 steps in a row"):
        scripted(*[[ERROR] * 4] * 5)


def test_groups_that_teach_nothing_are_reported(scripted, capsys):
    groups = [PASS, PASS, FAIL, FAIL, PASS, FAIL, PASS, ERROR]
    (step,) = scripted(groups, tasks_per_step=4, rollouts=2, progress=True).steps
    printed = capsys.readouterr()
    assert step.teach_nothing == 0.75
    assert "groups that teach nothing 75%" in printed.err and not printed.out


def test_shuffling_keeps_the_rewards_and_breaks_their_link(scripted, batches):
    (step,) = scripted([PASS] * 6 + [FAIL] * 6, rollouts=12, shuffle_rewards=True).steps
    assert step.reward == 0.5
    assert 0 < (batches[0]["advantages"][:6] > 0).sum() < 6


def test_a_crash_loses_only_the_steps_since_the_last_checkpoint(scripted, tmp_path):
    script = [[PASS, FAIL, FAIL, FAIL], [PASS, PASS, FAIL, FAIL], [PASS, PASS, PASS, FAIL], [FAIL, PASS] * 2]
    whole = scripted(*script, out="whole")
    with pytest.raises(MemoryError):
        scripted(*script[:3], MemoryError(), save_every=2)
    half_written = shutil.copytree(
        tmp_path / "out/checkpoints/checkpoint-2", tmp_path / "out/checkpoints/checkpoint-3"
    )
    (half_written / "trainer_state.json").write_text('{"global_st')
    with pytest.raises(InputError, match="differs from this one in its learning rate"):
        scripted(*script[2:], steps=4, learning_rate=0.5)
    resumed = scripted(*script[2:], steps=4)
    assert resumed.steps == whole.steps == scripted(steps=4).steps
    assert torch.allclose(weights(resumed.path), weights(whole.path), atol=1e-5)


def test_a_lora_merges_into_a_model_that_stands_alone(scripted, model, tmp_path):
    from peft import PeftModel

    trained = scripted([PASS, FAIL, PASS, FAIL], lora=2)
    checkpoint = tmp_path / "out/checkpoints/checkpoint-1"
    merged = statebox.merge(checkpoint, tmp_path / "merged")
    assert (
        torch.equal(weights(merged), weights(trained.path)) and not (merged / "adapter_config.json").exists()
    )
    ids, load = torch.tensor([[5, 6, 7]]), AutoModelForCausalLM.from_pretrained
    adapted = PeftModel.from_pretrained(load(model), checkpoint)(ids).logits
    assert torch.allclose(load(merged)(ids).logits, adapted, atol=1e-6)
    assert not torch.allclose(load(model)(ids).logits, adapted, atol=1e-6)
    with pytest.raises(InputError, match="were in training"):
        statebox.prove(tmp_path / "shop", base=model, trained=merged, out=tmp_path / "proof")


def test_a_context_that_is_too_short_is_named_before_a_step(scripted, tmp_path):
    with pytest.raises(InputError, match=r"task it needs at least \d+ tokens.*holds 50.*--context"):
        scripted(AssertionError(), context=50)
    assert scripted([PASS] * 4).steps  # The folder is not spoilt by the attempt.


def test_a_folder_with_other_files_is_left_alone(scripted, suite):
    with pytest.raises(InputError, match="is not empty"):
        scripted(AssertionError(), out=suite.name)


def test_a_model_that_cannot_be_used_is_named(suite, tmp_path):
    with pytest.raises(InputError, match="Cannot load the model"):
        statebox.train(suite, model=suite, out=tmp_path / "out")
    with pytest.raises(InputError, match="cannot carry tools"):
        statebox.train(suite, model=SMOL, out=tmp_path / "out")


def test_vllms_answer_is_read_in_the_form_that_trl_gives_it():
    def generate(prompts, images, num_generations):
        return prompts, [[7, 8]], [[[-0.1], [-0.2]]], None, None

    trainer = SimpleNamespace(vllm_generation=SimpleNamespace(generate=generate))
    assert grpo._by_vllm(trainer, [Request((1, 2), 5, 0)]) == [Sample([7, 8], [-0.1, -0.2])]


def chance_of_an_apology(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    chat = [{"role": "user", "content": "Hello."}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    logits = AutoModelForCausalLM.from_pretrained(folder)(**prompt).logits[0, -1]
    return logits.softmax(-1)[tokenizer.encode("Sorry")[0]].item()


def test_the_whole_pipeline_with_real_sampling(model, suite, tmp_path):
    undecided = shutil.copytree(suite, tmp_path / "undecided")
    (undecided / "tasks/other.yaml").write_text("user: {opens: Help.}\n" + re.sub("[Ss]orry", "No", TASK))
    drills = statebox.run(undecided, agent="reference", n=1, out=tmp_path / "drills.db")
    base = statebox.warm_up(
        drills, model=model, out=tmp_path / "base", steps=70, learning_rate=0.04, batch_size=2
    )
    assert AutoTokenizer.from_pretrained(base).chat_template != smol_tokenizer().chat_template
    sampling, limits = {"params": {"max_tokens": 6}}, Limits(max_steps=2)
    agent = {"name": str(base), **sampling}
    probe = statebox.run_local(suite, model=agent, probe=True, out=tmp_path / "probe.db", limits=limits)
    assert statebox.select(probe, tmp_path / "pool.json").kept == ["it"]
    options = {"steps": 6, "tasks_per_step": 1, "rollouts": 16, "batch_size": 16, "learning_rate": 0.003}
    trained = statebox.train(
        tmp_path / "pool.json", model=base, out=tmp_path / "out", max_tokens=6, **options
    )
    held_out = shutil.copytree(suite, tmp_path / "held-out")
    (held_out / "tasks/it.yaml").write_text("user: {opens: Hello.}\n" + TASK)
    proof = statebox.prove(held_out, base=base, trained=trained, out=tmp_path / "proof", settings=sampling)
    assert proof.complete and proof.base.solved == proof.trained.solved == 1
    assert chance_of_an_apology(trained.path) > chance_of_an_apology(base) + 0.03
    assert proof.base.cost_per_dependable is None
    assert json.loads((tmp_path / "out/config.json").read_text())["use_cache"]
    with pytest.raises(InputError, match="weights"):
        shutil.copy(tmp_path / "out/model.safetensors", base)
        statebox.prove(held_out, base=base, trained=trained, out=tmp_path / "proof", settings=sampling)
