"""The user's cache folder. All that it holds can be deleted between runs."""

import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4


def cache_folder() -> Path:
    if chosen := os.environ.get("STATEBOX_CACHE"):
        return Path(chosen).expanduser().resolve()
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home()) / "statebox" / "cache"
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches" / "statebox"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "statebox"


def digest(*parts: str | bytes) -> str:
    """A hash of a sequence of texts, in which the breaks between them count."""
    whole = sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        whole.update(len(data).to_bytes(8))
        whole.update(data)
    return whole.hexdigest()


def cached(kind: str, key: str, compute: Callable[[], Any]) -> Any:
    """What `compute` returns, made of built-in types, kept under a key that covers all that it reads."""
    path = cache_folder() / kind / digest(key, sys.version)[:32]
    with suppress(OSError, EOFError, ValueError):
        return marshal.loads(path.read_bytes())
    value = compute()
    # A cache that cannot be written costs time, no more.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{uuid4().hex}")
        draft.write_bytes(marshal.dumps(value))
        draft.replace(path)
    return value
