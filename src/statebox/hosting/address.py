"""Where a server listens, and who may reach it."""

import os
import re
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address

from statebox.errors import InputError

TOKEN_VARIABLE = "STATEBOX_TOKEN"
_TOKEN = re.compile(r"[A-Za-z0-9._~-]{16,}")  # It must fit a header and a URL as it is.
_MAKE_ONE = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    port: int = 0
    """0 takes any free port."""
    token: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()
    """More names under which clients reach the server, such as a proxy's."""

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise InputError(f"--port must be from 0 to 65535; got {self.port}.")
        for name in self.allowed_hosts:
            if not re.fullmatch(r"[\w.-]+", name):
                raise InputError(f"--allow-host takes a name with no scheme, port or wildcard; got {name!r}.")
        if self.token is None and not all(map(is_local, (self.host, *self.allowed_hosts))):
            raise InputError(
                f"Other machines could reach this, so it needs a token in {TOKEN_VARIABLE}. {_MAKE_ONE}"
            )
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise InputError(f"A token needs 16 or more letters, digits or any of . _ ~ - {_MAKE_ONE}")

    def answers_to(self, name: str) -> bool:
        """Whether a Host header may hold this name. A hostile page gets here under a name of its own."""
        if is_local(name) or name.lower() in map(str.lower, (self.host, *self.allowed_hosts)):
            return True
        return not is_local(self.host) and as_ip(name) is not None


def token_from_environment() -> str | None:
    return os.environ.get(TOKEN_VARIABLE, "").strip() or None


def is_local(host: str) -> bool:
    address = as_ip(host)
    return address.is_loopback if address else host.lower() == "localhost"


def as_ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
