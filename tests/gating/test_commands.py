"""`statebox gate`, the store's format, and `run --gate`."""

import json
import signal
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

import statebox
from statebox import Gate, InputError
from statebox.cli.gating import commands
from statebox.runs.file import RunFile
from tests.gating.shops import call, ticket_with_refund
from tests.shop import SHOP, shop_with

FORMAT_1 = Path(__file__).with_name("format-1")


def gate(shop, command, *words):
    arguments = [command, str(SHOP), *map(str, words), "--database", shop.address]
    return CliRunner().invoke(commands, arguments, catch_exceptions=False)


def proposed(shop, folder, calls, *words):
    (folder / "calls.json").write_text(json.dumps(calls, indent=1), encoding="utf-8-sig", newline="\r\n")
    return gate(shop, "propose", folder / "calls.json", *words)


def test_propose_list_show_approve_and_reject(lite, tmp_path):
    move = [call("set_address", order_id="A-17", address="\x1b[2J9 Elm Road")]
    results = [proposed(lite, tmp_path, calls) for calls in (move, move, ticket_with_refund(1))]
    assert [result.exit_code for result in results] == [0, 0, 0]
    first, rival, third = (result.stdout.removesuffix("\n") for result in results)
    assert [line.split()[:2] for line in gate(lite, "list").stdout.splitlines()] == [
        [id, "held"] for id in (third, rival, first)
    ]
    shown = gate(lite, "show", first).stdout
    assert 'address: "4 Oak Street" -> "\\u001b[2J9 Elm Road"\n     (unchanged: id "A-17", ' in shown
    assert [gate(lite, "commit", first).exit_code, gate(lite, "approve", first, "--by", "ann").exit_code] == [
        1,
        0,
    ]
    stale = gate(lite, "approve", rival)
    assert (stale.exit_code, "is stale" in stale.stdout) == (1, True)
    assert gate(lite, "reject", third, "--note", "No proof").exit_code == 0
    assert json.loads(gate(lite, "show", third, "--json").stdout)["reasons"] == ["No proof"]
    assert [d["id"] for d in json.loads(gate(lite, "list", "--status", "stale", "--json").stdout)] == [rival]
    log = [json.loads(line) for line in gate(lite, "log", "--json").stdout.splitlines()]
    assert [e["changes"][0]["before"]["address"] for e in log if e["event"] == "committed"] == [
        "4 Oak Street"
    ]

    refused = proposed(lite, tmp_path, [call("refund", ticket_id=9, amount_cents=1)])
    assert (refused.exit_code, gate(lite, "approve", refused.stdout.strip()).exit_code) == (1, 1)


def test_the_real_command_exits_2_on_an_unknown_draft(lite):
    words = [sys.executable, "-m", "statebox", "gate", "approve", SHOP, "d0", "--database", lite.address]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stdout, "error: There is no draft 'd0'" in done.stderr) == (2, "", True)


def test_a_server_started_in_a_scripts_background_stops_when_told(lite):
    words = [sys.executable, "-m", "statebox", "gate", "serve", SHOP, "--database", lite.address]
    with subprocess.Popen(
        [*words, "--port", "0", "--review-port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
    ) as server:
        try:
            assert server.stdout.readline().startswith(b"MCP: http://127.0.0.1:")
            server.terminate()
            assert server.wait(60) == 130
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[\n{"name": "refund",}]', r"calls.json:2: this is not JSON"),
        ('{"name": "refund"}', "must be a list"),
        ("[]", "must be a list"),
        ('[{"tool": "refund"}]', 'call 1 has no "name"'),
        ('[{"name": "refund", "args": {}}]', "arguments"),
        ('[{"name": "refnd"}]', "Did you mean 'refund'"),
        ('[{"name": "refund", "arguments": [1]}]', "must be a JSON object"),
        ('[{"name": "refund", "arguments": {"a": NaN}}]', "no NaN"),
        ('[{"name": "refund", "arguments": {"a": "\\ud800"}}]', "cannot be read"),
        ('[{"name": "refund", "arguments": {"a": 1%s}}]' % ("0" * 30), "cannot be read"),
        ("[" * 100_000, "calls.json"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_of_calls_is_explained(lite, tmp_path, text, message):
    (tmp_path / "calls.json").write_text(text)
    with pytest.raises(InputError, match=message):
        gate(lite, "propose", tmp_path / "calls.json")


def test_a_database_that_is_none_is_explained_and_not_made(tmp_path):
    (tmp_path / "empty.db").touch()
    for path in (tmp_path / "absent.db", SHOP / "schema.sql", SHOP / "policy.md", tmp_path / "empty.db"):
        with pytest.raises(InputError, match=path.name), Gate(SHOP, path) as opened:
            opened.prepare()
    assert not (tmp_path / "absent.db").exists()


def test_a_store_of_format_1_opens_and_its_drafts_commit(lite, time_machine):
    """The fixture is never made again: later versions must open it as it is."""
    Path(lite.address).unlink()
    lite.run((FORMAT_1 / "live.sql").read_text(encoding="utf-8"))
    time_machine.move_to(datetime(2027, 1, 5, tzinfo=UTC))
    opened = lite.gate(FORMAT_1)
    drafts = {draft.status: draft for draft in opened.drafts()}
    assert set(drafts) == {"committed", "rejected", "held", "open"}
    assert [event.by for event in opened.log(drafts["committed"].id)][:2] == ["agent", "ann"]
    for draft in (drafts["held"], opened.submit("chat")):
        done = opened.approve(draft.id, by="bob")
        assert (done.status, done.effects[0].state) == ("committed", "done")
    assert lite.rows("SELECT id, cents FROM payments") == [(1, 101), (2, 301), (3, 401)]

    lite.run("UPDATE statebox_gate_format SET version = 2")
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        lite.gate(FORMAT_1).drafts()


def test_a_run_reports_what_the_real_gate_would_decide(lite, tmp_path):
    task = """
        reference:
          - open_ticket: {order_id: A-17, summary: Damaged}
          - set_ticket_status: {ticket_id: 1, status: solved}
          - refund: {ticket_id: 1, amount_cents: 1200}
    """
    terms = """
        gate:
          allow:
            - {insert: tickets, rows: 1}
            - {update: tickets}
            - {insert: refunds, total: {amount_cents: 1200}}
          refuse: {insert: refunds, total: {amount_cents: 2000}}
    """
    suite, out = shop_with(tmp_path, task=task, world=terms), tmp_path / "run.db"
    found = statebox.report(statebox.run(suite, agent="sloppy", n=120, out=out, gate=True, workers=1))
    wrong, right = found.gate.wrong, found.gate.right
    assert (wrong.trials, right.allowed, found.gate.wrongly_held) == (found.failed, found.passed, 0)
    assert wrong.held and wrong.refused and wrong.allowed
    assert f"stopped {wrong.held + wrong.refused} of {found.failed} wrong trials" in str(found)

    live, decisions = lite.gate(suite), []
    with RunFile.read(out) as file:
        for trial in file.trials():
            if trial.verdict == "fail":
                for made in (made for message in trial.messages for made in message.calls):
                    live.call(str(trial.repeat), made.name, made.arguments)
                draft = live.submit(str(trial.repeat))
                decisions.append(draft.status if draft else "nothing")
    refused_calls = sum(event.event == "refused call" for event in live.log(limit=1000))
    assert (decisions.count("held"), refused_calls) == (wrong.held, wrong.refused)
    with pytest.raises(InputError, match="gate"):
        statebox.run(suite, agent="sloppy", n=120, out=out)
