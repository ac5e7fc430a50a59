"""A real kiosk on a loopback port, around a simulated instrument that a test can handle."""

import time
from contextlib import contextmanager
from functools import cache
from threading import Event, Thread

import httpx

from edgenir import load
from edgenir.grading.rules import load_rules
from edgenir.grading.sizing import FruitSizer
from edgenir.grading.station import GradingStation
from edgenir.kiosk.access import Access
from edgenir.kiosk.camera import Camera
from edgenir.kiosk.grading import Grading
from edgenir.kiosk.instrument import NoInstrument
from edgenir.kiosk.server import open_kiosk
from edgenir.records import Records
from edgenir_devices.drivers import faults, open_device
from edgenir_devices.drivers.sim import Simulator, unseen_tecator
from edgenir_devices.errors import DeviceError
from tests.fruit import render
from tests.servers import wait_until

PIN = "246810"


@cache
def row_for(verdict):
    """The first row of the simulator's table to which the demo gives a value and this verdict."""
    results = load("demo").predict(unseen_tecator())
    return [(result.status, result.verdict) for result in results].index(("ok", verdict))


class Rig(Simulator):
    """It can be unplugged, held in mid-scan, and have its button pressed."""

    has_button = True

    def __init__(self, *arguments, **options):
        self.plugged, self.pressed, self.may_finish = True, False, Event()
        self.may_finish.set()
        super().__init__(*arguments, **options)

    def present(self, verdict):
        self.row = row_for(verdict)

    def _connect(self):
        if not self.plugged:
            raise faults.unplugged("simulated instrument")

    def _measure(self):
        self._connect()
        assert self.may_finish.wait(20)
        return super()._measure()

    def _poll_button(self):
        self._connect()
        pressed, self.pressed = self.pressed, False
        return self._measure() if pressed else None


class Scene:
    """What a camera sees: at first a first-grade mango. It can be unplugged, or hang."""

    def __init__(self):
        self.picture = render(360, 230, 25, spots=[(0.2, 10, 20)])[0]
        self.plugged, self.running, self._taken = Event(), Event(), None
        self.plugged.set()
        self.running.set()

    def show(self, picture):
        self.picture = picture
        wait_until(lambda: self._taken is picture)

    def frames(self):
        while self.running.wait(20) and self.plugged.is_set():
            self._taken = self.picture
            yield self._taken
            time.sleep(0.01)
        raise DeviceError("no-camera", "The stand-in camera is unplugged.")


class Served:
    def __init__(self, kiosk, device, http):
        self.url, self.controller, self.device, self.http = (
            kiosk.url,
            kiosk.controller,
            device,
            http,
        )
        self.records = kiosk.controller.station.records

    def state(self):
        return self.http.get("/api/state").json()

    def scan(self, **fields):
        return self.http.post("/api/scans", json=fields)

    def sign_in(self):
        session = self.http.post("/api/supervisor", json={"pin": PIN}).json()["session"]
        self.http.headers["x-supervisor"] = session


@contextmanager
def serving(models=None, device=None, token="", port=0, **options):
    device = device or Rig()
    models = [load("demo")] if models is None else models
    with open_kiosk(models, device, Access("127.0.0.1", token), port, **options) as kiosk:
        thread = Thread(target=kiosk.serve_forever)
        thread.start()
        try:
            wait_until(lambda: kiosk.started)
            with httpx.Client(
                base_url=kiosk.url, timeout=30, trust_env=False, verify=False
            ) as http:
                yield Served(kiosk, device, http)
        finally:
            kiosk.should_exit = True
            thread.join()


@contextmanager
def grading(scene, device=None, gates=None, weigher=None):
    with Records() as records:
        station = GradingStation(load_rules("cat-chu"), records, weigher, gates)
        bench = Grading(Camera(scene.frames), FruitSizer(0.4), station, 3)
        with serving(None if device else [], device or NoInstrument(), grading=bench) as served:
            yield served


def export(path, verdict="pass", points=slice(None), bump=0):
    scan = unseen_tecator()[row_for(verdict)]
    values = scan.values[0].copy()
    values[40:45] += bump
    lines = (f"{nm},{value}\n" for nm, value in zip(scan.axis[points], values[points], strict=True))
    path.write_text("wavelength,absorbance\n" + "".join(lines))


@contextmanager
def watching(folder, models=None, **options):
    device = open_device(f"watch:{folder}?settle_s=0.05")
    device.connect()
    with serving(models, device, **options) as served:
        yield served
