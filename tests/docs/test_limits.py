"""The numbers in docs/limits.md are those in the source."""

import re
from pkgutil import resolve_name

import pytest

import statebox
from tests.docs.pages import ROOT, rows

# For each row, the constants or defaults behind its numbers, in their order.
SOURCES = {
    "A YAML, CSV, Python or policy file": "state.text.MAX_TEXT_BYTES",
    "Nesting in YAML": "tasks.nodes.MAX_DEPTH",
    "Values that YAML aliases repeat": "tasks.nodes.MAX_ALIASED_VALUES",
    "A name or key in YAML": "tasks.nodes._LONGEST_NAME",
    "Outcomes of the `either`s inside one option": "tasks.expect.MAX_NESTED_OPTIONS",
    "Faulty task files named at once": "suites.native.suite._MOST_FAULTS",
    "Steps of the search for a match, besides some for each row": "grading.grader._SEARCH_STEPS",
    "Changes shown to the judge": "grading.conclude._MOST_CHANGES_SHOWN",
    "A SQLite file or script, which each process holds in memory": "state.sqlite.seed.MAX_SEED_BYTES",
    "One statement of a script": "state.sqlite.seed.MAX_STATEMENT_SECONDS",
    "A step of a reference, or all rules on one trial": "suites.native.proof.CODE_SECONDS",
    "Tasks to generate": "generating.generate.MAX_COUNT",
    "Ids in a generated case": "worlds.case.MOST_IDS",
    "Faulty draws in a row, on one side of a kind": "generating.sifting.MAX_FAULTS_IN_A_ROW",
    "Draws in a row that repeat earlier tasks": "generating.sifting.MAX_REPEATS_IN_A_ROW",
    "A tool call (`--tool-seconds`)": "Limits.tool_seconds",
    "A tool's result": "tasks.toolbox.MAX_RESULT_CHARACTERS",
    "Rows that a query returns": "state.backend.MAX_ROWS_READ",
    "Rows that a call writes": "state.backend.MAX_ROWS_WRITTEN",
    "Nesting in a JSON cell": "grading.values._MAX_JSON_DEPTH",
    "A message from an MCP server": "tasks.servers.process.MAX_MESSAGE_BYTES",
    "Pages in an MCP server's list of tools": "tasks.servers.tools._MOST_PAGES",
    "Postgres clones in a process": "state.postgres.pool.MOST_CLONES",
    "An outside benchmark's silence, other than in a tool call": "suites.outside.process.ANSWER_SECONDS",
    "A trial (`--trial-seconds`)": "Limits.trial_seconds",
    "Repeats of a task (`-n`)": "runs.info.MOST_REPEATS",
    "Trials in a run": "runs.info.MOST_TRIALS",
    "Live trials (`--concurrency`)": "runs.concurrent.MOST_LIVE",
    "Processes (`--workers`)": "runs.run._MOST_PROCESSES",
    "What an `--agent-command` prints in a turn": "episode.command_agent.MOST_OUTPUT_BYTES",
    "Rounds of the user's own tool calls in a turn": "episode.episode.MAX_USER_TOOL_STEPS",
    "A stored trial": "runs.rows.MOST_TRIAL_BYTES",
    "A suite that is sent to a cluster": "runs.cluster.parcel.MOST_BYTES",
    "A JSON document or line to import or replay": "runs.inputs._LONGEST_TEXT",
    "A cell in exported CSV": "runs.export._LONGEST_CELL",
    "A report's page": "reporting.page.document.PAGE_BYTES",
    "A text on that page": "reporting.page.trials.TEXT_LENGTH",
    "A call's changed rows there": "reporting.page.trials.ROWS_PER_CALL",
    "A trial's findings there": "reporting.page.trials.FINDINGS",
    "A request (`request_seconds`)": "Model.request_seconds",
    "Retries (`retries`, `retry_seconds`)": "Model.retries Model.retry_seconds",
    "An OpenAI-compatible server's answer": "models.compatible._LARGEST_ANSWER",
    "A request": "hosting.listener.MOST_REQUEST_BYTES",
    "Calls in one action": "serving.protocol.MOST_CALLS",
    "Episodes at once (`--max-episodes`)": "serving.serve._MOST_EPISODES",
    "Calls in a draft": "gating.inputs.MOST_CALLS",
    "A gated call's arguments": "gating.inputs.MOST_ARGUMENT_BYTES gating.inputs.MOST_DEPTH",
    "A name or an idempotency key": "gating.inputs.LONGEST_LABEL",
    "A count of rows in the terms": "tasks.gate_terms.MOST_ROWS",
    "A lock or a statement; on SQLite, twice this for all of a draft's calls": "state.live.WAIT_SECONDS",
    "Drafts or events to list (`--limit`)": "gating.gate._MOST_LISTED",
    "A file of complaints": "refining.complaints._LARGEST_FILE",
    "A complaint": "refining.complaints.LONGEST_COMPLAINT",
    "A journey": "rewriting.journey.MOST_STAGES rewriting.journey.MOST_ITERATIONS",
    "Training steps": "training.recipe.MOST_STEPS",
    "Rollouts in a step": "runs.concurrent.MOST_LIVE",
    "`--context` and `--max-tokens`": "training.recipe._MOST_TOKENS",
}
STATED = {what: limit for what, limit, _ in rows(ROOT / "docs/limits.md") if limit}
DEFAULTS = {"Limits": statebox.Limits(), "Model": statebox.Model("any")}
UNITS = {"KB": 2**10, "MB": 2**20, "GB": 2**30, "million": 10**6}


def value_of(name):
    home, _, field = name.partition(".")
    return getattr(DEFAULTS[home], field) if home in DEFAULTS else resolve_name(f"statebox.{name}")


def test_each_row_has_a_source():
    assert set(STATED) == set(SOURCES)


@pytest.mark.parametrize("what", SOURCES)
def test_a_stated_limit_is_the_real_one(what):
    numbers = re.findall(r"(\d[\d,]*) ?(\w*)", STATED[what])
    stated = [int(digits.replace(",", "")) * UNITS.get(unit, 1) for digits, unit in numbers]
    assert stated == [value_of(name) for name in SOURCES[what].split()]
