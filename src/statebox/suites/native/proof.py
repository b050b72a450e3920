"""Running a task's reference at load, to settle its outcome and to prove that it can be passed."""

import time
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from statebox.episode.suite import Criteria
from statebox.errors import InputError, TrialError
from statebox.grading.derive import outcome_of
from statebox.grading.grader import Grader
from statebox.grading.history import Lens
from statebox.grading.mentions import unmentioned
from statebox.grading.rules import rule_findings
from statebox.grading.values import is_number, shown
from statebox.grading.verdict import Finding
from statebox.state.backend import StateLostError, Store
from statebox.state.change import Change
from statebox.state.real_time import holds_real_date, is_real_time
from statebox.suites.native.chance import (
    differing_columns,
    may_follow_the_clock,
    with_keys_settled,
    written_cells,
)
from statebox.tasks.new_values import unknown_new_value, with_new_values
from statebox.tasks.outcome import Equals, Expected, Insert, Update
from statebox.tasks.scalars import respelt
from statebox.tasks.task import Call, Say, Step
from statebox.tasks.task_file import TaskFile
from statebox.tasks.threads import run_within
from statebox.tasks.toolbox import Answer
from statebox.tasks.world import World

CODE_SECONDS = 60.0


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
    started = time.time()
    journal, _ = _run_reference(file, world, luck=0)
    again, supplied = _run_again(file, world, journal, started) if journal else ([], set())
    varying = differing_columns(journal, again)
    schema = with_keys_settled(world.schema, supplied - world.declared_generated, varying)
    standards = replace(file.standards, numeric=file.standards.numeric | _decimal_texts(file, world, journal))
    try:
        exact = outcome_of(journal, schema, standards) if varying or file.expect is None else ()
        expect = exact if file.expect is None else file.expect
        grader = Grader(schema, standards, expect, reference=journal)
        unsteady = (varying & _pinned(exact)) | _real_times(file, world, journal, Lens(schema, standards))
        _require_steady(file, grader, journal, again, unsteady)
        _require_pass(file, grader, world, journal)
    except TrialError as error:
        raise file.fields["reference"].error(f"the reference cannot be graded. {error}") from None
    # `check` compares trials with the reference, and must not blame a task for what differs by itself.
    comparable = replace(standards, ignore=standards.ignore | unsteady)
    return ProvenTask(replace(file, fields={}), Criteria(schema, comparable, expect), grader)


def call_within_limit(
    world: World, store: Store, call: Call, number: int, journal: Sequence[Change]
) -> Answer:
    """Raises TimeoutError, after which the store must be left alone."""
    arguments = with_new_values(call.arguments, journal)
    if unknown := unknown_new_value(arguments, world.schema):
        return Answer(f"no earlier step inserts the row that {shown(unknown)} names", "error")
    try:
        return run_within(CODE_SECONDS, lambda: world.tools[call.name].call(store, arguments, number))
    except (TimeoutError, KeyboardInterrupt):
        store.stop()
        raise


def _run_reference(
    file: TaskFile, world: World, luck: int, watch: Collection[str] = (), steps: Sequence[Step] = ()
) -> tuple[list[Change], set[str]]:
    """Its journal, and the keys in `watch` tables that it supplied itself."""
    store = file.start.open(luck)
    supplied = store.watch_keys(watch) if watch else set()
    journal: list[Change] = []
    written = zip(steps or file.task.reference or (), file.fields["reference"].one_or_more(), strict=True)
    calls = [(index, step, node) for index, (step, node) in enumerate(written, 1) if isinstance(step, Call)]
    for number, (index, call, node) in enumerate(calls, 1):
        step = f"step {index} of the reference, {call.name},"
        try:
            answer = call_within_limit(world, store, call, number, journal)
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


