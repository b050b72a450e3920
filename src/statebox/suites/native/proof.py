"""Running a task's reference at load, to settle its outcome and to prove that it can be passed."""

from collections.abc import Collection
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statebox.episode.suite import Criteria
from statebox.errors import InputError, TrialError
from statebox.grading.derive import outcome_of
from statebox.grading.grader import Grader
from statebox.grading.history import Lens
from statebox.grading.mentions import is_mentioned
from statebox.grading.rules import rule_findings
from statebox.grading.verdict import Finding
from statebox.state.backend import StateLostError, Store
from statebox.state.change import Change
from statebox.state.real_time import holds_real_date, is_real_time
from statebox.state.schema import Schema
from statebox.tasks.task import Call, Say
from statebox.tasks.task_file import TaskFile
from statebox.tasks.threads import run_within
from statebox.tasks.toolbox import Answer
from statebox.tasks.world import World

CODE_SECONDS = 60.0
_ADVICE = "List it in the world's `ignore`, or in `generated` if it is an id that other rows refer to."


class ProvenTask(Struct, frozen=True):
    file: TaskFile
    criteria: Criteria
    grader: Grader


def prove(file: TaskFile, world: World) -> ProvenTask:
    if file.expect is None and not file.task.reference:
        raise file.fields.get("reference", file.fields["user"]).error(
            "the task has neither `expect` nor steps in `reference`. Add one; `expect: []` means no change."
        )
    if file.task.reference is None:
        assert file.expect is not None
        criteria = Criteria(world.schema, file.standards, file.expect)
        return ProvenTask(file, criteria, Grader(world.schema, file.standards, file.expect, reference=[]))
    journal, _ = _run_reference(file, world, luck=0)
    keyed = {c.table for c in journal if c.before is None and file.start.schema[c.table].generated}
    try:
        again, supplied = _run_reference(file, world, luck=1, watch=keyed)
    except InputError:
        # A step may name a random key, which other luck does not draw.
        again, supplied = _run_reference(file, world, luck=0, watch=keyed)
    schema = _without_generated(world.schema, supplied - world.declared_generated)
    try:
        expect = outcome_of(journal, schema, file.standards) if file.expect is None else file.expect
        grader = Grader(schema, file.standards, expect, reference=journal)
        proven = ProvenTask(file, Criteria(schema, file.standards, expect), grader)
        _require_steady(proven, world, journal, again)
        _require_pass(proven, world, journal)
    except TrialError as error:
        raise file.fields["reference"].error(f"the reference cannot be graded. {error}") from None
    return proven


def call_within_limit(world: World, store: Store, call: Call, number: int) -> Answer:
    """Raises TimeoutError, after which the store must be left alone."""
    try:
        return run_within(CODE_SECONDS, lambda: world.tools[call.name].call(store, call.arguments, number))
    except (TimeoutError, KeyboardInterrupt):
        store.stop()
        raise


def _run_reference(
    file: TaskFile, world: World, luck: int, watch: Collection[str] = ()
) -> tuple[list[Change], set[str]]:
    """Its journal, and the keys in `watch` tables that it supplied itself."""
    store = file.start.open(luck)
    supplied = store.watch_keys(watch) if watch else set()
    journal: list[Change] = []
    steps = zip(file.task.reference or (), file.fields["reference"].one_or_more(), strict=True)
    calls = [(index, step, node) for index, (step, node) in enumerate(steps, 1) if isinstance(step, Call)]
    for number, (index, call, node) in enumerate(calls, 1):
        step = f"step {index} of the reference, {call.name},"
        try:
            answer = call_within_limit(world, store, call, number)
        except TimeoutError:
            raise node.error(f"{step} did not return in {CODE_SECONDS:g} seconds. Mend the tool.") from None
        except StateLostError as error:
            store.close()
            raise node.error(f"{step} could not be run. {error}") from None
        if answer.failed:
            store.close()
            raise node.error(
                f"{step} failed: {answer.text.rstrip('.')}. Mend the step, the rows or the tool."
            )
        journal += answer.changes
    store.close()
    return journal, supplied


def _without_generated(schema: Schema, natural: set[str]) -> Schema:
    if not natural:
        return schema
    return {
        name: replace(table, generated=frozenset(c for c in table.generated if f"{name}.{c}" not in natural))
        for name, table in schema.items()
    }


def _require_pass(task: ProvenTask, world: World, journal: list[Change]) -> None:
    findings = task.grader.findings(journal)
    if world.rules:
        try:
            findings += run_within(CODE_SECONDS, lambda: rule_findings(world.rules, task.file.start, journal))
        except TimeoutError:
            raise TrialError(f"The world's rules ran for over {CODE_SECONDS:g} seconds.") from None
    said = [step.text for step in task.file.task.reference or () if isinstance(step, Say)]
    findings += [
        Finding("reply", f"no `say` step mentions {phrase!r}")
        for phrase in task.file.reply.mentions
        if not any(is_mentioned(phrase, text) for text in said)
    ]
    if findings:
        listed = "".join(f"\n  {finding.kind}: {finding.message}" for finding in findings[:5])
        raise task.file.fields["reference"].error(
            f"the reference does not pass its own task. Mend it, or what the task expects.{listed}"
        )


def _require_steady(task: ProvenTask, world: World, journal: list[Change], again: list[Change]) -> None:
    """No trial could pass an outcome that holds a random value or the time at which the task was loaded."""
    where = task.file.fields["reference"]
    if journal != again and (findings := task.grader.findings(again)) and not task.grader.findings(journal):
        differing = {
            name
            for first, second in zip(_graded_cells(task, journal), _graded_cells(task, again), strict=False)
            for name in {first[0], second[0]}
            if first != second
        }
        blamed = {f"{finding.table}.{finding.column}" for finding in findings} & differing or differing
        names = ", ".join(sorted(blamed)) or "its rows"
        raise where.error(
            f"running the reference twice gives different values in {names}, "
            f"as a random token or the real clock would. {_ADVICE}"
        )
    if task.file.expect is None and not is_real_time(world.now.isoformat()):
        # A date that the task itself names, or works out, is today's only by chance.
        is_suspect = world.tools_read_the_clock and not holds_real_date(world.now.date().isoformat())
        named = repr(task.file.task.reference)
        for name, value in _graded_cells(task, journal):
            if is_real_time(value) or (is_suspect and holds_real_date(value) and value not in named):
                raise where.error(
                    f"the reference writes the real time into {name}. Have the tool use the frozen clock "
                    f"(SQL's CURRENT_TIMESTAMP). Or: {_ADVICE}"
                )


def _graded_cells(task: ProvenTask, journal: list[Change]) -> list[tuple[str, Any]]:
    lens = Lens(task.criteria.schema, task.criteria.standards)
    return [
        (f"{change.table}.{column}", value)
        for change in journal
        for column, value in (change.after or {}).items()
        if change.before is None or change.before[column] != value
        if lens.graded(change.table, column) and not lens.made_up(change.table, column)
    ]
