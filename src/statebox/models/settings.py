"""Which model plays a role, and how to reach it."""

from math import isfinite
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statebox.errors import InputError
from statebox.redaction import public_url


class Price(Struct, frozen=True, omit_defaults=True):
    """US dollars per million tokens."""

    input: float
    output: float
    cached: float | None = None
    """For input read from the provider's cache. None prices it as other input."""

    def __post_init__(self) -> None:
        _require_amounts(self, ("input", "output", "cached"), zero=True, prefix="The price of ")


class Model(Struct, frozen=True):
    name: str
    """The endpoint's name for the model, or `provider:model`."""
    base_url: str | None = None
    api_key: str | None = None
    params: dict[str, Any] = {}
    """Sent with each request, such as `temperature`. A parameter that is None is not sent."""
    api_key_env: str | None = None
    """The environment variable that holds the key."""
    headers: dict[str, str] = {}
    """More HTTP headers. Their values are kept as secret as the key."""
    price: Price | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    request_seconds: float = 600.0
    retries: int = 6
    retry_delay: float = 0.5
    """Seconds before the first retry. Each later one waits twice as long."""
    retry_seconds: float = 300.0
    """No retry starts later than this after a request's first failure."""

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise InputError("The model's name is empty.")
        if not all(
            isinstance(text, str) and text.isprintable() for pair in self.headers.items() for text in pair
        ):
            raise InputError(f"Each header for {self.name} must be text with no line break.")
        for name in self.params.keys() & {"api_key", "extra_headers"}:
            raise InputError(
                f"A run stores its parameters, so {name!r} cannot be one. "
                "Use --api-key-env, or `headers` in a models file."
            )
        _require_amounts(self, ("requests_per_minute", "tokens_per_minute", "request_seconds"), zero=False)
        _require_amounts(self, ("retries", "retry_delay", "retry_seconds"), zero=True)

    def shared_by(self, processes: int) -> "Model":
        """These settings for one of several processes that must keep to the rate limits together."""
        return replace(
            self,
            requests_per_minute=self.requests_per_minute and self.requests_per_minute / processes,
            tokens_per_minute=self.tokens_per_minute and self.tokens_per_minute / processes,
        )

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        url = self.base_url and public_url(self.base_url, [self.api_key])
        return [("name", self.name), ("base_url", url), ("params", self.params)]

    def __repr__(self) -> str:
        return f"Model({', '.join(f'{name}={value!r}' for name, value in self.__rich_repr__())})"


def _require_amounts(settings: Struct, names: tuple[str, ...], zero: bool, prefix: str = "") -> None:
    for name in names:
        value = getattr(settings, name)
        if value is None:
            continue
        if not isinstance(value, int | float) or not isfinite(value) or value < 0 or not (value or zero):
            least = "of 0 or more" if zero else "above 0"
            raise InputError(f"{prefix}{name} must be a number {least}, not {value!r}.")
