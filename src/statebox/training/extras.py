"""The libraries that only training needs."""

import sys
from importlib.util import find_spec

from statebox.errors import InputError
from statebox.terminal import printable

_LIBRARIES = {"train": ("torch", "transformers", "trl", "peft"), "vllm": ("vllm",)}


def require_extra(extra: str) -> None:
    if missing := [name for name in _LIBRARIES[extra] if find_spec(name) is None]:
        raise InputError(
            f"This needs statebox's `{extra}` extra ({', '.join(missing)} not found): "
            f'run pip install ".[{extra}]" in its folder.'
        )


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
