"""A slip from Chromium in kiosk mode, through a CUPS server of the test's own, into a file."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from benchmarks.kiosk import QUIET
from tests.edge.kiosk.screen import new_screen
from tests.servers import wait_until

PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = ("chromium", "cupsd", "lpadmin", "pdftotext", "Xvfb")
# An 80 mm receipt printer that takes PDF.
PPD = """*PPD-Adobe: "4.3"
*FormatVersion: "4.3"
*LanguageVersion: English
*ModelName: "Receipt"
*NickName: "Receipt"
*cupsFilter2: "application/pdf application/pdf 0 -"
*OpenUI *PageSize: PickOne
*DefaultPageSize: 80x297mm
*PageSize 80x297mm: "<</PageSize[227 842]>>setpagedevice"
*CloseUI: *PageSize
*DefaultImageableArea: 80x297mm
*ImageableArea 80x297mm: "0 0 227 842"
*DefaultPaperDimension: 80x297mm
*PaperDimension 80x297mm: "227 842"
"""

pytestmark = pytest.mark.skipif(
    not all(shutil.which(name, path=PATH) for name in PROGRAMS), reason=f"needs {PROGRAMS}"
)


@contextmanager
def running(name, *arguments, **options):
    with subprocess.Popen([shutil.which(name, path=PATH), *arguments], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture
def cups():
    """The server's socket. Its default printer writes `slip.pdf` beside it."""
    with tempfile.TemporaryDirectory() as name:  # a socket's path must be short
        root = Path(name)
        for folder in ("bin/backend", "spool", "cache"):
            (root / folder).mkdir(parents=True)
        (root / "bin/daemon").symlink_to("/usr/lib/cups/daemon")
        backend = root / "bin/backend/disk"
        backend.write_text(
            f'#!/bin/sh\ncat "${{6:--}}" >{root}/part && mv {root}/part {root}/slip.pdf\n'
        )
        backend.chmod(0o700)
        (root / "receipt.ppd").write_text(PPD)
        (root / "cupsd.conf").write_text(
            f"Listen {root}/socket\nBrowsing No\n"
            "<Policy default>\n<Limit All>\nOrder deny,allow\n</Limit>\n</Policy>\n"
        )
        places = {
            "ServerRoot": "",
            "StateDir": "",
            "ServerBin": "bin",
            "RequestRoot": "spool",
            "CacheDir": "cache",
        }
        places |= {name: name for name in ("ErrorLog", "AccessLog", "PageLog", "Printcap")}
        (root / "files.conf").write_text(
            "".join(f"{key} {root / place}\n" for key, place in places.items())
        )
        with running("cupsd", "-f", "-c", root / "cupsd.conf", "-s", root / "files.conf"):
            wait_until((root / "socket").exists)
            lpadmin = [shutil.which("lpadmin", path=PATH), "-h", root / "socket"]
            for options in (
                ["-p", "receipt", "-E", "-v", "disk:/", "-P", root / "receipt.ppd"],
                ["-d", "receipt"],
            ):
                subprocess.run([*lpadmin, *options], check=True, capture_output=True)
            yield root / "socket"


def test_a_slip_goes_through_cups_with_no_dialog(kiosk, cups):
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with (
        running("Xvfb", "-displayfd", "1", "-nolisten", "tcp", **quiet) as display,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            headless=False,
            args=[*QUIET, "--kiosk-printing"],
            env={
                **os.environ,
                "DISPLAY": f":{display.stdout.readline().strip()}",
                "CUPS_SERVER": str(cups),
            },
        )
        with new_screen(browser) as screen:
            kiosk.device.present("fail")
            screen.open(kiosk.url).types("CAN-42\n").shows("home", "CAN-42")
            screen.tap("Scan").shows("verdict").tap("Print")
            wait_until(cups.with_name("slip.pdf").exists, 60)
            screen.shows("verdict", "CAN-42")
    printed = subprocess.check_output(
        ["pdftotext", "-layout", cups.with_name("slip.pdf"), "-"], text=True
    )
    record = kiosk.records.get(1)
    value = record.results[0]["predictions"]["fat"]["value"]
    for words in ("FAIL", "CAN-42", "SIMULATED", f"{value:.1f}", record.hash[:16]):
        assert words in printed
    assert (printed.count("\f"), "Next sample" in printed) == (1, False)
