"""The libraries that only training needs, and its notes to the operator."""

import sys

from statebox.tasks.sources import require_extra
from statebox.terminal import printable


def require_training() -> None:
    for module in ("torch", "transformers", "trl", "peft"):
        require_extra("train", module, "Training, like a local model,")


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
