"""`make fleet`: a broker, a hub and three simulated kiosks on loopback, until Ctrl-C."""

import json
import os
import re
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from importlib import import_module
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from edgenir.kiosk.people import Role, set_person
from edgenir.quality.chart import BASELINE_SCANS
from edgenir_devices.drivers.sim import unseen_tecator
from edgenir_devices.errors import EdgenirError, needs_extra

#: Each station's place and instrument. One has a failing lamp.
STATIONS = {
    "north": ("Intake, simulated", "sim?seed=1"),
    "east": ("Cutting room, simulated", "sim?seed=2"),
    "south": ("Dispatch, simulated", "sim?seed=3&fault=no-light&fault_every=4"),
}
PERSON = "demo"

_EDGENIR = (sys.executable, "-m", "edgenir")
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_FIRST_SCANS = 30
_SCAN_INTERVAL_S = 2
_START_TIMEOUT_S = 120
_GUIDE = """
The hub's page is at {url}
Sign in as {person} with the PIN {pin}

The stations are simulated, and keep scanning. Their own screens:
{screens}

To try the loop with the laboratory:
  1. Under Laboratory, attach {folder}/laboratory.csv, and export the scans.
  2. Update the model and sign it, in the folder that has the export:
       export EDGENIR_HOME={folder}/desk
       {edgenir} update demo edgenir-update.csv -o new.enir
       {edgenir} sign new.enir --roll-back {folder}/mince-fat.enir
  3. Under Models, add both files, give the new one to a station, and roll it back.

Ctrl-C stops everything, and removes {folder}"""


class Program:
    """A process with a data folder of its own, which is stopped when `cleanup` closes."""

    def __init__(self, cleanup: ExitStack, home: Path, *command: str) -> None:
        self._log = home.with_suffix(".log")
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=_environment(home),
                start_new_session=True,  # Ctrl-C must not stop the broker before its clients
            )
        cleanup.callback(self._stop)

    def wait_for(self, pattern: str) -> str:
        """Return the first text in its output that matches."""
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not (match := re.search(pattern, self._log.read_text())):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise EdgenirError(f"{self._log.stem} did not start:\n{self._log.read_text()}")
            time.sleep(0.05)
        return match[0]

    def url(self) -> str:
        return self.wait_for(r"http://127\.0\.0\.1:\d+/")

    def _stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(15)
        except subprocess.TimeoutExpired:
            self._process.kill()


class Operator:
    """Works a kiosk through its API, and notes the laboratory's value of every third sample."""

    def __init__(self, station: str, url: str, laboratory: Path) -> None:
        self.station, self.url, self._laboratory = station, url, laboratory
        self._values = list(unseen_tecator().columns["fat"])
        self._samples = self._scans = 0

    def begin_chart(self) -> None:
        for _ in range(BASELINE_SCANS + 4):
            self._post("checks")

    def scan(self) -> None:
        sample = f"{self.station[0].upper()}-{self._samples + 1:04}"
        self._scans += 1
        answer = self._post("scans", sample=sample)
        if answer.get("outcome", "bad-scan") == "bad-scan":
            return  # the simulator offers the same sample again
        # Later, a scan from the kiosk's own screen could put the simulator out of step.
        if self._samples % 3 == 0 and self._scans <= _FIRST_SCANS:
            with self._laboratory.open("a") as table:
                table.write(f"{sample},{self._values[self._samples]}\n")
        self._samples += 1

    def _post(self, path: str, **fields: str) -> Any:
        connection = HTTPConnection(urlsplit(self.url).netloc, timeout=60)
        try:
            connection.request("POST", f"/api/{path}", json.dumps(fields))
            return json.load(connection.getresponse())
        finally:
            connection.close()


def start(cleanup: ExitStack, folder: Path) -> list[Operator]:
    """Start the fleet, give each station some records, and print how to use it."""
    with needs_extra("hub", "The fleet"):  # or each program would ask for a smaller extra in turn
        import_module("edgenir.hub.web.server")
    broker, model = _start_broker(cleanup, folder), str(folder / "mince-fat.enir")
    key = _run(folder / "desk", "sign", "demo", "-o", model, "--public-key")
    os.environ["EDGENIR_HOME"], pin = str(folder / "hub"), f"{secrets.randbelow(10**6):06}"
    set_person(PERSON, Role.SUPERVISOR, pin, by="make fleet")
    hub = Program(cleanup, folder / "hub", *_EDGENIR, "hub", "--mqtt", broker, "--port", "0")
    kiosks = {}
    for name, (place, device) in STATIONS.items():
        _run(folder / name, "trust", "add", key)
        options = ["--device", device, "--port", "0", "--mqtt", broker]
        options += ["--station", name, "--place", place]
        kiosks[name] = Program(cleanup, folder / name, *_EDGENIR, "kiosk", model, *options)
    (laboratory := folder / "laboratory.csv").write_text("sample_id,fat\n")
    operators = [Operator(name, kiosk.url(), laboratory) for name, kiosk in kiosks.items()]
    for operator in operators:
        if "fault" not in STATIONS[operator.station][1]:
            operator.begin_chart()
        for _ in range(_FIRST_SCANS):
            operator.scan()
    guide = _GUIDE.format(
        url=hub.url(),
        person=PERSON,
        pin=pin,
        screens="\n".join(f"  {each.station:6}{each.url}" for each in operators),
        folder=folder,
        edgenir=shlex.quote(str(Path(sys.executable).with_name("edgenir"))),
    )
    print(guide, flush=True)
    return operators


def _start_broker(cleanup: ExitStack, folder: Path) -> str:
    if not (program := shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")):
        raise EdgenirError("The fleet needs Mosquitto. Run: sudo apt install mosquitto")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = folder / "mosquitto.conf"
    settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    Program(cleanup, folder / "broker", program, "-c", str(settings)).wait_for(" running")
    return f"mqtt://127.0.0.1:{port}"


def _run(home: Path, *arguments: str) -> str:
    command = [*_EDGENIR, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=_environment(home))
    if done.returncode:
        raise EdgenirError(f"edgenir {arguments[0]} failed:\n{done.stderr}")
    return done.stdout.strip()


def _environment(home: Path) -> dict[str, str]:
    """Leave out the user's own settings, which are for a real station."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("EDGENIR_")}
    return {**kept, "EDGENIR_HOME": str(home)}


def main() -> None:
    for stop in _STOP_SIGNALS:
        signal.signal(stop, _interrupt_once)
    print("Starting a broker, a hub and three simulated stations...", flush=True)
    try:
        with suppress(KeyboardInterrupt), ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="edgenir-fleet-")))
            for operator in cycle(start(cleanup, folder)):
                time.sleep(_SCAN_INTERVAL_S)
                with suppress(OSError):  # a kiosk may be stopped, to see what the hub makes of it
                    operator.scan()
    except EdgenirError as error:
        sys.exit(str(error))


def _interrupt_once(*_: object) -> None:
    """Ignore further signals, which would cut the cleaning up short."""
    for stop in _STOP_SIGNALS:
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    main()
