"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends well. Raises OSError."""
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        # A pipe or a device is written in place. A folder or a read-only file fails as it is opened.
        yield path
        return
    real = Path(os.path.realpath(path))
    real.parent.mkdir(parents=True, exist_ok=True)
    draft = real.with_name(f".{uuid4().hex}.partial")
    try:
        yield draft
        if real.exists():
            shutil.copymode(real, draft)
        draft.replace(real)
    finally:
        draft.unlink(missing_ok=True)
