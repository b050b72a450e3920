"""Which model plays a role, and how to reach it."""

from typing import Any

from msgspec import Struct


class Model(Struct, frozen=True):
    name: str
    base_url: str | None = None
    api_key: str | None = None
    params: dict[str, Any] = {}
