"""Reading one task's YAML file."""

from msgspec import Struct
from msgspec.structs import replace

from statebox.state.backend import Snapshot
from statebox.tasks.expect import ExpectReader
from statebox.tasks.given import apply_given
from statebox.tasks.nodes import Node
from statebox.tasks.outcome import Expected, ReplyChecks, Standards
from statebox.tasks.scalars import json_value
from statebox.tasks.task import Call, Say, Step, Task, UserBrief
from statebox.tasks.world import World, content_hash

TASK_KEYS = ("given", "user", "expect", "reference", "reply", "tools", "tags", "domain")
USER_KEYS = ("opens", "wants", "knows")
REPLY_KEYS = ("mentions", "questions")


class TaskFile(Struct, frozen=True):
    task: Task
    start: Snapshot
    expect: tuple[Expected, ...] | None
    reply: ReplyChecks
    standards: Standards
    fields: dict[str, Node]
    """The file's top-level values, for messages that name a line."""


def read_task(id: str, document: Node, world: World) -> TaskFile:
    fields = document.fields("the task", TASK_KEYS, ("user",))
    absent = replace(document, value="", style="plain")
    start, rows = apply_given(fields.get("given", absent), world.seed, world.root)
    tools = frozenset(world.tools)
    if "tools" in fields:
        tools = frozenset(node.choice("tool", world.tools) for node in fields["tools"].items("`tools`"))
    user = _user(fields["user"])
    reply = _reply(fields.get("reply", absent))
    reader = ExpectReader(start, world.standards.ignore)
    expect = reader.read(fields["expect"]) if "expect" in fields else None
    reference = None
    if "reference" in fields:
        reference = tuple(read_step(node, world, tools) for node in fields["reference"].items("`reference`"))
    own = sorted(rows, key=lambda row: row[0]), tools, user
    task = Task(
        id=id,
        domain=fields["domain"].text("`domain`") if "domain" in fields else "",
        tags=tuple(tag.text("a tag") for tag in fields.get("tags", absent).one_or_more()),
        system=world.system,
        tools=world.specs(tools),
        user=user,
        reference=reference,
        needs_judge=bool(reply.questions),
        setup_hash=content_hash(world.setup_hash, *own),
        likeness=content_hash(world.parts_hash, *own),
        grading_hash=content_hash(world.grading_hash, expect, reference, reply),
    )
    # A computed column follows the rest of its row, so it is graded only where the task asks.
    standards = replace(world.standards, ignore=world.standards.ignore | (start.computed - reader.named))
    return TaskFile(task, start, expect, reply, standards, fields)


def read_step(node: Node, world: World, tools: frozenset[str]) -> Step:
    pairs = [(node, replace(node, value=""))] if isinstance(node.value, str) else node.pairs("a step")
    if len(pairs) != 1:
        raise node.error(
            "a step is one `tool: {arguments}` or one `say: text`. Indent arguments under the tool."
        )
    ((key, body),) = pairs
    if key.value == "say" and not (isinstance(body.value, dict) and "say" in tools):
        return Say(body.text("`say`"))
    name = key.choice("tool", world.tools)
    if name not in tools:
        raise key.error(f"{name} is not among this task's `tools`. Add it there.")
    parameters = world.tools[name].spec.parameters
    if not body.fields(f"the arguments of {name}", parameters["properties"]):
        return Call(name, {})
    return Call(name, json_value(body, parameters, parameters.get("$defs")))


def _user(node: Node) -> UserBrief:
    fields = node.fields("`user`", USER_KEYS, ("opens",))
    facts = fields["knows"].pairs("`knows`") if "knows" in fields else []
    return UserBrief(
        opens=fields["opens"].text("`opens`"),
        wants=fields["wants"].text("`wants`") if "wants" in fields else "",
        knows={
            name.text("a fact's name"): ", ".join(
                part.text(f"the fact {name.value!r}") for part in value.one_or_more() or [value]
            )
            for name, value in facts
        },
    )


def _reply(node: Node) -> ReplyChecks:
    fields = node.fields("`reply`", REPLY_KEYS)
    mentions = fields["mentions"].one_or_more() if "mentions" in fields else []
    questions: dict[str, bool] = {}
    for entry in fields["questions"].one_or_more() if "questions" in fields else []:
        if not isinstance(entry.value, dict):
            questions[entry.text("a question")] = True
            continue
        for question, answer in entry.pairs("`questions`"):
            passing = json_value(replace(answer, style="plain"), {"type": "boolean"})
            if not isinstance(passing, bool):
                raise answer.error(
                    "the answer that passes must be yes or no. Put a question with a colon in quotes."
                )
            questions[question.text("a question")] = passing
    return ReplyChecks(tuple(mention.text("a mention") for mention in mentions), questions)
