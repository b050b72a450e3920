import random

import apsw
import pytest

import statebox
from statebox import InputError
from statebox.episode.trial import Trial
from statebox.errors import StateboxError
from statebox.grading.verdict import Finding
from statebox.models.chat import Message
from statebox.runs.file import RunFile
from statebox.runs.info import RunInfo, TaskInfo
from statebox.state.change import Change
from tests.runs.support import command, stored
from tests.shop import SHOP

INFO = RunInfo(suite="s", tasks=(TaskInfo("t"),), repeats=1, players={}, version="0", started="")


def test_a_trial_comes_back_as_it_went_in(tmp_path):
    trial = Trial(
        task="t",
        repeat=1,
        verdict="fail",
        findings=(Finding("extra", "é", "t", (1, b"\0"), "c", None, [1.5], 1),),
        messages=[Message("system", "a"), Message("user", "b"), Message("system", "c")],
        journal=[Change("t", (1,), None, {"blob": b"\xff", "n": None}, 1)],
    )
    with RunFile.create(tmp_path / "run", INFO) as run:
        run.add(trial)
        with pytest.raises(InputError, match="already has a repeat 1"):
            run.add(trial)
        assert run.trial("t", 2) is None
    assert stored(tmp_path / "run") == [trial]


def test_half_a_surrogate_and_a_huge_integer_do_not_lose_a_trial(tmp_path):
    journal = [Change("t", (1,), None, {"n": 10**30, "b": b"\xff"}, 1)]
    with RunFile.create(tmp_path / "run", INFO) as run:
        run.add(
            Trial(task="t", repeat=1, verdict="pass", messages=[Message("user", "\ud83d")], journal=journal)
        )
    (trial,) = stored(tmp_path / "run")
    assert (trial.messages[0].content, trial.journal[0].after) == (
        "\\ud83d",
        {"n": str(10**30), "b": b"\xff"},
    )


def test_a_trial_too_large_to_store_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("statebox.runs.rows.MOST_TRIAL_BYTES", 1000)
    with RunFile.create(tmp_path / "run", INFO) as run:
        run.add(Trial(task="t", repeat=1, verdict="fail", findings=(Finding("extra", "x" * 1000),)))
    (trial,) = stored(tmp_path / "run")
    assert (trial.verdict, "too much to store" in trial.error) == ("error", True)


def test_a_system_prompt_is_stored_once(tmp_path):
    prompt = Message("system", " ".join(map(str, range(10_000))))
    with RunFile.create(tmp_path / "run", INFO) as run:
        for repeat in range(1, 201):
            run.add(Trial(task="t", repeat=repeat, verdict="pass", messages=[prompt]))
    assert (tmp_path / "run").stat().st_size < 3 * len(prompt.content)


def test_a_finished_run_is_read_without_writing_to_its_folder(tmp_path):
    out = statebox.run(SHOP, agent="idle", n=1, out=tmp_path / "run").path
    before = out.read_bytes()
    with RunFile.read(out) as run:
        assert len(list(run.trials())) == 4
        assert list(tmp_path.iterdir()) == [out]
    assert out.read_bytes() == before


def other_database(path):
    db = apsw.Connection(str(path))
    db.execute("PRAGMA journal_mode = wal; CREATE TABLE customers (name)").fetchall()
    db.close()


def newer_run(path):
    RunFile.create(path, INFO).close()
    db = apsw.Connection(str(path))
    db.pragma("user_version", 2)
    db.close()


def cut_run(path):
    statebox.run(SHOP, agent="idle", n=5, out=path)
    path.write_bytes(path.read_bytes()[:9000])


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda path: path.write_text("my notes"), "is not a statebox run"),
        (other_database, "is not a statebox run"),
        (newer_run, "run format 2, from a newer statebox"),
        (cut_run, "damaged or cut off"),
    ],
)
def test_a_file_that_is_no_usable_run_is_named_and_left_untouched(tmp_path, capsys, make, named):
    make(path := tmp_path / "precious")
    before = path.read_bytes()
    for line in (["run", SHOP, "--agent", "idle", "--out", path], ["export", path]):
        result = command(capsys, *line)
        assert result.code == 2
        assert str(path) in result.err
        assert named in result.err
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_damaged_run_is_read_or_named_and_never_breaks_the_command(tmp_path):
    good = statebox.run(SHOP, agent="sloppy", n=2, out=tmp_path / "good").path.read_bytes()
    dice, used, named = random.Random(0), [place for place, byte in enumerate(good) if byte], 0
    for _ in range(150):
        bad = bytearray(good)
        bad[dice.choice(used)] ^= 1 << dice.randrange(8)
        (tmp_path / "bad").write_bytes(bad)
        try:
            statebox.export(tmp_path / "bad", tmp_path / "out")
        except StateboxError:
            named += 1
    assert named > 30
    (tmp_path / "bad").write_bytes(good.replace(b'"id":"too-late"', b'"id":"too-soon"'))
    with pytest.raises(InputError, match=r"damaged.*too-late #1"):
        statebox.report(tmp_path / "bad")


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").write_text("x")
    with pytest.raises(InputError, match="Cannot use"):
        statebox.run(SHOP, agent="idle", out=tmp_path / "file" / "run.db")
    with pytest.raises(InputError, match="is a folder"):
        statebox.run(SHOP, agent="idle", out=tmp_path)
