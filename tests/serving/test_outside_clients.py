import os
import subprocess
from pathlib import Path

import pytest

import statebox
from tests.shop import SHOP

TOKEN = "a-token-for-this-test"
PYTHON = os.environ.get("STATEBOX_OPENENV_PYTHON")
ENVS = os.environ.get("STATEBOX_OPENENV_ENVS")
needs_envs = pytest.mark.skipif(
    not ENVS, reason="STATEBOX_OPENENV_ENVS names the folder with thinkingbox_env"
)


@pytest.mark.outside
@pytest.mark.skipif(not PYTHON, reason="STATEBOX_OPENENV_PYTHON names a Python that has openenv")
@pytest.mark.parametrize("client", ["openenv", "mcp", pytest.param("thinkingbox_env", marks=needs_envs)])
def test_a_released_client_completes_episodes_from_its_own_environment(client):
    variables = {"STATEBOX_TOKEN": TOKEN, "PYTHONPATH": ENVS or "", "HF_HUB_DISABLE_TELEMETRY": "1"}
    with statebox.serve(SHOP, token=TOKEN) as server:
        line = [PYTHON, Path(__file__).with_name("outside_client.py"), client, server.url]
        done = subprocess.run(line, env=os.environ | variables, capture_output=True, text=True, timeout=300)
    assert done.stdout == "[1.0, 0.0]\n", done.stderr
