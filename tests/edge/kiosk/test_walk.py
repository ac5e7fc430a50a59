"""A seeded random walk over two browsers. Whatever they show must agree with the records.

For a longer walk, set EDGENIR_WALKS to the number of seeds.
"""

import os
import random
from contextlib import ExitStack, suppress

import pytest
from playwright.sync_api import Error

from edgenir import load
from edgenir.kiosk.supervisor import set_pin
from edgenir.kiosk.texts import catalogue
from edgenir.model import Model
from edgenir.records import SCAN, Records, Selection, chain
from edgenir_devices.drivers.sim import FAULTS
from tests.edge.kiosk.harness import PIN, Rig, serving
from tests.edge.kiosk.screen import new_screen
from tests.edge.kiosk.test_supervisor import demo_with_limit
from tests.servers import wait_until

STEPS = 60
SHOWN = """async () => {
    const { kiosk } = await import("./kiosk.js");
    const text = (selector, within = document) => within.querySelector(selector)?.textContent ?? "";
    return {
        view: kiosk.view?.name, holds: kiosk.view?.holds, run: kiosk.state?.run,
        revision: kiosk.state?.revision, busy: kiosk.pending > 0 || kiosk.awaited,
        text: text("main"), toast: text("#toast"), state: text(".state"),
        sample: text("#sample b") || text("#sample-id"), product: text("#product b, .product"),
        tone: document.querySelector(".verdict")?.classList[1],
        field: document.querySelector(".keypad input")?.ariaLabel,
        rows: [...document.querySelectorAll(".row")].map((row) =>
            [text(".when b", row), text(".what b", row), text(".chip", row)]),
        record: [...document.querySelectorAll("main dt")].find(
            (name) => name.textContent === "Record")?.nextSibling.textContent,
    };
}"""
BUTTONS = "main button:enabled:not(.keys *)"


def word(key):
    return catalogue("en")[key]


def name_of(record):
    return record.sample if record.kind == SCAN else word(f"kind.{record.kind}")


class Walk:
    def __init__(self, seed, screens, records, server):
        self.dice, self.screens, self.records, self.server = (
            random.Random(seed),
            screens,
            records,
            server,
        )
        self.models = [load("demo"), Model.of(demo_with_limit(8).manifest._replace(name="lean"))]
        self.kiosk = server.enter_context(serving(self.models, Rig()))
        self.views = set()
        for screen in screens:
            screen.page.add_init_script("window.print = () => {}")
            screen.open(self.kiosk.url)

    def step(self):
        actions = {self.tap: 24, self.scan: 8, self.barcode: 6, self.back: 2, self.fault: 3}
        actions |= {self.press: 2, self.check: 2, self.restart: 1}
        (action,) = self.dice.choices(list(actions), list(actions.values()))
        screen = self.dice.choice(self.screens)
        self.kiosk.device.present(self.dice.choice(["pass", "fail", "inconclusive"]))
        before = self.shown(screen)
        print(action.__name__, self.screens.index(screen), before["view"])  # for a failure's report
        action(screen, before)
        for each in self.screens:
            self.compare(self.shown(each))

    def shown(self, screen):
        """What the screen shows, once it has caught up with an idle server."""

        def caught_up():
            try:
                shown = screen.page.evaluate(SHOWN)
            except Error:  # it is reloading
                return None
            state = self.kiosk.state()
            is_current = (shown["run"], shown["revision"]) == (state["run"], state["revision"])
            is_idle = not (shown["busy"] or state["activity"] or self.kiosk.device.pressed)
            return (
                is_current and is_idle and shown["view"] not in (None, "busy", "offline") and shown
            )

        return wait_until(caught_up)

    def compare(self, shown):
        view, state = shown["view"], self.kiosk.state()
        self.views.add(view)
        assert not [slip for slip in ("undefined", "NaN", "null", "{") if slip in shown["text"]]
        if view == "verdict":
            record = self.records.latest(count=1)[0]
            assert (shown["sample"], shown["product"]) == (record.sample, record.model)
            assert (shown["tone"], record.kind) == (record.outcome, SCAN)
            assert state["latest"]["record"]["record"] == record.number
            if (value := record.results[0]["predictions"]["fat"]["value"]) is not None:
                assert f"{value:.1f}" in shown["text"]
        elif view == "home":
            assert shown["product"] == state["product"]
            assert shown["sample"] == (state["sample"] or str(self.records.last_number() + 1))
            checks = self.records.latest(Selection(kind="check"), 1)
            assert not (checks and checks[0].outcome == "fail" and shown["state"] == "Ready")
        elif view == "details":
            record = self.records.get(int(shown["record"]))
            assert name_of(record) + word(f"outcome.{record.outcome}") in shown["text"]
        recorded = [
            [f"{each.local_time:%H:%M:%S}", name_of(each), word(f"outcome.{each.outcome}")]
            for each in self.records.latest(count=500)
        ]
        assert [row for row in shown["rows"] if row not in recorded] == []

    def tap(self, screen, shown):
        if shown["field"] == word("settings.pin") and self.dice.random() < 0.8:
            screen.types(PIN + "\n")
            return
        button = self.dice.choice(screen.settled().locator(BUTTONS).all())
        if "Import" not in button.inner_text():
            button.click(click_count=self.dice.choice([1, 1, 2]))

    def scan(self, screen, shown):
        """What home promises is what is recorded."""
        if not screen.page.locator("#scan:enabled").count():
            self.back(screen, shown)
            return
        last = self.records.last_number()
        screen.settled().locator("#scan").dblclick()
        self.shown(screen)
        made = [(each.sample, each.model) for each in self.records.select(Selection(after=last))]
        assert made in ([], [(shown["sample"], shown["product"])])

    def barcode(self, screen, shown):
        if shown["view"] == "keypad" and shown["field"] != word("keys.sample"):
            return
        code = f"LOT {self.dice.randrange(10**6)}"
        screen.settled().keyboard.type(code + "\n")
        refused = word("barcode.refused") == self.shown(screen)["toast"]
        assert refused != (self.kiosk.state()["sample"] == code)

    def back(self, screen, shown):
        with suppress(Error):  # leaving Settings after a restart reloads the page
            screen.go_back()

    def fault(self, screen, shown):
        self.kiosk.device.fail_next(self.dice.choice(FAULTS))

    def press(self, screen, shown):
        self.kiosk.device.pressed = True
        wait_until(lambda: not self.kiosk.device.pressed)
        with self.kiosk.controller.instrument.lock:  # until the press has been answered
            pass
        self.is_undisturbed(screen, shown)

    def check(self, screen, shown):
        self.kiosk.http.post("/api/checks")
        self.is_undisturbed(screen, shown)

    def restart(self, screen, shown):
        product, port = self.kiosk.state()["product"], self.kiosk.http.base_url.port
        self.server.close()
        self.kiosk = self.server.enter_context(serving(self.models, Rig(), port=port))
        assert self.kiosk.state()["product"] == product
        self.is_undisturbed(screen, shown)

    def is_undisturbed(self, screen, before):
        assert not before["holds"] or self.shown(screen)["view"] == before["view"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("EDGENIR_WALKS", "1"))))
def test_whatever_is_shown_agrees_with_the_records(browser, seed):
    set_pin(PIN)
    with (
        new_screen(browser) as counter,
        new_screen(browser, 360, 640) as phone,
        Records() as records,
        ExitStack() as server,
    ):
        walk = Walk(seed, [counter, phone], records, server)
        for _ in range(STEPS):
            walk.step()
        assert {"home", "verdict"} < walk.views
        assert chain.verify(records).problems == []
