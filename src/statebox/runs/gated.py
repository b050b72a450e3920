"""Asking what the write gate would have made of a run's trials. It changes nothing in them."""

from msgspec.structs import replace

from statebox.episode.suite import Sandbox, Suite
from statebox.episode.trial import Trial
from statebox.errors import InputError
from statebox.suites.native.sandbox import NativeSandbox
from statebox.suites.native.suite import NativeSuite
from statebox.tasks.world import content_hash


def terms_hash(suite: Suite) -> str:
    if not isinstance(suite, NativeSuite) or suite.gate_terms is None:
        raise InputError(
            f"--gate needs Python tools that use the `db` they are given, and those of {suite.name} reach "
            "their state by themselves."
        )
    return content_hash(repr(suite.gate_terms))[:16]


def with_decision(trial: Trial, sandbox: Sandbox) -> Trial:
    assert isinstance(sandbox, NativeSandbox)
    return replace(trial, gate=sandbox.gate_decision(trial.journal or ()))
