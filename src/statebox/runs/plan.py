"""All that a process needs to play any trial of a run."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from statebox.episode.episode import Limits
from statebox.episode.faults import Faults
from statebox.episode.suite import Suite
from statebox.episode.trial import Role
from statebox.rewriting.agent import Refining
from statebox.runs.cast import Cast, Settings, choose_refiners
from statebox.runs.info import RunInfo, TaskInfo, stamp


class Plan(Struct, frozen=True, kw_only=True):
    cast: Cast
    select: tuple[str, ...]
    limits: Limits
    seed: int
    state_only: bool
    faults: Faults | None
    refining: Refining | None = None
    gate: bool = False

    def refined(self, refining: Refining, settings: Mapping[Role, Settings]) -> "Plan":
        """This plan, with the agent's replies held to a floor."""
        writer, evaluator = choose_refiners([refining.condition], settings)
        cast = replace(self.cast, evaluator=evaluator, rewriter=None if writer == self.cast.agent else writer)
        return replace(self, cast=cast, refining=refining)

    def describe(self, suite: Suite, repeats: int, stop_early: bool) -> RunInfo:
        usual = asdict(Limits())
        limits = {name: value for name, value in asdict(self.limits).items() if value != usual[name]}
        settings: dict[str, Any] = {"limits": limits, "seed": self.seed, "state_only": self.state_only}
        if self.faults:
            settings["faults"] = self.faults
        if self.refining:
            settings["refine"] = self.refining.settings()
        if self.gate:
            from statebox.runs.gated import terms_hash

            settings["gate"] = terms_hash(suite)
        return RunInfo(
            suite=suite.name,
            suite_path=str(suite.path),
            provenance=suite.provenance,
            **describe_content(suite),
            repeats=repeats,
            players=self.cast.players(),
            settings=msgspec.json.decode(msgspec.json.encode(settings)),
            stop_early=stop_early,
            **stamp(),
        )


def describe_tasks(suite: Suite) -> tuple[TaskInfo, ...]:
    return tuple(
        TaskInfo(t.id, t.domain, t.tags, t.setup_hash, t.grading_hash, t.likeness)
        for t in suite.tasks.values()
    )


def describe_content(suite: Suite) -> dict[str, Any]:
    """Fields of RunInfo. Only a suite in our own format has a world."""
    world, ignored = getattr(suite, "parts", {}), getattr(suite, "ignored_tables", ())
    return {"tasks": describe_tasks(suite), "world": world, "ignored_tables": ignored}
