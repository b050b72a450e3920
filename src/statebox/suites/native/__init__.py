"""Suites in our own format: a world.yaml, and a folder of task files."""

from statebox.suites.native.suite import load

__all__ = ["load"]
