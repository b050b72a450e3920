"""The commands agree with each other and with the Python calls."""

import ast
import inspect
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import click
import pytest

import statebox
from statebox.cli.commands import statebox as root
from statebox.extras import MODULES
from tests.runs.support import command

COMMANDS = {name: one for name, one in root.commands.items() if name != "gate"} | {
    f"gate {name}": one for name, one in root.commands["gate"].commands.items()
}
# These choose what is printed, or which call is made.
OF_THE_COMMAND_ALONE = {"as_json", "everything", "full", "verdicts", "local"}


def python_call(name):
    if name.startswith("gate "):
        return getattr(statebox.Gate, {"list": "drafts", "show": "get"}.get(name[5:], name[5:]))
    return getattr(statebox, {"import": "import_run"}.get(name, name.replace("-", "_")))


def loaded_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    return set(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_explains_all_that_it_takes(capsys, name):
    done = command(capsys, *name.split(), "--help")
    assert done.code == 0 and done.out.startswith(f"Usage: statebox {name} ")
    assert all(parameter.help for parameter in COMMANDS[name].params)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_has_the_name_and_the_default_of_its_python_parameter(name):
    others = {"export": statebox.export_training, "prove": statebox.run, "gate": statebox.Gate}
    calls = filter(None, [others.get(name.split()[0]), python_call(name)])
    python = {key: p.default for call in calls for key, p in inspect.signature(call).parameters.items()}
    # A person at a shell has a login name, and wants a port that they know.
    own_default = {"by", "port", "review_port"}
    empty = click.Context(COMMANDS[name], resilient_parsing=True)
    COMMANDS[name].parse_args(empty, [])
    for key, value in empty.params.items():
        if key not in OF_THE_COMMAND_ALONE:
            default = python[key]
            if key not in own_default and default is not inspect.Parameter.empty:
                given = str(value) if isinstance(value, Path) else value
                assert given in (default, (default,)) or (default is None and given in ({}, ())), key


def test_a_flag_takes_the_same_value_wherever_it_stands():
    forms = defaultdict(set)
    for one in COMMANDS.values():
        for option in one.params:
            if isinstance(option, click.Option):
                placeholder = None if option.name == "out" else option.metavar
                short = tuple(flag for flag in option.opts if not flag.startswith("--"))
                for flag in option.opts:
                    forms[flag].add((option.type.name, placeholder, short))
    assert {flag for flag, found in forms.items() if len(found) > 1} == set()


def test_the_help_gives_the_real_default_limits(capsys):
    text = " ".join(command(capsys, "run", "--help").out.split())
    shown = dict(re.findall(r"--(trial|tool)-seconds S [^[]*\[default: (\d+)\]", text))
    limits = statebox.Limits()
    assert shown == {"trial": f"{limits.trial_seconds:g}", "tool": f"{limits.tool_seconds:g}"}


def test_the_help_loads_no_library_but_its_parser():
    loaded = loaded_by("from statebox.cli.main import main; main()")
    assert b"click" in loaded
    assert not loaded & {b"pydantic", b"aiohttp", b"apsw", b"rich", b"msgspec", b"asyncio"}


def test_every_public_name_loads_without_an_extra():
    loaded = loaded_by("from statebox import *")
    assert b"statebox.runs.run" in loaded
    assert not loaded & {module.encode() for modules in MODULES.values() for module in modules}


def test_type_checkers_see_the_public_names_as_they_are():
    tree = ast.parse(Path(statebox.__file__).read_text("utf-8"))
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    seen = {alias.asname: node.module for node in imports for alias in node.names if alias.asname}
    assert seen == {name: getattr(statebox, name).__module__ for name in dir(statebox)}


def test_the_demo_shows_a_silent_failure_and_then_the_table():
    shown = statebox.demo()
    failure, text = shown.failure, str(shown)
    assert failure.verdict == "fail"
    assert {call.status for call in failure.calls} == {"ok"}
    assert failure.findings[0].kind == "missing"
    assert re.search(r"(?s)scripted.*Findings.*x 20 repeats.*pass\^k", text)
