"""The `generate` call."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from statebox.arguments import StrPath, listed, require_count
from statebox.errors import InputError
from statebox.generating.folders import copy_world, own_folder, staged
from statebox.generating.sifting import Dropped, Sieve
from statebox.runs.progress import bar
from statebox.runs.wording import count
from statebox.suites.builtin import write_files
from statebox.tasks.world import World, load_world
from statebox.terminal import printable
from statebox.worlds.drawing import chosen_kinds, drafts
from statebox.worlds.settings import DIFFICULTIES, LANGUAGES, SPLITS, Settings, named
from statebox.worlds.source import builtin_files, builtin_kinds, read_kinds

MAX_COUNT = 1_000_000


class Generated(Struct, frozen=True):
    path: str
    tasks: int
    kinds: dict[str, int]
    """How many tasks each kind gave."""
    dropped: dict[str, Dropped]

    def __str__(self) -> str:
        width = max(map(len, self.kinds))
        lines = [f"{kind:{width}}  {number:>6,}" for kind, number in self.kinds.items()]
        lines.append(f"Wrote {count(self.tasks, 'checked task')} to {self.path}.")
        return printable("\n".join(lines))


def generate(
    world: StrPath,
    out: StrPath,
    *,
    count: int = 100,
    seed: int = 0,
    split: str = "train",
    difficulty: str | Sequence[str] = (),
    language: str | Sequence[str] = (),
    kind: str | Sequence[str] = (),
    progress: bool = False,
) -> Generated:
    """Write a suite of `count` distinct tasks that pass `check` to the new or empty folder `out`.

    `world` is a built-in world's name, or a folder with world.yaml, kinds.py and wordings.yaml. Each of
    `difficulty`, `language` and `kind` narrows the tasks to one name or several. `progress` draws a bar
    on standard error.
    """
    require_count("--count", count, MAX_COUNT)
    settings = Settings(
        seed=seed,
        split=_among("split", [split], SPLITS)[0],
        difficulties=_among("difficulty", difficulty, DIFFICULTIES),
        languages=_among("language", language, LANGUAGES),
        kinds=listed(kind),
    )
    folder = own_folder(world)
    name = folder.name if folder else str(world)
    kinds = chosen_kinds(read_kinds(folder) if folder else builtin_kinds(name), settings)
    made = {kind.name: 0 for kind in kinds}
    with staged(Path(out).expanduser().absolute()) as stage:
        loaded = _set_up(name, folder, stage)
        sieve = Sieve(loaded, {kind.name: drafts(name, kind, settings, loaded.now.date()) for kind in kinds})
        with bar("Drawing and checking", count, progress) as advance:
            for draft in sieve.take(count):
                write_files(stage, {f"tasks/{draft.id}.yaml": draft.text})
                made[draft.kind] += 1
                advance()
        if (total := sum(made.values())) < count:
            raise InputError(
                f"{name} gave only {total:,} distinct, valid tasks of the {count:,} asked for, "
                f"so nothing was written.\n{_explained(sieve.dropped)}"
            )
    if faulty := {kind: dropped for kind, dropped in sieve.dropped.items() if dropped.faulty}:
        print(f"warning: {printable(_explained(faulty))}", file=sys.stderr)
    return Generated(str(out), count, made, sieve.dropped)


def _explained(dropped: dict[str, Dropped]) -> str:
    return "\n".join(
        f"{kind}: dropped {d.faulty:,} faulty and {d.repeats:,} repeated draws. For example, {d.reason}"
        for kind, d in dropped.items()
    )


def _set_up(name: str, folder: Path | None, stage: Path) -> World:
    if folder is None:
        write_files(stage, builtin_files(name))
        return load_world(stage)
    load_world(folder)  # So that a fault is named in the user's own file.
    copy_world(folder, stage)
    try:
        return load_world(stage)
    except InputError as error:
        raise InputError(
            f"A copy of {folder} does not load. Move all that it needs into it. {error}"
        ) from None


def _among(what: str, names: str | Sequence[str], known: tuple[str, ...]) -> tuple[Any, ...]:
    """In their own order, so that the order of options does not change the tasks."""
    chosen = {named(what, name, known) for name in listed(names)}
    return tuple(name for name in known if name in chosen or not chosen)
