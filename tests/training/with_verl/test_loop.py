"""verl's real worker, dataset, and parser, with a scripted model server. Ray never starts."""

import pytest
import ray
from hydra import compose, initialize_config_dir
from verl.experimental.agent_loop.agent_loop import AgentLoopWorker
from verl.protocol import DataProto
from verl.utils.config import validate_config
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn
from verl.workers.rollout.replica import TokenOutput

import statebox
from statebox import InputError
from statebox.training.chat import ChatFormat
from tests.shop import SHOP, shop_with
from tests.training.models import write_model
from tests.training.support import EXAMPLES, ScriptedSampler, fix_address, shop_rollout


class Server:
    def __init__(self, format, script, stop_reason="completed"):
        self.sampler, self.stop_reason, self.requests = ScriptedSampler(format, script), stop_reason, set()

    async def generate(self, request_id, *, prompt_ids, sampling_params):
        self.requests.add(request_id)
        sample = await self.sampler(prompt_ids, sampling_params["max_tokens"])
        version = dict.fromkeys(("min_global_steps", "max_global_steps"), len(self.sampler.prompts))
        return TokenOutput(
            token_ids=sample.ids,
            log_probs=sample.logprobs,
            stop_reason=self.stop_reason,
            extra_fields=version,
        )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def config(model, tmp_path, monkeypatch):
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray must not start."))
    monkeypatch.setenv("STATEBOX_POOL", str(SHOP))
    statebox.export_training(SHOP, tmp_path / "pool.jsonl", format="verl")
    with initialize_config_dir(str(EXAMPLES / "verl"), version_base=None):
        overrides = [
            f"data.train_files={tmp_path / 'pool.jsonl'}",
            f"+data.cache_dir={tmp_path}",
            f"actor_rollout_ref.model.path={model}",
            f"actor_rollout_ref.rollout.agent.agent_loop_config_path={EXAMPLES / 'verl/agent_loop.yaml'}",
        ]
        return compose("recipe", overrides)


def first_row(config, worker):
    return RLHFDataset([config.data.train_files], worker.tokenizer, config.data)[0]


def worker_with(config, script, **options):
    worker = AgentLoopWorker(config, None)
    worker.llm_client = Server(ChatFormat(worker.tokenizer), script, **options)
    return worker


async def raw_output(config, worker):
    """What the loop hands to the worker, which each of verl's trainers then packs in its own way."""

    async def keep(output, *_, **__):
        return output

    worker._agent_loop_postprocess = keep
    trajectory = {"step": 0, "sample_index": 0, "rollout_n": 0, "validate": False}
    return await worker._run_agent_loop({"logprobs": True}, trajectory, **first_row(config, worker))


def test_the_recipe_is_valid_and_is_the_published_one(config):
    validate_config(config, use_reference_policy=False, use_critic=False)
    actor, trainer = config.actor_rollout_ref.actor, config.trainer
    assert (config.data.train_batch_size, config.actor_rollout_ref.rollout.n) == (18, 8)
    assert (actor.optim.lr, actor.loss_agg_mode, actor.use_kl_loss) == (1e-6, "token-mean", False)
    assert (trainer.total_training_steps, trainer.nnodes * trainer.n_gpus_per_node) == (50, 24)


@pytest.mark.parametrize(("script", "reward"), [(fix_address(), 1), (["It is changed."], 0)])
async def test_an_exported_row_becomes_a_batch_with_our_tokens_and_verdict(config, script, reward):
    worker = worker_with(config, script)
    format = ChatFormat(worker.tokenizer)
    expected, _ = await shop_rollout(format, ScriptedSampler(format, script))
    made = await worker.generate_sequences(
        DataProto.from_single_dict(collate_fn([first_row(config, worker)]))
    )
    batch, length = made.batch[0], len(expected.completion_ids)
    assert (
        batch["input_ids"][batch["attention_mask"] == 1].tolist()
        == expected.prompt_ids + expected.completion_ids
    )
    assert (
        batch["response_mask"][:length].tolist() == expected.mask
        and not batch["response_mask"][length:].any()
    )
    assert batch["rollout_log_probs"][:length].tolist() == expected.logprobs
    assert batch["rm_scores"].sum() == reward
    assert len(worker.llm_client.requests) == 1


async def test_the_output_says_which_weights_it_spans(config):
    packed = (await raw_output(config, worker_with(config, fix_address()))).as_dict()
    assert (packed["extra_fields"]["min_global_steps"], packed["extra_fields"]["max_global_steps"]) == (1, 4)
    assert packed["rm_scores"][-1] == 1


async def test_an_error_gives_no_output(config):
    assert await raw_output(config, worker_with(config, fix_address(), stop_reason="aborted")) == []


async def test_a_response_never_outgrows_its_length(config):
    config.data.max_response_length = 40
    output = await raw_output(config, worker_with(config, fix_address()))
    assert len(output.response_ids) == len(output.response_mask) == len(output.response_logprobs) <= 40
    assert output.reward_score == 0


async def test_a_prompt_that_is_too_long_is_named(config):
    config.data.max_prompt_length = 40
    with pytest.raises(InputError, match="max_prompt_length"):
        await raw_output(config, worker_with(config, fix_address()))


async def test_a_suite_that_changed_since_the_export_is_refused(config, tmp_path, monkeypatch):
    optional = "@tool\ndef wait(db: Database, days: int | None = None) -> str:\n    'Wait.'\n    return 'ok'"
    monkeypatch.setenv("STATEBOX_POOL", str(shop := shop_with(tmp_path, tools=optional)))
    with pytest.raises(InputError, match="Export it again"):
        await raw_output(config, worker_with(config, fix_address()))
    config.data.train_files = str(tmp_path / "again.jsonl")
    statebox.export_training(shop, config.data.train_files, format="verl")
    assert (await raw_output(config, worker_with(config, fix_address()))).reward_score == 1
