"""A run of each released format. These files are never made again: every later version must open them."""

import asyncio
import hashlib
import shutil
from pathlib import Path

import msgspec

import statebox
from statebox.models.chat import Message, Usage
from statebox.runs.judgements import RememberingJudge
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


def test_a_judge_s_stored_reply_is_found_by_the_words_of_the_request_alone():
    digest = hashlib.sha256(msgspec.msgpack.encode([{"role": "user", "content": "Polite?"}])).digest()[:16]
    asked = [Message("user", "Polite?", answer_schema={"type": "object"})]
    assert asyncio.run(RememberingJudge(None, {digest: "yes"}).complete(asked, Usage())).content == "yes"
