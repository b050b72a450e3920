"""A task in the making: the author's steps so far, and the file that they come to."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from statebox.authoring.schemas import TASK_SCHEMA_FILE, modeline
from statebox.authoring.writing import as_yaml, expect_entries, reference_entries, tidied
from statebox.errors import InputError, did_you_mean
from statebox.grading.mentions import unmentioned
from statebox.grading.values import is_token
from statebox.runs.wording import some
from statebox.state.change import Change, Row
from statebox.state.text import read_text
from statebox.suites.native.proof import CODE_SECONDS, call_within_limit, prove
from statebox.suites.native.suite import task_files
from statebox.tasks.new_values import new_value, source_of, with_leaves
from statebox.tasks.nodes import Node, parse_yaml
from statebox.tasks.outcome import Equals, Expected, Insert, Update
from statebox.tasks.task import Call, Say, Step
from statebox.tasks.task_file import TaskFile, read_step, read_task
from statebox.tasks.threads import run_within
from statebox.tasks.toolbox import Answer
from statebox.tasks.world import World

_INPUT = Path("<input>")
_NAME = re.compile(r"\w[\w.-]{0,99}")
_LINE = re.compile(r"(?:- )?([^\s:{]*)\s*:?\s*(.*)", re.DOTALL)
_SETTING_KEYS = ("domain", "tags", "tools", "given", "user")


class Recording:
    def __init__(self, world: World, name: str, like: str | None, sections: Mapping[str, Any]) -> None:
        """`sections` are top-level parts of the file. They take the place of those of the task `like`."""
        if not _NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a task. Use letters, digits, - and _, as in late-refund.")
        files = task_files(world.root)
        self.world = world
        self.path = files.get(name, world.root / "tasks" / f"{name}.yaml")
        self._draft = read_text(self.path) if name in files else None
        self._head = self._continued(like, sections) if name in files else self._begun(files, like, sections)
        self.file = self._read(self._head)
        self.tools = frozenset(spec.name for spec in self.file.task.tools)
        self.steps: list[Step] = []
        self._journal: list[Change] = []
        self._ids: dict[str, dict[str, Any]] = {}
        task = self.file.task
        self._readable = " ".join([*task.system, repr(task.user), repr(task.tools)]).casefold()
        self._made_up: list[str] = []
        self._store = self.file.start.open()

    def _continued(self, like: str | None, sections: Mapping[str, Any]) -> str:
        draft = self._draft or ""
        present = {str(key.value) for key, _ in parse_yaml(draft, self.path).pairs("the task")}
        if "reference" in present or like not in (None, self.path.stem):
            raise InputError(f"{self.path} exists, and nothing is overwritten. Record under another name.")
        if clash := present & sections.keys():
            raise InputError(f"{self.path} already has `{min(clash)}`. Edit it there, and drop the option.")
        return _joined(draft, sections)

    def _begun(self, files: Mapping[str, Path], like: str | None, sections: Mapping[str, Any]) -> str:
        head = modeline(TASK_SCHEMA_FILE, 1) if (self.world.root / TASK_SCHEMA_FILE).is_file() else ""
        if like is not None:
            if like not in files:
                raise InputError(f"The suite has no task {like!r}. {did_you_mean(like, files)}")
            head += _copied(files[like], [key for key in _SETTING_KEYS if key not in sections])
        elif "user" not in sections:
            raise InputError("A new task needs the user's first message. Give --opens, or --like TASK.")
        return _joined(head, sections)

    def parse(self, line: str, number: int) -> Step:
        """`tool name=value ...`, `tool: {name: value}` or `say: text`."""
        if re.search("[\ud800-\udfff]", line):
            raise Node(_INPUT, number, "").error("this is not UTF-8 text. Save the steps as UTF-8.")
        match = _LINE.fullmatch(line.strip())
        assert match
        name, rest = match.groups()
        if name == "say" and "say" not in self.tools:
            if not rest:
                raise Node(_INPUT, number, "").error("`say` needs the words to say. Add them.")
            return Say(rest)
        body = _flow(rest, number) if rest.startswith("{") else _assignments(rest, number)
        return read_step(
            Node(_INPUT, number, {name: (Node(_INPUT, number, name), body)}), self.world, self.tools
        )

    def learn_ids(self, journal: Sequence[Change]) -> None:
        """Later steps may quote the ids that these calls made up, though each replay draws others."""
        for change in journal:
            table = self.world.schema[change.table]
            for column in {*table.key, *table.generated} - table.references.keys():
                if change.before is None and is_token(value := (change.after or {})[column]):
                    self._ids.setdefault(value, new_value(change, column, journal))

    def _named(self, value: Any) -> Any:
        name = self._ids.get(value) if isinstance(value, str) else None
        if name is None or not source_of(name, self._journal) or repr(value) in repr(self.steps):
            return value
        is_only_row = name["row"] == 1 and not source_of(name | {"row": 2}, self._journal)
        return {"new": name["new"]} if is_only_row else name

    def take(self, step: Step) -> Answer | None:
        """Do a step, and keep it unless it fails."""
        answer = None
        if isinstance(step, Call):
            step = Call(step.name, with_leaves(step.arguments, self._named))
            number = 1 + sum(isinstance(earlier, Call) for earlier in self.steps)
            try:
                answer = call_within_limit(self.world, self._store, step, number, self._journal)
            except TimeoutError:
                self._store = self.file.start.open()
                answer = Answer(f"it did not return in {CODE_SECONDS:g} seconds", "crash")
            if answer.failed:
                # A failed call may have drawn random values, which the reference will not.
                self._replay(self.steps)
                return answer
            self._note_made_up(step, answer)
            self._journal += answer.changes
            self.learn_ids(self._journal)
        self.steps.append(step)
        return answer

    def undo(self) -> None:
        self._replay(self.steps[:-1])

    def _replay(self, steps: Sequence[Step]) -> None:
        self._store.close()
        self._store, self._journal, self.steps = self.file.start.open(), [], []
        for step in steps:
            self.take(step)

    def look(self, sql: str) -> list[Row]:
        """The rows of a query on the state so far. Whatever it writes is forgotten."""
        store = self._store
        try:
            return run_within(CODE_SECONDS, lambda: store.transact(lambda db: db.query(sql), 0)[0])
        except Exception as error:
            if isinstance(error, TimeoutError):
                store.stop()
                self._store = self.file.start.open()
            raise InputError(f"The query failed: {str(error) or 'it took too long'}") from None
        finally:
            self._replay(self.steps)

    def save(self, at_prompt: bool = False) -> Path:
        text = self._text(at_prompt)
        try:
            self.path.parent.mkdir(exist_ok=True)
            if self._draft is None:
                with self.path.open("x", encoding="utf-8") as file:
                    file.write(text)
            elif read_text(self.path) == self._draft:
                with self.path.open("a", encoding="utf-8") as file:
                    file.write(text.removeprefix(self._draft))
            else:
                raise InputError(f"{self.path} was edited meanwhile, so it is left alone. Recorded:\n{text}")
        except OSError as error:
            raise InputError(f"{self.path} cannot be written: {error.strerror}. Recorded:\n{text}") from None
        return self.path

    def close(self) -> None:
        self._store.close()
        self.world.seed.close()

    def _text(self, at_prompt: bool) -> str:
        if not self.steps:
            raise InputError("No step was recorded, so nothing is written. Call a tool, or say something.")
        said = [step.text for step in self.steps if isinstance(step, Say)]
        if unsaid := unmentioned(self.file.reply.mentions, said):
            raise InputError(f'No step says {unsaid[0]!r}, which the task must mention. Add one: "say ...".')
        reference = {"reference": reference_entries(self.steps)}
        brief = _joined(self._head, reference)
        self._store.close()  # The proof may need its tool server.
        try:
            outcome = tidied(prove(self._read(brief), self.world).criteria.expect)
        finally:
            self._replay(self.steps)
        if self.file.expect is not None:
            return brief
        if not (outcome or self.file.reply.mentions or self.file.reply.questions):
            idle = "changed, so doing nothing passes"
            if not at_prompt:
                raise InputError(f"No row {idle}. Add --mention with words that the agent must say.")
            print(f"warning: nothing {idle}. Add reply.mentions to {self.path}.", file=sys.stderr)
        if free := self._free_text(outcome):
            print(
                f"warning: the task demands your exact words in {some(free)}, and nothing tells the agent "
                f"them. If any wording will do, write {{any: true}} there in {self.path}.",
                file=sys.stderr,
            )
        expect = {"expect": expect_entries(outcome, self.world.schema, self._journal)}
        full = _joined(self._head, expect | reference)
        try:
            if self._read(full).expect == outcome:
                return full
        except InputError:
            # As when one of two identical rows with no key is deleted: no `where` can name it.
            pass
        print("warning: no `expect` can spell these changes, so the task has none.", file=sys.stderr)
        return _joined(f"{self._head}# The outcome is whatever the reference changes.\n", reference)

    def _free_text(self, outcome: Sequence[Expected]) -> list[str]:
        pinned = {
            f"{entry.table}.{column}": None
            for entry in outcome
            if isinstance(entry, Insert | Update)
            for column, matcher in entry.values.items()
            if isinstance(matcher, Equals) and matcher.value in self._made_up
        }
        return list(pinned)

    def _note_made_up(self, step: Call, answer: Answer) -> None:
        """Keep the words among a call's arguments that the agent could have read nowhere."""
        for value in step.arguments.values():
            is_words = isinstance(value, str) and (value.isalpha() or " " in value)
            if is_words and value.casefold() not in self._readable:
                self._made_up.append(value)
        self._readable += answer.text.casefold()

    def _read(self, text: str) -> TaskFile:
        return read_task(self.path.stem, parse_yaml(text, self.path), self.world)


