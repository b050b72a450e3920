import pytest

import statebox
from statebox import InputError
from statebox.runs.file import RunFile
from tests.models.server import ModelServer, calls
from tests.runs.support import (
    ALONE,
    command,
    competent,
    info_of,
    is_opening,
    notes_suite,
    questions_in,
    stored,
)

LENIENT = "expect: [{insert: notes, values: {text: {any: true}}}]"


def misspells(request):
    return calls(("write_note", {"text": "won"})) if is_opening(request) else competent(request)


def test_verdicts_that_moved_are_listed_and_the_original_is_kept(tmp_path, capsys):
    old, new = tmp_path / "old", tmp_path / "new"
    with ModelServer(misspells) as server:
        options = {"model": server.model(), "n": 2, **ALONE}
        statebox.run(notes_suite(tmp_path, ["one", "two"]), out=old, **options)
        before, server.requests = old.read_bytes(), []
        suite = notes_suite(tmp_path, ["one"], LENIENT)
        result = command(capsys, "regrade", old, "--out", new)
        assert statebox.run(suite, out=new, **options).complete
    assert result.code == 0
    assert result.out.startswith("one #1  fail -> pass\none #2  fail -> pass\n2 of 4 verdicts moved.")
    assert (old.read_bytes(), server.requests) == (before, [])
    assert [trial.messages for trial in stored(new)] == [trial.messages for trial in stored(old)]
    with pytest.raises(InputError, match="already exists"):
        statebox.regrade(old, old)


def test_a_changed_setup_is_refused_and_a_moved_suite_can_be_named(tmp_path):
    old = statebox.run(suite := notes_suite(tmp_path), agent="idle", n=1, out=tmp_path / "old").path
    moved = suite.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="--suite"):
        statebox.regrade(old, tmp_path / "new")
    with pytest.raises(InputError, match="changed in: one"):
        statebox.regrade(old, tmp_path / "new", suite=notes_suite(tmp_path, policy="Be brief."))
    assert statebox.regrade(old, tmp_path / "new", suite=moved).moved == []


def test_a_judge_s_findings_are_kept_with_no_new_call(tmp_path, capsys):
    old = tmp_path / "old"
    with ModelServer(lambda request: competent(request, judge_says="no")) as server:
        statebox.run(notes_suite(tmp_path), model=server.model(), n=2, out=old)
        notes_suite(tmp_path, more=LENIENT)
        server.requests = []
        statebox.regrade(old, tmp_path / "a")
        statebox.regrade(tmp_path / "a", tmp_path / "b", judge_model=server.model())
        assert server.requests == []
        assert stored(tmp_path / "b") == stored(old)
        assert [finding.kind for finding in stored(old)[0].findings] == ["reply"]

        server.script = competent
        assert len(statebox.regrade(old, tmp_path / "c", judge_model=server.model("other")).moved) == 2
    left_out = command(capsys, "regrade", old, "--out", tmp_path / "d", "--judge-model", "none")
    assert "findings are left out" in left_out.err
    assert "judge" not in info_of(tmp_path / "d").players


def test_a_state_that_now_passes_needs_the_judge(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    with ModelServer(misspells) as server:
        statebox.run(notes_suite(tmp_path), model=server.model(), n=2, out=old)
        notes_suite(tmp_path, more=LENIENT)
        with pytest.raises(InputError, match="--judge-model"):
            statebox.regrade(old, new)
        assert sorted(path.name for path in tmp_path.iterdir()) == ["notes", "old"]
        server.requests = []
        assert [move.after for move in statebox.regrade(old, new, judge_model=server.model()).moved] == [
            "pass"
        ] * 2
    assert [bool(questions_in(request)) for request in server.requests] == [True, True]


def test_a_task_that_stopped_early_and_now_passes_has_repeats_to_run(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    with ModelServer(misspells) as server:
        options = {"model": server.model(), "n": 4, "stop_early": True, **ALONE}
        statebox.run(notes_suite(tmp_path, ["one", "two"]), out=old, **options)
        suite = notes_suite(tmp_path, ["one"], LENIENT)
        assert not statebox.regrade(old, new).complete
        with RunFile.read(new) as run:
            assert run.skipped() == {"two": 3}
        assert statebox.run(suite, out=new, **options).complete
    assert len(stored(new)) == 5
