"""The page through long journals, lost connections and a new `serve`."""

import os
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.harness.processes import serving
from tests.web.support import fill_journal, row, sdk_client


def test_fifty_thousand_entries_are_all_there_and_only_a_screenful_is_drawn(page, serve):
    fill_journal(f"{serve.origin}/servers/healthy.long/mcp", calls=16_665)
    page.goto(f"{serve.origin}/#server=healthy.long")
    expect(page.locator(".count")).to_contain_text("of 50,001 entries")
    expect(row(page, "ok call 16665.")).to_be_in_viewport()
    assert page.get_by_role("option").count() < 100
    page.get_by_role("listbox").press("Home")
    expect(row(page, "started with")).to_be_in_viewport()
    page.get_by_label("Filter entries").fill("ok call 9999.")
    expect(row(page, "ok call 9999.")).to_be_in_viewport()


def test_it_keeps_to_the_end_unless_the_reader_has_scrolled_away(page, watch):
    url = watch()
    fill_journal(url, calls=60)
    expect(row(page, "ok call 60.")).to_be_in_viewport()
    page.get_by_role("listbox").hover()
    page.mouse.wheel(0, -100_000)
    expect(row(page, "started with")).to_be_in_viewport()
    fill_journal(url, calls=70)
    expect(page.locator(".count")).to_contain_text("of 401 entries")
    expect(row(page, "started with")).to_be_in_viewport()
    page.get_by_role("button", name="Follow").click()
    expect(row(page, "ok call 70.")).to_be_in_viewport()


def test_with_many_sessions_those_in_view_have_the_lanes(page, watch):
    url = watch()
    for _ in range(50):
        fill_journal(url, calls=5)
    expect(page.locator(".head[title='Session 50']")).to_be_visible()
    expect(page.locator(".head[title='Session 1']")).to_have_count(0)
    page.get_by_role("listbox").press("Home")
    expect(page.locator(".head[title='Session 1']")).to_be_visible()


def test_it_catches_up_after_a_lost_connection(page, watch):
    with sdk_client(watch()) as do:
        do("call_tool", "echo", {"text": "before"})
        expect(row(page, "ok before")).to_be_visible()
        page.context.set_offline(True)
        expect(page.locator("#connection")).to_contain_text("Connection lost")
        do("call_tool", "echo", {"text": "meanwhile"})
        page.context.set_offline(False)
        expect(row(page, "ok meanwhile")).to_be_visible()
    expect(row(page, "ok before")).to_have_count(1)
    expect(page.locator("#connection")).to_have_text("Live")


def test_it_lets_serve_stop_and_starts_over_with_the_next(page):
    with serving() as first:
        page.goto(first.origin)
        fill_journal(first.url, calls=2)
        expect(row(page, "ok call 2.")).to_be_visible()
        page.context.set_offline(True)
    assert first.returncode == 0 or os.name == "nt"
    # The new journal is the longer by the time the page sees it, so `seq` alone could not tell them apart.
    with serving("--port", str(urlsplit(first.url).port), "-p", "malformed-schemas") as second:
        fill_journal(second.url, calls=5)
        page.context.set_offline(False)
        expect(row(page, "started with")).to_contain_text("malformed-schemas")
        expect(page.get_by_role("heading", level=1)).to_have_text("malformed-schemas")
        expect(page.locator(".count")).to_contain_text("of 21 entries")
    assert second.returncode == 0 or os.name == "nt"
    expect(page.locator("#connection")).to_contain_text("Connection lost")


def test_a_server_that_does_not_exist_yet_shows_up_when_it_does(page, serve):
    page.goto(f"{serve.origin}/#server=healthy.later")
    expect(page.get_by_text("There is no server of this name")).to_be_visible()
    fill_journal(f"{serve.origin}/servers/healthy.later/mcp", calls=1)
    expect(row(page, "ok call 1.")).to_be_visible()
    page.get_by_role("navigation", name="Servers").get_by_role("link", name="default").click()
    expect(page.get_by_role("option")).to_have_count(1)


def test_a_token_is_needed_once_and_leaves_the_address(page):
    with serving(env=os.environ | {"MCP_SIMULATOR_TOKEN": "sesame"}) as server:
        assert page.goto(server.origin).status == 401
        page.goto(f"{server.origin}/?token=sesame")
        expect(row(page, "started with")).to_be_visible()
        assert "sesame" not in page.url
        page.context.clear_cookies()
        expect(page.locator("#connection")).to_contain_text("/?token=TOKEN")
