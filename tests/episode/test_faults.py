import pytest

import statebox
from tests.models.server import ModelServer, calls
from tests.runs.support import ALONE, info_of, notes_suite, stored
from tests.shop import SHOP


@pytest.mark.parametrize(
    ("kind", "look_up", "write", "verdict"),
    [
        ("timeout", ("error", "timeout"), ("error", "timeout"), "fail"),
        ("transient", ("error", "transient"), ("error", "transient"), "fail"),
        ("empty", ("empty", "empty"), ("ok", None), "pass"),
        ("lost_reply", ("ok", None), ("error", "lost_reply"), "pass"),
    ],
)
def test_each_kind_hits_the_calls_that_it_fits(tmp_path, kind, look_up, write, verdict):
    options = {"tasks": ["fix-address"], "faults": 1, "fault_kinds": [kind]}
    (trial,) = stored(statebox.run(SHOP, agent="reference", n=1, out=tmp_path / "run", **options).path)
    assert [(call.status, call.fault) for call in trial.calls] == [look_up, write]
    assert trial.verdict == verdict
    assert info_of(tmp_path / "run").settings["faults"] == {"rate": 1, "kinds": [kind]}


def test_faults_follow_the_seed_and_the_rate(tmp_path):
    def drawn(name, **options):
        options |= {"faults": 0.25, "fault_kinds": ["timeout", "transient"], "out": tmp_path / name}
        return [
            call.fault
            for t in stored(statebox.run(SHOP, agent="reference", **options).path)
            for call in t.calls
        ]

    faults = drawn("a", concurrency=1)
    assert faults == drawn("b") != drawn("c", seed=1)
    assert 0.17 < sum(map(bool, faults)) / len(faults) < 0.33


def test_retrying_blindly_after_a_lost_reply_writes_twice(tmp_path):
    write = ("write_note", {"text": "one"})
    with ModelServer([calls(write), calls(write), "Done."]) as server:
        options = {"model": server.model(), "faults": 1, "fault_kinds": ["lost_reply"], **ALONE}
        (trial,) = stored(statebox.run(notes_suite(tmp_path), n=1, out=tmp_path / "run", **options).path)
    assert "timed out" in server.requests[1]["messages"][-1]["content"]
    assert [finding.kind for finding in trial.findings] == ["extra"]
