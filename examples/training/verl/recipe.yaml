# ThinkingBox-Training's published recipe, on verl's defaults. docs/training-elsewhere.md has the command.
hydra:
  searchpath: [pkg://verl.trainer.config]
defaults: [ppo_trainer, _self_]

# As published: all weights, token-mean GRPO, 18 tasks x 8 rollouts, 50 steps, 1e-6, no KL, 24 GPUs.
algorithm:
  adv_estimator: grpo
  use_kl_in_reward: false
data:
  train_files: ???
  train_batch_size: 18
  # Our choices. Size them to your tasks.
  val_files: ${.train_files}
  max_prompt_length: 16384
  max_response_length: 16384
actor_rollout_ref:
  model:
    path: ???
  actor:
    loss_agg_mode: token-mean
    use_kl_loss: false
    ppo_mini_batch_size: 18
    optim: {lr: 1.0e-6}
    ppo_max_token_len_per_gpu: 32768
  rollout:
    name: vllm
    n: 8
    multi_turn:
      format: hermes  # The parser for your model's tool calls.
    agent:
      agent_loop_config_path: ???
      default_agent_loop: statebox
      num_workers: 6
trainer:
  total_training_steps: 50
  total_epochs: 50
  nnodes: 3
  n_gpus_per_node: 8
  # Only this trainer leaves out a rollout that has no output, as an error has.
  use_v1: true
  val_before_train: false
  save_freq: 5
  logger: [console]
  project_name: statebox
