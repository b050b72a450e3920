"""Test files, in Python or YAML, taken apart without running them."""

import ast
import re
from pathlib import Path
from textwrap import dedent
from typing import Any

import msgspec
from msgspec import Struct

from statebox.errors import InputError, did_you_mean
from statebox.state.text import read_text
from statebox.suites.outside.cache import cached, digest
from statebox.suites.thinkingbox.files import Settings, parsed, shaped

_YAML_FUNCTION = "__tb_test_fn"


class Case(Struct):
    name: str
    settings: bytes
    """As JSON, which is read only if the task is selected."""
    function: str
    code: str
    line: int
    uses_judge: bool


class CaseFile(Struct):
    cases: list[Case]
    shared_code: str = ""
    """All of a Python file but its tests, on the same lines."""


class _YamlFile(Struct):
    test_cases: list[dict[str, Any]]


class _YamlCase(Struct):
    uid: str
    test_code: str


def is_test_file(path: Path) -> bool:
    is_yaml = path.suffix == ".yaml" and not path.name.endswith(".meta.yaml") and path.name != "conftest.yaml"
    return (is_yaml or path.suffix == ".py") and not path.name.startswith(".")


def read_cases(path: Path) -> CaseFile:
    text = read_text(path)
    split = _from_python if path.suffix == ".py" else _from_yaml
    key = digest(text, path.suffix, Path(__file__).read_bytes(), *Settings.__struct_fields__)
    plain = cached("thinkingbox", key, lambda: msgspec.to_builtins(split(text, path), builtin_types=(bytes,)))
    return msgspec.convert(plain, CaseFile)


def _tree(code: str, place: object) -> ast.Module:
    try:
        return ast.parse(code)
    except (SyntaxError, ValueError) as error:
        line, problem = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise InputError(f"{place}:{line}: this is not valid Python: {problem}.") from None


def _yaml_in(node: ast.stmt, path: Path) -> dict[str, Any] | None:
    """The settings in a string that starts with an exclamation mark."""
    text = node.value.value if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) else None
    if not isinstance(text, str) or not text.startswith("!"):
        return None
    return shaped(parsed(dedent(text[1:]), path, node.lineno) or {}, dict[str, Any], f"{path}:{node.lineno}")


def _from_python(text: str, path: Path) -> CaseFile:
    lines = text.split("\n")
    common: dict[str, Any] = {}
    cases: dict[str, Case] = {}
    for node in _tree(text, path).body:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            common |= _yaml_in(node, path) or {}
            continue
        if (own := _yaml_in(docstring := node.body[0], path)) is None:
            continue
        place = f"{path}:{node.lineno}"
        if isinstance(node, ast.AsyncFunctionDef) or node.name in cases:
            raise InputError(
                f"{place}: the test {node.name} must be a plain function with a name of its own."
            )
        for key in own.keys() - set(Settings.__struct_fields__):
            raise InputError(f"{place}: unknown key {key!r}. {did_you_mean(key, Settings.__struct_fields__)}")
        settings = {**common, **own}
        if isinstance(common.get("tags"), list) and isinstance(own.get("tags"), list):
            settings["tags"] = common["tags"] + own["tags"]
        start, end = (
            min([node.lineno, *(part.lineno for part in node.decorator_list)]) - 1,
            node.end_lineno or 0,
        )
        # The docstring holds the task's data, which has no place in the hash of its test.
        blank = (docstring.end_lineno or 0) - docstring.lineno
        code = [*lines[start : docstring.lineno - 1], " " * docstring.col_offset + "pass" + "\n" * blank]
        code += lines[docstring.end_lineno : end]
        lines[start:end] = [""] * (end - start)
        cases[node.name] = Case(
            node.name, _checked(settings, place), node.name, "\n".join(code), start + 1, _uses_judge(node)
        )
    return CaseFile(list(cases.values()), "\n".join(lines))


def _from_yaml(text: str, path: Path) -> CaseFile:
    cases: dict[str, Case] = {}
    for number, settings in enumerate(shaped(parsed(text, path), _YamlFile, path).test_cases, 1):
        case = shaped(settings, _YamlCase, place := f"{path}, test case {number}")
        if case.uid in cases:
            raise InputError(f"{place}: an earlier test case has the uid {case.uid!r}.")
        if not re.search(rf"\b{_YAML_FUNCTION}\b", case.test_code):
            raise InputError(
                f"{place}: test_code must define {_YAML_FUNCTION}(x, judge), or nothing grades it."
            )
        uses_judge = _uses_judge(_tree(case.test_code, f"{place}, test_code"))
        cases[case.uid] = Case(
            case.uid, _checked(settings, place), _YAML_FUNCTION, case.test_code, 1, uses_judge
        )
    return CaseFile(list(cases.values()))


def _checked(settings: dict[str, Any], place: str) -> bytes:
    return msgspec.json.encode(shaped(settings, Settings, place))


def _uses_judge(tree: ast.AST) -> bool:
    return any(isinstance(node, ast.Name) and node.id == "judge" for node in ast.walk(tree))
