"""Measures the page on a long journal: `python -m tests.web.speed`."""

import time
from statistics import median

from tests.harness.processes import serving
from tests.web.support import chromium, fill_journal

CALLS = 16_665
# Script, style and layout of each frame: a task that is queued in a frame runs once the frame is done.
FRAMES = """async ([selector, change]) => {
    const target = document.querySelector(selector), times = [];
    for (let step = 1; step <= 50; step++) {
        await new Promise(requestAnimationFrame);
        await new Promise(done => setTimeout(done));
        const began = performance.now();
        target[change] = change === "value" ? `call ${step}` : target.scrollHeight * (step * 0.618 % 1);
        target.dispatchEvent(new Event(change === "value" ? "input" : "scroll"));
        await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
        times.push(performance.now() - began);
    }
    return times;
}"""


def main():
    with chromium() as browser, serving() as server:
        fill_journal(server.url, CALLS)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        began = time.monotonic()
        page.goto(server.origin)
        page.get_by_text(f"call {CALLS}.").first.wait_for()
        print(f"{page.locator('.count').text_content()} loaded in {time.monotonic() - began:.1f} s")
        page.locator(".tally .badge").first.wait_for()
        print(f"verdicts after {time.monotonic() - began:.1f} s")
        for name, change in [("scroll", [".scroller", "scrollTop"]), ("filter", [".tools input", "value"])]:
            times = page.evaluate(FRAMES, change)
            print(f"{name} to the end of the next frame: median {median(times):.0f} ms, longest {max(times):.0f} ms")


if __name__ == "__main__":
    main()
