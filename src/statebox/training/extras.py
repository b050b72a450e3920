"""The libraries that only training needs, and its notes to the operator."""

import sys

from statebox.extras import require_extra
from statebox.terminal import printable


def require_training() -> None:
    require_extra("train", "Training, like a local model,")


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
