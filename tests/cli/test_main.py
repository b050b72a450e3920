import re
import subprocess
import sys

import pytest

import statebox
from statebox.cli.main import COMMANDS, main


def command(monkeypatch, capsys, *words):
    monkeypatch.setattr(sys, "argv", ["statebox", *words])
    monkeypatch.setattr("gc.freeze", lambda: None)
    with pytest.raises(SystemExit) as stopped:
        main()
    return stopped.value.code, *capsys.readouterr()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_has_its_own_help(monkeypatch, capsys, name):
    code, out, _ = command(monkeypatch, capsys, name, "--help")
    assert code == 0
    assert out.startswith(f"Usage: statebox {name} ")
    assert ("Commands:" in out) == (name == "gate")


def test_an_unknown_command_is_bad_usage(monkeypatch, capsys):
    code, _, err = command(monkeypatch, capsys, "rnu")
    assert (code, "'run'" in err) == (2, True)


def test_the_help_loads_no_library():
    probe = (
        "import sys, statebox.cli.main; print(*{'typer', 'pydantic', 'aiohttp', 'apsw'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == ""


def test_every_public_name_loads_without_an_extra():
    extras = "{'torch', 'trl', 'verl', 'mcp', 'psycopg', 'distributed', 'pydantic_ai'}"
    probe = f"import sys; from statebox import *; print(*{extras} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == ""


def test_the_demo_shows_a_silent_failure_and_then_the_table():
    shown = statebox.demo()
    failure, text = shown.failure, str(shown)
    assert failure.verdict == "fail"
    assert {call.status for call in failure.calls} == {"ok"}
    assert failure.findings[0].kind == "missing"
    assert re.search(r"(?s)scripted.*Findings.*x 20 repeats.*pass\^k", text)
