"""Tests that need a training extra are collected only where it is installed."""

import os
from importlib.util import find_spec

collect_ignore = [
    folder for folder, module in (("with_train", "trl"), ("with_verl", "verl")) if not find_spec(module)
]
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
