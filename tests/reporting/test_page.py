"""The page, driven in headless Chromium."""

import os
import random
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import statebox
from statebox.models.chat import Message, Usage
from statebox.reporting.page import document
from statebox.runs.info import TaskInfo
from tests.reporting.runs import MODELS, command, hostile_run, run_of, trial, trials, write
from tests.shop import SHOP

OUTCOMES = {"steady": "PPP", "flaky": "PFP", "broken": "FFF"}
TASKS = (TaskInfo("steady", "retail"), TaskInfo("flaky", "travel", ("money",)), TaskInfo("broken", "travel"))


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The page's tests need Chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the page of one run, or of a comparison. A script error or a second request fails the test."""
    file, problems, requests = tmp_path / "page.html", [], []
    page = browser.new_page()
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(*runs):
        command("report" if len(runs) == 1 else "compare", *runs, "--html", file)
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert (problems, requests) == ([], [file.as_uri()])


def expect_tasks(page, *names):
    expect(page.locator(".task-name span")).to_have_text(list(names))


def test_open_filter_click_a_failure_and_see_the_wrong_cell(opened, path):
    page = opened(run_of(path, OUTCOMES))
    expect(page.locator(".tiles")).to_contain_text("1 of 3")
    expect(page.locator("header")).to_contain_text("sloppy (scripted)")
    expect(page.locator("#curves polyline")).to_have_count(2)
    expect_tasks(page, "broken", "flaky", "steady")
    page.get_by_label("Tasks", exact=True).select_option("flaky")
    expect_tasks(page, "flaky")
    page.get_by_label("flaky, repeat 2: fail").click()
    expect(page.locator(".guilty .call b")).to_have_text("refund")
    wrong = page.locator(".change tr.wrong")
    expect(wrong.locator("th, .actual, .expected")).to_have_text(["amount_cents", "9900", "expected 1200"])
    said, changed = page.locator(".guilty .call").bounding_box(), wrong.bounding_box()
    assert said["x"] + said["width"] <= changed["x"]

    page.get_by_role("button", name="Beside a passing trial").click()
    expect(page.locator(".trial h3 .label")).to_have_text(["fail", "pass"])
    assert len({one.bounding_box()["y"] for one in page.locator(".trial").all()}) == 1


def test_a_real_runs_wrong_cell_is_marked(opened, path):
    statebox.run(SHOP, agent="sloppy", n=40, out=path)
    page = opened(path)
    page.get_by_label("Trials").select_option(label="With wrong value")
    page.locator("button.cell:not(.unmatched)").first.click()
    expect(page.locator(".guilty tr.wrong .expected").first).to_be_visible()


def test_search_and_filters(opened, path):
    page = opened(run_of(path, OUTCOMES, tasks=TASKS))
    page.get_by_label("Search").fill("REFUNDS.amount_cents")
    expect_tasks(page, "broken", "flaky")
    page.get_by_label("Domain or tag").select_option("money")
    expect_tasks(page, "flaky")
    page.get_by_label("Search").fill("steady")
    expect(page.get_by_role("status")).to_contain_text("0 of 3 tasks")


def test_by_keyboard_alone(opened, path):
    page = opened(run_of(path, OUTCOMES))
    for key in ("/", "Tab", "Tab", "Tab", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#viewer h2, #viewer h3")).to_have_text(["flaky", "Repeat 2fail"])
    page.keyboard.press("ArrowRight")
    expect(page.locator("#viewer h3")).to_have_text("Repeat 3pass")
    page.keyboard.press("Escape")
    expect(page.get_by_label("flaky, repeat 2: fail")).to_be_focused()


def test_on_a_phone_in_the_dark(opened, path):
    page = opened(run_of(path, {"a_task_with_a_long_name" * 4: "PF" * 10}))
    page.set_viewport_size({"width": 360, "height": 700})
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.locator("button.fail").first.click()
    expect(page.locator("tr.wrong")).to_be_visible()
    for selector in ("html", "#grid", "#viewer"):
        assert page.locator(selector).evaluate("node => node.scrollWidth <= node.clientWidth"), selector


def test_text_from_models_stays_text(opened, path):
    page = opened(hostile_run(path))
    page.locator("button.fail").click()
    for selector in ("h1", "#viewer h2", ".speech.agent", ".call b", ".finding", ".change th"):
        expect(page.locator(selector)).to_contain_text("</script><img src=x onerror=alert(1)>")
    expect(page.locator("img")).to_have_count(0)


def test_an_incomplete_run_shows_its_gaps_and_no_score(opened, path):
    page = opened(run_of(path, {"a": "PE."}))
    expect(page.locator(".lead")).to_contain_text("INCOMPLETE")
    expect(page.locator(".tiles, #curves")).to_have_count(0)
    expect(page.locator("#grid .absent")).to_have_count(1)
    page.locator("button.error").click()
    expect(page.locator(".notice")).to_contain_text("HTTP 503")


def test_a_large_run_keeps_to_its_size_and_says_what_it_leaves_out(opened, path, monkeypatch):
    monkeypatch.setattr(document, "PAGE_BYTES", 1_000_000)
    dice = random.Random(0)
    stored = [
        trial(
            f"t{n}",
            repeat,
            "fail" if repeat == 5 else "pass",
            messages=[Message("user", dice.randbytes(1500).hex())],
        )
        for n in range(120)
        for repeat in range(1, 6)
    ]
    page = opened(write(path, stored))
    assert (path.parent / "page.html").stat().st_size < 1_000_000
    page.get_by_role("button", name="Show more tasks").click()
    expect(page.locator("button.cell")).to_have_count(600)
    expect(page.locator("button.fail.left-out")).to_have_count(0)
    expect(page.locator("#contents")).to_contain_text(f"{page.locator('.left-out').count()} of 600 trials")
    page.locator(".left-out").first.click()
    expect(page.locator(".notice")).to_contain_text("left out")


def test_a_comparison_draws_the_frontier_and_sets_one_runs_failure_beside_the_others_pass(opened, tmp_path):
    runs = [
        write(
            tmp_path / name, trials({"a": letters}, usage={"agent": Usage(1, 1, cost=cost)}), players=MODELS
        )
        for name, letters, cost in (("dear", "PP", 2.0), ("cheap", "FF", 0.1))
    ]
    page = opened(*runs)
    dear, cheap = (dot.bounding_box() for dot in page.locator("#frontier circle").all())
    assert cheap["x"] < dear["x"]
    assert cheap["y"] > dear["y"]
    page.locator("button.fail").first.click()
    page.get_by_role("button", name="Beside a passing trial").click()
    expect(page.locator(".trial > .quiet")).to_contain_text(["cheap", "dear"])
