import asyncio
import gzip
import json

import pytest

import statebox
from tests.models.server import ModelServer
from tests.runs.support import command, competent, notes_suite
from tests.shop import SHOP

TRIALS = SHOP / "trials.jsonl"


def write_lines(path, *lines):
    path.write_text("".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines))
    return path


def note(text, reply="I wrote it."):
    return {"task": "one", "calls": [{"name": "write_note", "arguments": {"text": text}}], "reply": reply}


def test_each_of_the_shop_s_trials_gets_its_verdict_and_kinds(capsys):
    result = command(capsys, "replay", SHOP, TRIALS, "--json")
    given = [json.loads(line) for line in TRIALS.read_text().splitlines()]
    graded = [json.loads(line) for line in result.out.splitlines()]
    assert result.code == 0
    assert [(g["task"], g["verdict"], {f["kind"] for f in g["findings"]}, g["official"]) for g in graded] == [
        (line["task"], line["right"]["verdict"], set(line["right"]["kinds"]), None) for line in given
    ]


def test_a_list_of_dicts_is_graded_as_its_file_is():
    given = [json.loads(line) for line in TRIALS.read_text().splitlines()]
    assert statebox.replay(SHOP, given) == statebox.replay(SHOP, TRIALS)
    assert statebox.replay(SHOP, []) == []
    with pytest.raises(statebox.InputError, match="Trial 2: Expected `object`"):
        statebox.replay(SHOP, [given[0], 7])


def test_gzip_a_byte_order_mark_crlf_and_blank_lines_change_nothing(tmp_path):
    (tmp_path / "trials").write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + TRIALS.read_bytes().replace(b"\n", b"\r\n\r\n"))
    )
    plain, saved = statebox.replay(SHOP, TRIALS), statebox.replay(SHOP, tmp_path / "trials")
    assert [result.findings for result in saved] == [result.findings for result in plain]
    assert saved[1].line == 3


def test_questions_are_errors_with_no_judge_and_results_keep_their_order_with_one(tmp_path):
    async def slow_on_the_first(request):
        first = "first" in request["messages"][-1]["content"]
        await asyncio.sleep(0.05 * first)
        return competent(request, judge_says="no" if first else "yes")

    suite = notes_suite(tmp_path, more="reply: {questions: [Was it polite]}")
    trials = write_lines(tmp_path / "trials", note("one", "first"), note("one"), note("wrong"))

    def verdicts(**options):
        return [result.verdict for result in statebox.replay(suite, trials, **options)]

    assert verdicts() == ["error", "error", "fail"]
    assert verdicts(state_only=True) == ["pass", "pass", "fail"]
    with ModelServer(slow_on_the_first) as server:
        assert verdicts(judge_model=server.model()) == ["fail", "pass", "fail"]
    assert len(server.requests) == 2


def test_only_the_named_tasks_load_and_a_tool_cannot_print_into_the_results(tmp_path, capsys):
    suite = notes_suite(tmp_path)
    (suite / "tasks" / "broken.yaml").write_text("[")
    trials = write_lines(tmp_path / "trials", {"task": "one", "calls": [{"name": "whoami"}]}, {"task": "one"})
    result = command(capsys, "replay", suite, trials, "--json")
    assert [json.loads(line)["verdict"] for line in result.out.splitlines()] == ["fail", "fail"]


def test_text_output_names_lines_and_findings(capsys):
    shown = command(capsys, "replay", SHOP, TRIALS).out
    assert "line 5  fix-address  fail\n    missing:" in shown
    assert shown.endswith("19 trials: 8 pass, 11 fail, 0 error\n")


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ('{"task": "one", "calls": [', "truncated"),
        ("[1]", "object"),
        pytest.param("[" * 100_000, "nests too deep", id="deep"),
        ({"calls": []}, "`task`"),
        ({"task": "one", "tool_calls": []}, "`calls`"),
        ({"task": "one", "steps": [{"name": "write_note"}]}, "`calls`"),
        ({"task": "one", "calls": [{"name": "write_note", "with": {"text": "one"}}]}, "`arguments`"),
        ({"task": "one", "calls": [{"arguments": {}}]}, "`name`"),
        ({"task": "one", "calls": [{"name": "write_note", "args": {}}]}, "`arguments`"),
        ({"task": "once", "calls": []}, "Did you mean 'one'"),
        ({"task": "o*", "calls": []}, "no task's id"),
    ],
)
def test_a_bad_line_is_named_with_its_number_before_any_result(tmp_path, capsys, bad, named):
    result = command(
        capsys, "replay", notes_suite(tmp_path), write_lines(tmp_path / "t", note("one"), "", bad)
    )
    assert (result.code, result.out) == (2, "")
    assert "line 3: " in result.err
    assert named in result.err


@pytest.mark.parametrize(
    ("content", "named"),
    [
        pytest.param(b'[\n{"task": "one"}\n]', "JSON list", id="list"),
        pytest.param(b"", "no trials", id="empty"),
        pytest.param(gzip.compress(TRIALS.read_bytes())[:-30], "cut off", id="cut"),
        pytest.param("{}".encode("utf-16"), "UTF-8", id="utf-16"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, content, named):
    (tmp_path / "trials").write_bytes(content)
    with pytest.raises(statebox.InputError, match=named):
        statebox.replay(SHOP, tmp_path / "trials")