def _joined(text: str, sections: Mapping[str, Any]) -> str:
    ending = "\n" if text and not text.endswith("\n") else ""
    return f"{text}{ending}{as_yaml(sections) if sections else ''}"


def _copied(path: Path, keys: Sequence[str]) -> str:
    """Top-level parts of a task file, as their author wrote them."""
    text = read_text(path)
    lines = f"{text.rstrip()}\n".split("\n")
    starts = sorted((key.line - 1, str(key.value)) for key, _ in parse_yaml(text, path).pairs("the task"))
    if any(not lines[start].startswith(key) for start, key in starts):
        raise InputError(
            f"{path} cannot be copied from. Start each of its top-level keys on a line of its own."
        )
    ends = [start for start, _ in starts[1:]] + [len(lines) - 1]
    kept = [
        line
        for (start, key), end in zip(starts, ends, strict=True)
        if key in keys
        for line in lines[start:end]
    ]
    return "".join(f"{line}\n" for line in kept if not line.startswith("#"))


def _flow(text: str, number: int) -> Node:
    return parse_yaml("\n" * (number - 1) + text, _INPUT)


def _is_open(text: str) -> bool:
    bare = re.sub(r'"[^"]*"', "", text)
    return sum(map(bare.count, "[{")) > sum(map(bare.count, "]}"))


def _assignments(text: str, number: int) -> Node:
    here = Node(_INPUT, number, "")
    try:
        words = shlex.split(text)
    except ValueError:
        raise here.error("a quote is not closed. Close it, or put the value in the other kind.") from None
    pairs: dict[str, tuple[Node, Node]] = {}
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if not equals or name in pairs:
            raise here.error(f'{word!r} is not a new name=value. Quote spaces, as in address="9 Elm Road".')
        nested = value.startswith(("[", "{"))
        while nested and _is_open(value) and (more := next(rest, None)) is not None:
            value += f" {more}"
        node = _flow(value, number) if nested else Node(_INPUT, number, value, "plain" if value else "quoted")
        pairs[name] = (Node(_INPUT, number, name), node)
    return Node(_INPUT, number, pairs)
