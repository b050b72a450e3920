"""Room for a socket for each live request."""

import sys
from contextlib import suppress

_OPEN_FILES = 10_240  # The most that macOS grants.


def allow_many_sockets(wanted: int = _OPEN_FILES) -> None:
    """A shell's usual limit on open files is 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < wanted else wanted, hard))
