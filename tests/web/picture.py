"""Makes docs/timeline.png from a real run: `python -m tests.web.picture [FILE] [--dark]`.

It looks best with the fonts Inter and JetBrains Mono installed.
"""

import argparse
import time

from playwright.sync_api import expect

from tests.harness.environments import ROOT
from tests.harness.processes import serving
from tests.web.support import chromium, row, sdk_client


def take_picture(path, theme):
    with (
        chromium() as browser,
        serving("-p", "narrowed-capabilities:forced") as server,
        sdk_client(server.url, "my-agent") as do,
    ):
        do("list_tools")
        do("call_tool", "create_order", {"item": "tea"})
        time.sleep(2)
        do("read_resource", "sim://status")
        do("connect")
        do("read_resource", "sim://status")
        do("list_tools")
        page = browser.new_page(viewport={"width": 1440, "height": 1004}, color_scheme=theme)
        page.goto(server.origin)
        expect(page.locator(".losses")).to_contain_text("create_order")
        expect(page.get_by_text("Nothing to judge yet")).to_be_hidden()
        row(page, "Session not found").first.click()
        expect(page.get_by_role("heading", name="Without the fault")).to_be_visible()
        page.screenshot(path=path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", default=ROOT / "docs" / "timeline.png")
    parser.add_argument("--dark", action="store_true")
    arguments = parser.parse_args()
    take_picture(arguments.file, "dark" if arguments.dark else "light")
