"""The options that choose a cluster."""

import os
from os import fspath

from msgspec import Struct

from statebox.arguments import StrPath
from statebox.errors import InputError
from statebox.extras import require_extra


class Cluster(Struct, frozen=True):
    scheduler: str
    variables: tuple[str, ...] = ()
    """Names of environment variables to send along."""
    shared_files: bool = False
    """The workers see the suite and the agent at the same paths, so neither is sent."""


def chosen_cluster(
    scheduler: StrPath | None, variables: tuple[str, ...], shared_files: bool, workers: int | None
) -> Cluster | None:
    if scheduler is None:
        if variables or shared_files:
            raise InputError("--send-env and --shared-files are for a cluster. Add --scheduler ADDRESS.")
        return None
    if not (address := fspath(scheduler).strip()):  # Dask would start a cluster of its own.
        raise InputError("--scheduler is empty. Give an address such as tcp://HOST:8786.")
    if workers:
        raise InputError("--workers is for one machine. On a cluster, each Dask worker is one process.")
    if unset := [name for name in variables if name not in os.environ]:
        # Someone who gives NAME=value, or pastes a key, must not see it in a log.
        named = unset[0] if unset[0].isidentifier() and unset[0].isupper() else "one of them"
        raise InputError(f"--send-env takes names of variables that are set here, and {named} is not.")
    require_extra("dask", "--scheduler")
    return Cluster(address, variables, shared_files)
