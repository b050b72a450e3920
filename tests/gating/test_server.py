"""The agent's MCP endpoint, and the review page in headless Chromium."""

import re
import threading
import urllib.error
import urllib.request

import pytest
from mcp import Client
from playwright.sync_api import expect

from statebox import InputError
from tests.gating.shops import call, ticket_with_refund
from tests.reporting.test_page import browser  # noqa: F401 (a fixture)
from tests.shop import shop_with

AGENT, REVIEWER = "the-agents-own-token", "the-reviewers-own-token"
HOSTILE = """</td><script>document.title='x'</script><img src=x onerror=alert(1)>{{ 7*7 }}\u202e"""
MOVE = {"order_id": "A-17", "address": "9 Elm Road"}


async def said(client, name, **arguments):
    return (await client.call_tool(name, arguments)).content[0].text


def fetched(url, token=None, form=None, **headers):
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    request = urllib.request.Request(url, form and form.encode(), headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.status, error.read().decode()


async def test_an_agent_drafts_and_submits_over_mcp_and_cannot_approve(lite, tmp_path):
    gate = lite.gate(shop_with(tmp_path, world="gate: {allow: {insert: tickets}}"))
    with gate.serve() as server:
        async with Client(f"{server.mcp_url}/one") as one, Client(server.mcp_url, mode="legacy") as two:
            names = {tool.name for tool in (await one.list_tools()).tools}
            assert names - {tool.name for tool in gate.tools} == {
                "submit_draft",
                "discard_draft",
                "check_draft",
            }
            assert "not happened yet" in await said(one, "set_address", **MOVE)
            assert "9 Elm Road" in await said(one, "get_order", order_id="A-17")
            assert "4 Oak Street" in await said(two, "get_order", order_id="A-17")
            for _ in range(2):
                assert "NOT happened" in await said(one, "submit_draft")
            [held] = gate.drafts("held")
            assert "no tool called" in await said(one, "approve", id=held.id)
            assert lite.rows("SELECT address FROM orders WHERE id = 'A-17'") == [("4 Oak Street",)]

            await said(two, "open_ticket", order_id="B-20", summary="Dropped")
            assert "discarded" in await said(two, "discard_draft")
            await said(two, "open_ticket", order_id="B-20", summary="Kept")
            assert "have happened" in await said(two, "submit_draft")
            assert lite.rows("SELECT summary FROM tickets") == [("Kept",)]

            gate.reject(held.id, by="ann", note="Ask for proof")
            assert "Ask for proof" in await said(one, "check_draft")
            assert "no draft 'd1'" in await said(one, "check_draft", draft_id="d1")


def test_only_the_reviewers_token_and_the_pages_own_form_can_approve(lite):
    gate = lite.gate()
    draft = gate.propose([call("set_address", **MOVE)])
    with pytest.raises(InputError, match="must differ"):
        gate.serve(token=AGENT, review_token=AGENT)
    threads = set(threading.enumerate())
    with gate.serve(token=AGENT, review_token=REVIEWER) as server:
        url = f"{server.review_url}/drafts/{draft.id}"
        secret = re.search(r'name="secret" value="(.*?)"', fetched(url, REVIEWER)[1])[1]
        form = f"decision=approve&by=ann&secret={secret}"
        assert [fetched(url, token)[0] for token in (None, AGENT)] == [401, 401]
        assert fetched(url, AGENT, form)[0] == fetched(server.mcp_url, None, "{}")[0] == 401
        assert fetched(url.replace(server.review_url, server.mcp_url[:-4]), AGENT, form)[0] == 404
        assert fetched(url, REVIEWER, form, Origin="http://other.example")[0] == 403
        assert fetched(url, REVIEWER, form[:-1])[0] == 403
        assert fetched(f"{url}?{form}", REVIEWER)[0] == 200
        assert "no draft" in fetched(f"{url}0", REVIEWER, form)[1]
        assert gate.get(draft.id).status == "held"
        assert "have happened" in fetched(url, REVIEWER, form)[1]
    assert set(threading.enumerate()) <= threads


def test_a_person_reviews_approves_and_rejects_and_hostile_text_stays_text(browser, lite):  # noqa: F811
    gate = lite.gate()
    calls = [*ticket_with_refund(1), call("set_address", order_id="A-17", address=HOSTILE)]
    first, second = (
        gate.propose(calls, by="<b>bot</b>"),
        gate.propose([call("send_replacement", order_id="B-20")]),
    )
    with gate.serve() as server:
        page, problems = (
            browser.new_page(http_credentials={"username": "ann", "password": server.review_token}),
            [],
        )
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.goto(server.review_url)
        page.on("console", lambda message: problems.append(message.text))
        expect(page.locator(".drafts")).to_contain_text("<b>bot</b>")
        page.get_by_role("link", name=first.id).click()
        expect(page.locator(".reasons")).to_contain_text("do not allow adding rows to refunds")
        changed = page.locator(".change").last.locator(".changed")
        expect(changed.locator("th, td")).to_have_text(
            ["address", '"4 Oak Street"', f'"{HOSTILE[:-1]}\\u202e"']
        )
        expect(page.locator("script, img")).to_have_count(0)
        page.get_by_label("Note").press("Enter")
        page.reload()
        assert lite.rows("SELECT * FROM refunds") == []
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_role("status")).to_have_text("committed")
        expect(page.get_by_role("button", name="Approve")).to_have_count(0)

        page.goto(f"{server.review_url}/drafts/{second.id}")
        page.get_by_label("Note").fill(HOSTILE)
        page.get_by_role("button", name="Reject").click()
        expect(page.get_by_role("status")).to_have_text("rejected")
        expect(page.locator("script, img")).to_have_count(0)
        page.close()
    assert problems == []
    assert lite.rows("SELECT address, status FROM orders") == [
        (HOSTILE, "packing"),
        ("12 Mill Lane", "carrier_exception"),
    ]
    assert ("approved", "ann") in [(event.event, event.by) for event in gate.log(first.id)]
