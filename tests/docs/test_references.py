"""Whatever the manual names exists: pages, headings, commands, options, extras and parameters."""

import ast
import inspect
import json
import re
import shlex
import tomllib
from importlib.util import find_spec
from itertools import pairwise, takewhile
from urllib.parse import unquote

import click
import pytest
import yaml

import statebox
from statebox.cli.commands import statebox as root
from tests.docs.pages import PAGES, ROOT, blocks, rows, spans, tokens

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
BLOCKS = [block for page in PAGES for block in blocks(page)]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]


def each_block(*languages):
    chosen = [block for block in BLOCKS if block.language in languages]
    return pytest.mark.parametrize("block", chosen, ids=lambda block: block.place)


def anchors(page):
    titles = (title.content for start, title in pairwise(tokens(page)) if start.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(folder, link, page=None):
    file, _, anchor = unquote(link).partition("#")
    target = folder / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


def command_in(words):
    """The command that the words after `statebox` start with, and the rest of them."""
    command = root
    while isinstance(command, click.Group) and words and words[0][0].isalpha():
        command, words = command.commands[words[0]], words[1:]
    return command, words


@each_page
def test_links_lead_somewhere(page):
    links = (span.attrs.get("href") or span.attrs.get("src") for span in spans(page))
    inner = [link for link in links if link and "://" not in link]
    assert [link for link in inner if not leads_somewhere(page.parent, link, page)] == []


def test_the_pages_that_the_source_names_exist():
    source = "".join(file.read_text("utf-8") for file in (ROOT / "src").rglob("*.py"))
    named = set(re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", source))
    assert [link for link in named if not leads_somewhere(ROOT, link)] == []


def test_the_readme_lists_each_page():
    linked = {span.attrs.get("href", "").partition("#")[0] for span in spans(PAGES[0])}
    assert {f"docs/{page.name}" for page in PAGES if page.parent != ROOT} - linked == set()


@each_page
def test_a_command_in_a_sentence_has_those_options(page):
    for span in spans(page):
        if span.type == "code_inline" and re.match("statebox [a-z]", span.content):
            command, words = command_in(span.content.split()[1:])
            known = {"--help", *(flag for parameter in command.params for flag in parameter.opts)}
            assert {word for word in words if word.startswith("-")} <= known, span.content


@each_block("sh")
def test_a_shell_block_fits_the_real_commands(block):
    text = block.text.replace("\\\n", " ")
    for line in re.findall(r"(?:^ *|\$\(|run: )statebox (.*)", text, re.MULTILINE):
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        command, rest = command_in(list(takewhile(lambda word: word[0] not in ")>|&;", words)))
        command.make_context(command.name, rest, default_map={"database": "from the environment"})
    for extras in re.findall(r"pip install \S*\[(.*?)\]", text):
        assert set(extras.split(",")) <= set(EXTRAS)
    for target in re.findall(r"^make ([\w-]+)", text, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8")
    assert all(map(find_spec, re.findall(r"-m (benchmarks\.\w+)", text)))
    assert all((ROOT / path).exists() for path in re.findall(r"\b(?:examples|tests)/[\w./-]+", text))


@each_block("python")
def test_a_python_block_fits_the_real_calls(block):
    assert not re.search(r"(from|import) statebox\.", block.text), "It needs no deep import."
    nodes = list(ast.walk(ast.parse(block.text)))
    ours = {f"statebox.{name}": name for name in statebox.__all__}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module == "statebox":
            ours |= {alias.name: ours[f"statebox.{alias.name}"] for alias in node.names}
    for node in nodes:
        name = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        if (name in ours or re.fullmatch(r"statebox\.\w+", name)) and not name.endswith("Error"):
            signature = inspect.signature(getattr(statebox, ours[name]))
            signature.bind(*node.args, **{word.arg: word for word in node.keywords})


@each_block("yaml", "json")
def test_a_data_block_parses(block):
    assert (yaml.safe_load if block.language == "yaml" else json.loads)(block.text)


def test_each_block_names_its_language():
    assert [block.place for block in BLOCKS if not block.language] == []


def test_the_page_of_commands_lists_each_command_and_each_public_name():
    page = ROOT / "docs/commands.md"
    listed = [row[0].strip("`") for row in rows(page) if len(row) == 3]
    assert listed == list(root.commands)
    written = {span.content for span in spans(page) if span.type == "code_inline"}
    assert {*statebox.__all__, *root.commands["gate"].commands} - written == set()
