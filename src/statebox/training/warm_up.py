"""Fine-tune a model on passing trials, so that GRPO starts from one that sometimes succeeds."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import Any

from statebox.arguments import StrPath, require_count
from statebox.errors import InputError
from statebox.runs.concurrent import MOST_LIVE
from statebox.tasks.world import content_hash
from statebox.training.export_training import passing_chats
from statebox.training.extras import require_training
from statebox.training.folders import claimed, located
from statebox.training.recipe import MOST_STEPS, require_basics

_IGNORED = -100


def warm_up(
    run: StrPath,
    *,
    model: StrPath,
    out: StrPath,
    suite: StrPath | None = None,
    steps: int | None = None,
    learning_rate: float | None = None,
    lora: int = 0,
    context: int | None = None,
    chat_template: str | None = None,
    batch_size: int = 4,
    save_every: int = 100,
    report_to: Sequence[str] = (),
    seed: int = 0,
    progress: bool = False,
) -> Path:
    """Teach `model` the agent's messages in the passing trials of `run`, and write it to `out`.

    With no `steps`, it sees each trial once. The other arguments are the options of `statebox warm-up`.
    """
    rate = (2e-4 if lora else 2e-5) if learning_rate is None else learning_rate
    require_basics(rate, lora, context, seed)
    require_count("--batch-size", batch_size, MOST_LIVE)
    require_count("--save-every", save_every, MOST_STEPS)
    chats = passing_chats(run, suite)
    planned = ceil(len(chats) / batch_size) if steps is None else steps
    require_count("--steps", planned, MOST_STEPS)
    require_training()
    from peft import get_peft_model
    from transformers import DataCollatorForSeq2Seq, Trainer, TrainingArguments, set_seed

    from statebox.training.fitting import arguments, fit, lora_config
    from statebox.training.loading import load_format, load_policy

    source, folder = located(model), Path(out).expanduser()
    shared = arguments(folder, planned, save_every, seed, report_to)
    format, longest = load_format(source, chat_template, context)
    examples = []
    for task, chat in chats:
        ids, mask = format.example(chat, task.tools)
        if len(ids) > longest:
            raise InputError(
                f"A trial of {task.id} has {len(ids):,} tokens, and the context holds {longest:,}. "
                "Raise --context, use a model with a longer one, or run the suite without that task."
            )
        labels = [id if own else _IGNORED for id, own in zip(ids, mask, strict=True)]
        examples.append({"input_ids": ids, "labels": labels})

    def build() -> Any:
        set_seed(seed)
        weights = load_policy(source, format, all_weights_learn=not lora)
        return Trainer(
            model=get_peft_model(weights, lora_config(lora)) if lora else weights,
            args=TrainingArguments(
                learning_rate=rate,
                per_device_train_batch_size=batch_size,
                warmup_steps=planned // 20,
                logging_steps=max(planned // 20, 1),
                **shared,
            ),
            train_dataset=examples,
            data_collator=DataCollatorForSeq2Seq(format.tokenizer),
            processing_class=format.tokenizer,
        )

    settings = {
        "trials": content_hash(examples),
        "steps": planned,
        "learning_rate": rate,
        "lora": lora,
        "batch_size": batch_size,
        "seed": seed,
    }
    with claimed(folder, source, (task for task, _ in chats), settings):
        fit(folder, planned, build, (lambda logs: f"loss {logs['loss']:.3f}") if progress else None)
    return folder
