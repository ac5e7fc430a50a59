"""The page in Chromium, as an operator handles it."""

import re
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.edge.kiosk.harness import PIN

SIZES = [(720, 1280), (360, 640), (800, 480)]
# Every block of the screen lies inside it, and none covers the next.
MISPLACED = """() => {
    const blocks = "main > * > :not(.unseen, .headline), .headline > *";
    const parts = [...document.querySelectorAll(blocks)];
    const boxes = parts.map((part) => part.getBoundingClientRect());
    return parts.filter((part, at) =>
        boxes[at].left < 0 || boxes[at].right > innerWidth || boxes[at].bottom > innerHeight
        || boxes[at].top < (at ? boxes[at - 1].bottom : 0) - 1
    ).map((part) => part.outerHTML.slice(0, 80));
}"""
# No name or value reaches out of the box that holds it.
CUT = """() => [...document.querySelectorAll(".identifier, .value > *")].filter((text) => {
    const inner = text.getBoundingClientRect();
    const outer = text.closest("button, .field, header, .readings").getBoundingClientRect();
    return text.scrollWidth > text.clientWidth + 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 2 || inner.bottom > outer.bottom + 2;
}).map((text) => text.outerHTML.slice(0, 80))"""

expect.set_options(timeout=20_000)


class Screen:
    def __init__(self, page):
        self.page, self.main = page, page.locator("main")

    def open(self, url):
        self.page.goto(url)
        return self.shows("home")

    def shows(self, view, *texts):
        expect(self.main).to_have_attribute("data-view", view)
        for text in texts:
            expect(self.main).to_contain_text(text)
        return self

    def settled(self):
        """Wait for the last tap's answer, and skip the time for which a view ignores touches."""
        self.page.evaluate(
            """async () => {
                const { kiosk } = await import("./kiosk.js");
                while (kiosk.pending) await new Promise((resolve) => setTimeout(resolve, 10));
                if (kiosk.view) kiosk.view.shownAt = -Infinity;
            }"""
        )
        return self.page

    def install_clock(self):
        """Fake the page's clock. Requests lose their time-outs, which a leap would set off."""
        self.page.evaluate(
            """() => {
                const real = fetch;
                window.fetch = (url, options) => real(url, { ...options, signal: null });
            }"""
        )
        self.page.clock.install()

    def tap(self, name):
        self.settled().get_by_role("button", name=name, exact=len(name) == 1).first.click()
        return self

    def says(self, text):
        expect(self.page.locator("#toast")).to_contain_text(text)
        return self

    def types(self, text, delay=0):
        self.page.keyboard.type(text, delay=delay)
        return self

    def go_back(self):
        """Press the browser's own Back."""
        self.settled().evaluate(
            """() => new Promise((resolve) => {
                addEventListener("popstate", ({ state }) => state && resolve());
                history.back();
            })"""
        )

    def sign_in(self):
        return self.tap("Settings").shows("keypad").types(PIN + "\n").shows("settings")

    def fits(self):
        for width, height in SIZES:
            self.page.set_viewport_size({"width": width, "height": height})
            assert self.page.evaluate(MISPLACED) == [], (width, height)
            assert self.page.evaluate(CUT) == [], (width, height)
        return self

    def is_sound(self):
        self.fits()
        findings = Axe().run(self.page).response["violations"]
        serious = [each for each in findings if each["impact"] in ("serious", "critical")]
        assert not serious, [(each["id"], each["nodes"][0]["html"]) for each in serious]
        return self


@contextmanager
def new_screen(browser, width=800, height=480):
    page = browser.new_page(viewport={"width": width, "height": height}, reduced_motion="reduce")
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: re.search("Error|Policy", line.text) and errors.append(line))
    page.on("request", lambda request: requests.append(request.url))
    try:
        yield Screen(page)
    finally:
        page.close()
    assert errors == []
    assert all(url.startswith(("http://127.0.0.1:", "blob:", "file:")) for url in requests)
