"""What the supervised warm-up and GRPO share of transformers' Trainer."""

import gc
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from transformers import PrinterCallback, TrainerCallback, TrainingArguments

from statebox.errors import InputError
from statebox.training.extras import note
from statebox.training.folders import CHECKPOINTS, last_checkpoint
from statebox.training.loading import has_bfloat16
from statebox.training.merge import write_model

# transformers renamed this within the versions that we take.
_NEW_NAME = "activation_checkpointing"
_CHECKPOINTING = _NEW_NAME if hasattr(TrainingArguments, _NEW_NAME) else "gradient_checkpointing"


def arguments(out: Path, steps: int, save_every: int, seed: int, report_to: Sequence[str]) -> dict[str, Any]:
    if torch.cuda.device_count() > 1 or int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("This trains on one device. Set CUDA_VISIBLE_DEVICES=0, or use verl for several.")
    return {
        "output_dir": str(out / CHECKPOINTS),
        "max_steps": steps,
        "save_steps": save_every,
        "save_total_limit": 2,
        "seed": seed,
        "report_to": list(report_to) or "none",
        "disable_tqdm": True,
        "bf16": has_bfloat16(),
        _CHECKPOINTING: torch.cuda.is_available(),
        "dataloader_pin_memory": torch.cuda.is_available(),
    }


def lora_config(rank: int) -> Any:
    return LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM")


class _Lines(TrainerCallback):  # type: ignore[misc]
    def __init__(self, line: Callable[[dict[str, Any]], str] | None) -> None:
        self._line = line

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if self._line and "loss" in logs:
            note(f"step {state.global_step}/{state.max_steps}: {self._line(logs)}")

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._line and state.global_step:
            note(f"Resuming after step {state.global_step}.")


def fit(
    out: Path, steps: int, build: Callable[[], Any], line: Callable[[dict[str, Any]], str] | None
) -> Path:
    """Train from the latest checkpoint, write the model into `out`, and return its checkpoint."""
    latest = last_checkpoint(out)
    if latest is None or latest[0] < steps:
        trainer = build()
        trainer.remove_callback(PrinterCallback)  # It writes to standard output.
        trainer.add_callback(_Lines(line))
        try:
            trainer.train(resume_from_checkpoint=latest and str(latest[1]))
        except torch.OutOfMemoryError:
            raise InputError(
                "The GPU is out of memory. Lower --batch-size or --context, or use --lora."
            ) from None
        del trainer
        gc.collect()  # It holds the weights and the optimiser in cycles.
        latest = last_checkpoint(out)
    assert latest is not None
    write_model(latest[1], out)
    return latest[1]
