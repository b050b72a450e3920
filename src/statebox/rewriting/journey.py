"""The journey file: stages, rubrics, the floor and the iteration limit."""

from pathlib import Path

from msgspec import Struct

from statebox.arguments import StrPath
from statebox.errors import InputError
from statebox.tasks.nodes import Node, read_yaml
from statebox.tasks.scalars import number

BUILT_IN = Path(__file__).with_name("journey.yaml")
LOWEST, HIGHEST = 1, 10
MOST_ITERATIONS = 50
MOST_STAGES = 50
_FLOOR = f"a number from {LOWEST} to {HIGHEST}"
_ITERATIONS = f"a whole number from 1 to {MOST_ITERATIONS}"


class Stage(Struct, frozen=True):
    name: str
    goal: str
    rubric: str


class Journey(Struct, frozen=True):
    floor: float
    max_iterations: int
    stages: tuple[Stage, ...]
    reply: Stage
    """What an agent's replies are held to."""


def load_journey(
    path: StrPath | None = None, floor: float | None = None, max_iterations: int | None = None
) -> Journey:
    """The built-in journey, with each key that the file gives in place of its own, then the two options."""
    given = _keys_in(BUILT_IN) | ({} if path is None else _keys_in(Path(path).expanduser()))
    if floor is None:
        floor = number(given["floor"].text("`floor`").strip())
        if not _is_floor(floor):
            raise given["floor"].error(f"`floor` must be {_FLOOR}; got {given['floor'].value}.")
    elif not _is_floor(floor):
        raise InputError(f"--floor must be {_FLOOR}; got {floor}.")
    limit: float | None = max_iterations
    if limit is None:
        node = given["max_iterations"]
        limit = number(node.text("`max_iterations`").strip())
        if limit not in range(1, MOST_ITERATIONS + 1):
            raise node.error(f"`max_iterations` must be {_ITERATIONS}; got {node.value}.")
    elif limit not in range(1, MOST_ITERATIONS + 1):
        raise InputError(f"--max-iterations must be {_ITERATIONS}; got {limit}.")
    assert floor is not None and limit is not None
    reply = given["reply"].fields("`reply`", ("goal", "rubric"), ("goal", "rubric"))
    return Journey(float(floor), int(limit), _stages(given["stages"]), _stage("reply", reply))


def _is_floor(value: object) -> bool:
    return isinstance(value, int | float) and LOWEST <= value <= HIGHEST


def _keys_in(path: Path) -> dict[str, Node]:
    root = read_yaml(path)
    if not (given := root.fields("the journey", Journey.__struct_fields__)):
        raise root.error("the journey is empty. Give it `floor`, `max_iterations`, `stages` or `reply`.")
    return given


def _stages(node: Node) -> tuple[Stage, ...]:
    items = node.items("`stages`")
    if not 1 <= len(items) <= MOST_STAGES:
        raise node.error(f"a journey has 1 to {MOST_STAGES} stages; this one has {len(items)}.")
    stages: dict[str, Stage] = {}
    for item in items:
        fields = item.fields("a stage", Stage.__struct_fields__, Stage.__struct_fields__)
        name = fields["name"].text("a stage's `name`").strip()
        if name in stages:
            raise fields["name"].error(f"two stages are called {name!r}. Rename one.")
        stages[name] = _stage(name, fields)
    return tuple(stages.values())


def _stage(name: str, fields: dict[str, Node]) -> Stage:
    rubric = fields["rubric"]
    if isinstance(rubric.value, list) and rubric.value:
        text = "\n".join(f"- {point.text('a point of the rubric').strip()}" for point in rubric.value)
    else:
        text = rubric.text("`rubric`").strip()
    return Stage(name, fields["goal"].text("`goal`").strip(), text)
