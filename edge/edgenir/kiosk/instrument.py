"""The kiosk's view of its instrument, which it keeps asking after."""

from collections.abc import Mapping
from threading import Lock
from typing import Any

from edgenir.kiosk.camera import Camera
from edgenir.kiosk.errors import explain
from edgenir_devices.drivers import Device
from edgenir_devices.drivers.sim import Simulator
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Spectra


class NoInstrument(Device):
    """For a kiosk that grades by camera alone."""

    def _measure(self) -> Spectra:
        raise InputError("This kiosk has no spectrometer. Start it with a MODEL and --device.")


class Instrument:
    """A lost camera is its `problem` too."""

    def __init__(self, device: Device, camera: Camera | None = None) -> None:
        self.device, self._camera = device, camera
        self.absent = isinstance(device, NoInstrument)
        self.simulated = isinstance(device, Simulator)
        #: Held for the whole of a task, so that a poll never comes between its scans.
        self.lock = Lock()
        self.problem: dict[str, str] | None = None
        self.references_due: list[str] = []
        self.last_scan: Spectra | None = None

    @property
    def name(self) -> str:
        """As the records have it. Some instruments give their name only with a scan."""
        named = self.last_scan and self.last_scan.instruments
        return self.device.instrument or (named[0] if named else "")

    def refresh(self) -> None:
        """Connects again if the connection was lost."""
        try:
            self.references_due = [step.kind for step in self.device.references_due()]
            if self._camera:
                self._camera.require()
            self.problem = None
        except OSError as error:
            self.problem = explain(error)[1]

    def describe(self) -> dict[str, Any]:
        readings: Mapping[str, Any] = self.last_scan.meta if self.last_scan else {}
        references = {
            step.kind: self.device.references.get(step.kind) for step in self.device.reference_steps
        }
        return {
            "name": self.name,
            "simulated": self.simulated,
            "problem": self.problem,
            "waits_for_operator": self.device.waits_for_operator,
            "references": [
                {"kind": kind, "age_s": kept and kept.age_s, "due": kind in self.references_due}
                for kind, kept in references.items()
            ],
            "readings": readings,
        }
