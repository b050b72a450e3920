import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import statebox
from statebox.models.chat import Usage
from tests.reporting.runs import MODELS, command, hostile_run, run_of, trials, write


@pytest.mark.parametrize(
    ("requirement", "exit_code"),
    [
        ("pass^1>=0.9", 0),
        ("pass^1>0.9", 1),
        ("pass^3>=0.7", 0),
        (" PASS^5 >= 50% ", 0),
        ("pass^5>=.51", 1),
        ("pass@2>=1", 0),
        ("dependable>=1", 0),
        ("dependable>=51%", 1),
        ("retention>=0.6", 1),
        ("cost<=$5", 0),
        ("cost_per_dependable<5", 1),
        ("official.pass^5>=1", 0),
    ],
)
def test_requirements(path, requirement, exit_code):
    stored = trials({"a": "PPPPP", "b": "PPPPF"}, usage={"agent": Usage(1, 1, cost=0.5)}, official="pass")
    done = command(
        "report", write(path, stored, players=MODELS), "--require", "solved>=2", "--require", requirement
    )
    assert done.exit_code == exit_code
    assert ("NOT MET" in done.stdout) == bool(exit_code)


@pytest.mark.parametrize(
    ("requirement", "message"),
    [
        ("pass^2", "in quotes"),
        ("pass^2>=0,8", "in quotes"),
        ("pass^0>=0.5", "no figure"),
        ("dependble>=1", "Did you mean 'dependable'"),
        ("pass^2>=80", "0.8 or 80%"),
        ("dependable>=0.8", "counts tasks"),
        ("dependable>=1.0", "counts tasks"),
        ("cost<5%", "dollars"),
        ("pass^3>=0.5", "only 2 repeats"),
        ("cost<5", "unknown"),
        ("official.pass@1>=0.5", "no official score"),
    ],
)
def test_a_requirement_that_cannot_be_checked_never_passes(path, requirement, message):
    with pytest.raises(statebox.InputError, match=message):
        statebox.report(run_of(path, {"a": "PP"}, players=MODELS), require=requirement)


def test_no_success_does_not_meet_a_cost_per_success(path):
    assert statebox.report(run_of(path, {"a": "FF"}), require="cost_per_success<1").exit_code == 1


def test_an_incomplete_run_neither_meets_nor_misses(path):
    found = statebox.report(run_of(path, {"a": "FE"}), require=["pass@1>=0.9"])
    assert (found.exit_code, found.checks[0].met) == (3, None)


def test_a_stopped_run_can_be_held_to_what_it_knows(path):
    run_of(path, {"a": "PPP", "b": "F--"}, stop_early=True)
    assert statebox.report(path, require="pass^3>=0.5").exit_code == 0
    with pytest.raises(statebox.InputError, match="stopped early"):
        statebox.report(path, require="pass@1>=0.5")


def test_a_baseline(tmp_path):
    good, bad, cut = (run_of(tmp_path / c, {"a": c * 10, "b": c * 10}) for c in "PFE")
    same = shutil.copy(good, tmp_path / "same")
    pairs = [(good, same), (good, bad), (bad, good), (good, cut)]
    assert [command("report", run, "--baseline", old).exit_code for run, old in pairs] == [0, 0, 1, 3]
    with pytest.raises(statebox.InputError, match="the run itself"):
        statebox.report(good, baseline=tmp_path / "." / "P")


@pytest.mark.parametrize(("old", "new", "stop_early"), [("P", "F", False), ("P" * 20, "F" + "-" * 19, True)])
def test_a_baseline_never_passes_a_fall_that_it_could_not_tell_from_chance(tmp_path, old, new, stop_early):
    def checked(tasks, fallen):
        outcomes = {f"t{n}": old for n in range(tasks)}
        baseline = run_of(tmp_path / f"old-{tasks}-{fallen}", outcomes)
        outcomes |= {f"t{n}": new for n in range(fallen)}
        run = run_of(tmp_path / f"new-{tasks}-{fallen}", outcomes, stop_early=stop_early)
        return statebox.report(run, baseline=baseline).exit_code

    assert (checked(4, 0), checked(6, 1), checked(6, 6)) == (0, 0, 1)
    with pytest.raises(statebox.InputError, match="more repeats or tasks"):
        checked(4, 4)


def test_junit_has_a_case_for_each_task_and_requirement(path):
    run_of(path, {"good": "PP", "flaky": "PF", "outage": "PE", "cut": "P."})
    command("report", path, "--junit", path.parent / "new" / "junit.xml", "--require", "pass@1>=0.5")
    root = ElementTree.parse(path.parent / "new" / "junit.xml").getroot()
    assert {case.get("name"): [problem.tag for problem in case] for case in root.iter("testcase")} == {
        "good": [],
        "flaky": ["failure"],
        "outage": ["error"],
        "cut": ["error"],
        "pass@1>=0.5": ["error"],
    }
    assert [root.get(total) for total in ("tests", "failures", "errors")] == ["5", "1", "3"]
    assert "first in repeat 2: wrong value: The refund is too large." in root.find(".//failure").text
    assert "sloppy (scripted)" in root[0].get("name")


def test_text_from_models_stays_text_in_xml_and_markdown(path):
    xml, markdown = path.with_suffix(".xml"), path.with_suffix(".md")
    statebox.report(hostile_run(path), junit=xml, markdown=markdown)
    assert "</script><img" in ElementTree.parse(xml).find(".//failure").text
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown.read_text("utf-8"))
    inline = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in inline} == {"text", "strong_open", "strong_close"}
    assert "table_open" in {block.type for block in blocks}
    quoted = [token.content for token in inline if "[red]" in token.content]
    assert len(quoted) > 4
    assert all("]]>|*b* [l](http://x.test)" in text and " @all" not in text for text in quoted)


@pytest.mark.parametrize("option", ["html", "junit", "markdown"])
def test_a_report_never_overwrites_a_run(path, option):
    before = run_of(path, {"a": "P"}).read_bytes()
    with pytest.raises(statebox.InputError, match="is a run"):
        statebox.report(path, **{option: path})
    with pytest.raises(statebox.InputError, match="Cannot write"):
        statebox.report(path, **{option: path.parent})
    assert path.read_bytes() == before


@pytest.mark.parametrize("option", ["--html", "--junit", "--markdown"])
def test_a_full_disk_leaves_the_older_file(path, option):
    older = run_of(path, {"a": "PF"}).with_name("older")
    older.write_text("yesterday's")
    limit = "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    program = [sys.executable, "-B", "-c", f"{limit}; runpy.run_module('statebox', run_name='__main__')"]
    done = subprocess.run(
        [*program, "report", path, option, older], capture_output=True, text=True, check=False
    )
    assert done.returncode
    assert done.stderr.startswith(f"error: Cannot write {older}: ")
    assert older.read_text() == "yesterday's"
    assert set(path.parent.iterdir()) == {path, older}


def test_a_new_report_keeps_the_link_and_rights_of_the_older_one(path):
    older, link = path.with_name("older"), path.with_name("link")
    older.touch(0o600)
    link.symlink_to(older)
    statebox.report(run_of(path, {"a": "P"}), markdown=link)
    assert (older.stat().st_mode & 0o777, "Dependable" in older.read_text()) == (0o600, True)
