"""The kiosk's speed and stamina: `python -m benchmarks.kiosk [paint|soak]`. Linux only."""

import argparse
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

from benchmarks import common

# isort: split
import httpx
import numpy as np
from playwright.sync_api import Browser, sync_playwright

from edgenir.records import SCAN, Records, Selection, chain

# The real command, around a simulator that misbehaves at random and notes when it delivers.
_WRAPPED = """
import random, sys, time
from edgenir.cli.main import main
from edgenir_devices.drivers.sim import FAULTS, Simulator

share, dice, scan = float(sys.argv.pop(1)), random.Random(0), Simulator.scan

def troubled_scan(device):
    if dice.random() < share:
        device.fail_next(dice.choice(FAULTS))
    spectra = scan(device)
    return spectra.replace(meta={**spectra.meta, "delivered_ms": 1000 * time.time()})

Simulator.scan = troubled_scan
main()
"""
# The task after a frame's callback runs once that frame has been drawn.
_NEXT_PAINT = """() => { window.painted = new Promise((resolve) => {
    const screen = document.getElementById("screen");
    new MutationObserver((_, observer) => {
        if (screen.dataset.view !== "verdict") return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(Date.now())));
    }).observe(screen, { childList: true });
}) }"""
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


class Soaked(NamedTuple):
    answers: Counter
    lost: int
    unanswered: int
    problems: list[str]
    resident_mb: list[float]  # after each tenth of the scans
    peak_mb: float


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@contextmanager
def kiosk_process(
    home: Path, *options: object, fault_share: float = 0, **environment: str
) -> Iterator[tuple[subprocess.Popen, str]]:
    """The process, and its address."""
    command = [sys.executable, "-c", _WRAPPED, str(fault_share), "kiosk", "--port", "0"]
    with subprocess.Popen(
        [*command, *map(str, options)],
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "EDGENIR_HOME": str(home), **environment},
    ) as server:
        try:
            greeting = server.stderr.readline()
            assert greeting.startswith("The kiosk is at"), greeting + server.stderr.read()
            yield server, greeting.split()[4]
        finally:
            server.terminate()


def paint_milliseconds(browser: Browser, home: Path, scans: int) -> list[float]:
    """From the driver handing over its spectrum to the verdict's first frame, on one clock."""
    times = []
    with kiosk_process(home) as (_, url), Records(home / "records.sqlite") as records:
        page = browser.new_page(viewport={"width": 800, "height": 480})
        page.goto(url)
        for _ in range(scans):
            page.wait_for_selector("#scan")
            page.evaluate(_NEXT_PAINT)
            time.sleep(0.45)  # a new screen ignores touches at first
            page.mouse.click(600, 220)
            painted = page.evaluate("window.painted")
            times.append(
                painted - records.latest(count=1)[0].details["readings"][0]["delivered_ms"]
            )
            page.request.put(f"{url}api/selection")
        page.close()
    return times


def soak(home: Path, scans: int) -> Soaked:
    """One scan in ten meets a fault. A page follows along, and other requests come in between."""
    dice, answers, shown, resident = random.Random(0), Counter(), set(), []
    with (
        kiosk_process(home, fault_share=0.1) as (server, url),
        httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
        _page_following(url),
    ):
        log: list[str] = []
        Thread(target=lambda: log.extend(server.stderr), daemon=True).start()
        for number in range(1, scans + 1):
            request = {"sample": f"S{number}", "tap": str(number)}
            response = http.post("/api/scans", json=request)
            answer = response.json()
            answers[answer.get("outcome") or answer["error"]["code"]] += 1
            if response.is_success:
                shown.add(answer["hash"])
                if dice.random() < 0.05:
                    _disturb(http, dice, request, answer)
            if number % (scans // 10) == 0:
                resident.append(_memory_mb(server.pid, "VmRSS"))
        peak = max(_memory_mb(server.pid, "VmHWM"), *resident)  # the kernel notes peaks lazily
    with Records(home / "records.sqlite") as records:
        kept = {record.hash for record in records.select(Selection(kind=SCAN))}
        problems = chain.verify(records).problems + log
    return Soaked(answers, len(shown - kept), len(kept - shown), problems, resident, peak)


def _disturb(http: httpx.Client, dice: random.Random, request: dict, answer: dict) -> None:
    match dice.randrange(6):
        case 0:
            assert http.post("/api/scans", json=request).json() == answer
        case 1:
            assert http.get(f"/api/records/{answer['record']}").is_success
        case 2:
            assert http.get("/api/records", params={"search": "7"}).is_success
        case 3:
            assert http.post("/api/scans", content=dice.randbytes(100)).status_code == 400
        case 4:
            assert http.post("/api/scans", content=json.dumps("x" * 20_000)).status_code == 413
        case 5:  # a phone that leaves in mid-request
            with socket.create_connection((http.base_url.host, http.base_url.port)) as line:
                line.sendall(
                    b"POST /api/scans HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"
                )


@contextmanager
def _page_following(url: str) -> Iterator[None]:
    def follow() -> None:
        with suppress(httpx.TransportError), httpx.Client(timeout=60, trust_env=False) as http:
            revision = ""
            while not done.is_set():
                revision = http.get(f"{url}api/state?after={revision}").json()["revision"]

    done = Event()
    Thread(target=follow, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _memory_mb(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def _print_paint(times: list[float]) -> None:
    common.print_header("spectrum to painted verdict", "p50", "p95 (target: 100)", "most")
    figures = np.percentile(times, [50, 95, 100])
    common.print_row(f"{len(times)} taps, ms", *(f"{each:.0f}" for each in figures))
    print(f"\nLoad average {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


def _print_soak(found: Soaked) -> None:
    answers = ", ".join(f"{count:,} {name}" for name, count in found.answers.most_common())
    common.print_header(f"{found.answers.total():,} scans", "found", "target")
    common.print_row("answers", answers, "")
    common.print_row("shown and not recorded", found.lost, 0)
    common.print_row("recorded and not answered", found.unanswered, 0)
    common.print_row("faults in the chain, lines in the error log", len(found.problems), 0)
    common.print_row("peak memory, MB", f"{found.peak_mb:.1f}", "under 120")
    resident = ", ".join(f"{each:.1f}" for each in found.resident_mb)
    common.print_row("memory after each tenth, MB", resident, "no growth")
    print(*found.problems, sep="\n", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["paint", "soak"])
    parser.add_argument("--taps", type=int, default=150)
    parser.add_argument("--scans", type=int, default=20_000)
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if chosen.part != "soak":
            with chromium() as browser:
                times = paint_milliseconds(browser, Path(folder, "paint"), chosen.taps)
            _print_paint(times)
        if chosen.part != "paint":
            _print_soak(soak(Path(folder, "soak"), chosen.scans))


if __name__ == "__main__":
    main()
