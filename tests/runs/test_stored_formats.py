"""A run of each released format. These files are never made again: every later version must open them."""

import shutil
from pathlib import Path

import statebox
from statebox.state.change import Change


def test_a_run_of_format_1_opens_whole(tmp_path):
    run = shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path)
    report = statebox.report(run)
    assert (report.tasks, report.trials, report.dependable, report.complete) == (4, 40, 1, True)
    failed = statebox.show(run, "fix-address", 9)
    assert [(f.kind, f.key, f.expected) for f in failed.findings] == [("missing", ("A-17",), "9 Elm Road")]
    passed = statebox.show(run, "fix-address", 1)
    before = {"id": "A-17", "email": "first@example.com", "status": "packing", "total_cents": 5900}
    assert passed.journal == [
        Change(
            "orders", ("A-17",), before | {"address": "4 Oak Street"}, before | {"address": "9 Elm Road"}, 2
        )
    ]
    assert [m.role for m in passed.messages] == ["system", "user", *["assistant", "tool"] * 2, "assistant"]
