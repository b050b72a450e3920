"""Commands that grade trials: demo, run, replay and regrade."""

import shlex
from collections import Counter
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

from click import argument, option

import statebox
from statebox.cli import model_options, options
from statebox.cli.command import command, end, if_interrupted, runs_suite_code
from statebox.cli.options import repeatable
from statebox.cli.output import answer, json_text, say, tell
from statebox.cli.reports import print_report

if TYPE_CHECKING:
    from statebox.grading.verdict import Finding
    from statebox.runs.replay import Replayed

TRIALS_KEPT = "Finished trials are kept. Repeat the command to go on."


@command
def demo() -> None:
    """See a failure that looks like success, with a scripted agent and no key."""
    say(statebox.demo())


@command
@options.suite
@options.out("RUN", "The run file.", default="run.db")
@options.repeats(20)
@options.tasks
@option("--agent", metavar="NAME", help="Yours, as module:name or file.py:name; or reference, sloppy, idle.")
@option("--agent-command", metavar="COMMAND", help="Your agent as a program, with tools over MCP.")
@model_options.agent
@model_options.server_moved
@option("--local", is_flag=True, help="Load --model with transformers, in this process.")
@model_options.user_and_judge("--model", "--model")
@option("--refine", metavar="NAME", help="Hold replies to a floor: baseline, threshold, critical, external.")
@options.journey
@model_options.evaluator
@options.state_only
@option("--stop-early", is_flag=True, help="Skip a task's other repeats at its first failure.")
@option("--probe", is_flag=True, help="Stop each task once `select` can decide on it.")
@options.max_cost
@option("--faults", default=0.0, metavar="SHARE", help="The share of tool calls to disturb.")
@repeatable("--fault-kind", "fault_kinds", metavar="NAME", help="timeout, transient, empty or lost_reply.")
@option("--gate", is_flag=True, help="Report what the write gate would have done.")
@options.seed
@options.limits
@options.concurrency
@option("--workers", type=int, metavar="N", help="Processes that play trials.  [default: as many as pay]")
@option("--scheduler", metavar="ADDRESS", help="Play on this Dask cluster. Or its scheduler file.")
@repeatable("--send-env", metavar="VARIABLE", help="Send it to the cluster.")
@option("--shared-files", is_flag=True, help="The cluster sees the suite at the same path.")
@runs_suite_code
def run(local: bool, fault_kinds: tuple[str, ...], **given: Any) -> None:
    """Run an agent many times on each task. Repeat the command to resume.

    The user and the judge default to --model; with --agent and no model, to `scripted` and `none`.
    """
    kinds = [kind.strip() for listed in fault_kinds for kind in listed.split(",")]
    with if_interrupted(TRIALS_KEPT):
        result = (statebox.run_local if local else statebox.run)(**given, fault_kinds=kinds, progress=True)
    if result.stopped:
        tell(result.stopped)
    if given["probe"]:
        tell(f"Choose the tasks with: statebox select {shlex.quote(result.path.as_posix())} --out pool.json")
    elif result.path.exists():
        print_report(statebox.report(result.path))
    end(0 if result.complete else 3)


@command
@options.suite
@argument("trials", type=options.path, help="JSON Lines, plain or gzipped.")
@options.as_json
@options.state_only
@model_options.judge_alone
@options.concurrency
@runs_suite_code
def replay(as_json: bool, **given: Any) -> None:
    """Grade given tool calls and replies, with no agent and no user."""
    from statebox.runs.wording import count

    def show(result: "Replayed") -> None:
        official = f" (official: {result.official})" if result.official else ""
        heading = f"line {result.line}  {result.task}  {result.verdict}{official}"
        say(json_text(result) if as_json else _verdict_text(heading, result.findings, result.error))

    verdicts = Counter(result.verdict for result in statebox.replay(**given, on_result=show))
    if not as_json:
        each = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in ("pass", "fail", "error"))
        say(f"{count(verdicts.total(), 'trial')}: {each}")


@command
@options.run
@options.out("RUN", "The new run file. The old one is left as it is.", required=True)
@options.moved_suite
@options.as_json
@options.state_only
@model_options.judge_alone
@options.concurrency
@runs_suite_code
def regrade(as_json: bool, **given: Any) -> None:
    """Grade a run again after its expectations or rules changed. Lists the verdicts that moved."""
    from statebox.runs.wording import count

    with if_interrupted("Nothing was written."):
        result = statebox.regrade(**given)
    if result.judge_left_out:
        tell("The original had a judge. Its findings are left out of the new run.")
    if as_json:
        answer(result, as_json)
    else:
        for move in result.moved:
            official = (
                f" (official: {move.official_before} -> {move.official_after})" if move.official_after else ""
            )
            heading = f"{move.task} #{move.repeat}  {move.before} -> {move.after}{official}"
            say(_verdict_text(heading, move.findings, move.error))
        say(f"{len(result.moved):,} of {count(result.trials, 'verdict')} moved. Wrote {result.path}.")
    if not result.complete:
        tell("The new run is incomplete. `statebox run` with it as --out finishes it.")
        end(3)


def _verdict_text(heading: str, findings: Sequence["Finding"], error: str | None) -> str:
    lines = [f"{finding.kind}: {finding.message}" for finding in findings] + ([error] if error else [])
    return "\n".join([heading, *(indent(line, "    ") for line in lines)])
