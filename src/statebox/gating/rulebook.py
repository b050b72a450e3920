"""A suite's tools and law, read against the live database in place of the suite's own."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from statebox.errors import InputError, TrialError, did_you_mean
from statebox.gating.keys import KeyNames
from statebox.grading.audit import Audit, audit, oversize
from statebox.grading.history import Lens
from statebox.grading.path import forbidden_moves
from statebox.grading.rules import rule_findings
from statebox.state.backend import StateLostError
from statebox.state.change import Change
from statebox.state.live import Live
from statebox.tasks.effects import Effect, declared
from statebox.tasks.modules import load_code
from statebox.tasks.sources import named_file
from statebox.tasks.toolbox import Tool
from statebox.tasks.world import content_hash, read_law, world_fields, world_file
from statebox.worlds import WORLDS


class GatedSuite:
    """It reads neither the tasks nor the world's `database`."""

    def __init__(self, suite: str | PathLike[str]) -> None:
        self.root = _root(suite)
        self.fields = world_fields(self.root)
        if isinstance(self.fields["tools"].value, dict):
            raise self.fields["tools"].error(
                "an MCP server writes to the database by itself, so its calls cannot be drafted or rolled "
                "back. Only Python tools that use the `db` they are given can be gated."
            )
        code = load_code(named_file(self.fields["tools"], "tools"), "tool")
        self.tools = {name: Tool(function) for name, function in code.functions.items()}
        self.tools_hash = content_hash(code.sources)[:16]
        if not any(tool.takes_database for tool in self.tools.values()):
            raise self.fields["tools"].error(
                "no tool takes `db`, so the gate would see none of their writes. Only tools that reach the "
                "database through the `db` they are given can be gated."
            )

    def unknown_tool(self, name: str) -> str | None:
        return (
            None
            if name in self.tools
            else f"there is no tool called {name!r}. {did_you_mean(name, self.tools)}"
        )

    def portable(self, effect: Effect) -> Effect:
        """With its file named from the suite's folder, which may lie elsewhere on an approver's machine."""
        file = Path(effect.file).resolve()
        return replace(
            effect, file=(file.relative_to(self.root) if file.is_relative_to(self.root) else file).as_posix()
        )

    def effect_function(self, effect: Effect) -> Callable[..., object] | None:
        known = {
            self.portable(Effect(*place, {})).file: f
            for place, f in declared.items()
            if place[1] == effect.name
        }
        return known.get(effect.file)


class Rulebook:
    """Good for as long as the database keeps its `shape`."""

    def __init__(self, suite: GatedSuite, live: Live) -> None:
        self.law = read_law(suite.fields, live.schema)
        self.lens = Lens(self.law.schema, self.law.standards)
        self.key_names = KeyNames(self.law.schema)
        self._live = live

    def audit(self, journal: Sequence[Change], effects: Sequence[Effect]) -> Audit:
        """Call it while the journal's writes stand. A rule that cannot be asked counts as broken."""
        law = self.law
        broken = [finding.message for finding in forbidden_moves(journal, self.lens)]
        try:
            if law.rules and not oversize(law.terms, journal):
                with self._live.rewinding(law.standards.ignore) as walker:
                    found = rule_findings(law.rules, walker, journal)
                broken += [finding.message for finding in sorted(found, key=lambda one: one.call or 0)]
        except StateLostError:
            raise
        except TrialError as error:
            broken.append(str(error))
        return audit(law.terms, journal, effects, broken)


def _root(suite: str | PathLike[str]) -> Path:
    given = Path(suite).expanduser().resolve()
    root = given.parent if given.name in ("world.yaml", "world.yml") else given
    if world_file(root).is_file():
        return root
    if str(suite) in WORLDS:
        from statebox.suites.builtin import world_folder

        return world_folder(str(suite))
    raise InputError(
        f"{suite} has no world.yaml. Give a suite's folder: an outside benchmark's tools keep their own "
        "state, so they cannot be gated."
    )