def _run_again(
    file: TaskFile, world: World, journal: list[Change], started: float
) -> tuple[list[Change], set[str]]:
    """With other random values and, if that may matter, in another second."""
    if world.tools_read_the_clock or world.is_served:
        named = repr(file.task.reference)
        if any(may_follow_the_clock(v, started) and str(v) not in named for _, v in written_cells(journal)):
            time.sleep(max(0, int(started) + 1.01 - time.time()))
    keyed = {c.table for c in journal if c.before is None and file.start.schema[c.table].generated}
    try:
        return _run_reference(file, world, luck=1, watch=keyed)
    except InputError:
        # A step may name a random key, which other luck does not draw.
        return _run_reference(file, world, luck=0, watch=keyed)


def _decimal_texts(file: TaskFile, world: World, journal: list[Change]) -> set[str]:
    """The columns in which a `Decimal` is kept as text, so that an agent's 10.5 differs from 10.50."""
    if not any(isinstance(value, str) and is_number(value) for _, value in written_cells(journal)):
        return set()
    steps = tuple(
        replace(step, arguments=respelt(step.arguments, world.tools[step.name].spec.parameters))
        if isinstance(step, Call)
        else step
        for step in file.task.reference or ()
    )
    if steps == file.task.reference:
        return set()
    try:
        other, _ = _run_reference(file, world, luck=0, steps=steps)
    except InputError:
        return set()
    return differing_columns(journal, other) - differing_columns(journal, other, as_numbers=True)


def _require_pass(file: TaskFile, grader: Grader, world: World, journal: list[Change]) -> None:
    findings = grader.findings(journal)
    if world.rules:
        try:
            findings += run_within(CODE_SECONDS, lambda: rule_findings(world.rules, file.start, journal))
        except TimeoutError:
            raise TrialError(f"The world's rules ran for over {CODE_SECONDS:g} seconds.") from None
    said = [step.text for step in file.task.reference or () if isinstance(step, Say)]
    findings += [
        Finding("reply", f"no `say` step mentions {phrase!r}")
        for phrase in unmentioned(file.reply.mentions, said)
    ]
    if findings:
        listed = "".join(f"\n  {finding.kind}: {finding.message}" for finding in findings[:5])
        raise file.fields["reference"].error(
            f"the reference does not pass its own task. Mend it, or what the task expects.{listed}"
        )


def _require_steady(
    file: TaskFile, grader: Grader, journal: list[Change], again: list[Change], unsteady: set[str]
) -> None:
    """No trial could pass an outcome that holds a random value or the time at which the task was loaded."""
    if file.expect is None and unsteady:
        blamed = unsteady
    elif journal == again and not unsteady:
        return
    else:
        first, second = grader.findings(journal), grader.findings(again)
        blamed = {f"{finding.table}.{finding.column}" for finding in (*first, *second)} & unsteady
        if not blamed and (first or not second):
            return
    names = ", ".join(sorted(blamed or differing_columns(journal, again))) or "its rows"
    raise file.fields["reference"].error(
        f"the reference writes a random value or the real time into {names}, "
        "which no trial could repeat. List it in the world's `ignore`, or in `generated` if it is an id. "
        "A tool can take the time from SQL's CURRENT_TIMESTAMP, which stands still."
    )


def _real_times(file: TaskFile, world: World, journal: list[Change], lens: Lens) -> set[str]:
    if is_real_time(world.now.isoformat()):
        return set()
    # A date that the task itself names, or works out, is today's only by chance.
    is_suspect = world.tools_read_the_clock and not holds_real_date(world.now.date().isoformat())
    return {
        name
        for name, value in written_cells(journal)
        if is_real_time(value) or (is_suspect and holds_real_date(value))
        if str(value) not in repr(file.task.reference)
        if lens.graded(*(cell := name.rsplit(".", 1))) and not lens.made_up(*cell)
    }


def _pinned(outcome: Sequence[Expected]) -> set[str]:
    return {
        f"{item.table}.{column}"
        for item in outcome
        if isinstance(item, Insert | Update)
        for column, matcher in item.values.items()
        if isinstance(matcher, Equals)
    }
