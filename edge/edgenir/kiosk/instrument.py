"""The kiosk's view of its instrument: its name, its connection and its references."""

from collections.abc import Mapping
from threading import Lock
from typing import Any

from edgenir.inference.decision import Outcome
from edgenir.kiosk.camera import Camera
from edgenir.kiosk.errors import explain
from edgenir.quality.history import InstrumentId
from edgenir.records import Records, Selection
from edgenir_devices.drivers import Device
from edgenir_devices.drivers.watch import Watch
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Spectra


class NoInstrument(Device):
    """For a kiosk that grades by camera alone."""


class Instrument:
    """A device and its state. `problem` says why it, or the camera, cannot be used now."""

    def __init__(self, device: Device, camera: Camera | None = None) -> None:
        self.device, self._camera = device, camera
        self.absent = isinstance(device, NoInstrument)
        self.simulated = device.simulated
        self._watch = device if isinstance(device, Watch) else None
        #: Held for the whole of a task, so that a poll never comes between its scans.
        self.lock = Lock()
        self.problem: dict[str, str] | None = None
        self.references_due: list[str] = []
        self.last_scan: Spectra | None = None

    @property
    def id(self) -> InstrumentId:
        """As the records have it. Some instruments give their name only with a scan."""
        return InstrumentId.of_device(self.device, self.last_scan)

    @property
    def is_receiving(self) -> bool:
        """Whether an exported file is yet to be answered."""
        return bool(self._watch and self._watch.is_receiving)

    def require_spectrometer(self) -> None:
        if self.absent:
            raise InputError("This kiosk has no spectrometer. Start it with a MODEL and --device.")

    def recorded_scan(self, records: Records) -> Spectra | None:
        """Return a recent scan by this instrument: the last sound one, or else the last."""
        selection = Selection(instrument=self.device.instrument or None, simulated=self.simulated)
        recent = [record for record in records.latest(selection, 30) if record.scans]
        recent.sort(key=lambda record: record.outcome == Outcome.BAD_SCAN)
        return recent[0].scans if recent else None

    def forget_missed_exports(self) -> None:
        if self._watch:
            self._watch.missed = None

    def refresh(self) -> None:
        """Update `problem` and the references that are due, reconnecting if need be."""
        try:
            self.references_due = [step.kind for step in self.device.references_due()]
            if self._camera:
                self._camera.require()
            self.problem = None
        except OSError as error:
            self.problem = explain(error)[1]

    def describe(self) -> dict[str, Any]:
        readings: Mapping[str, Any] = self.last_scan.meta if self.last_scan else {}
        missed = self._watch.missed if self._watch else None
        references = {
            step.kind: self.device.references.get(step.kind) for step in self.device.reference_steps
        }
        return {
            "name": self.id.name,
            "simulated": self.simulated,
            "problem": self.problem,
            "missed_exports": missed._asdict() if missed else None,
            "waits_for_operator": self.device.waits_for_operator,
            "references": [
                {"kind": kind, "age_s": kept and kept.age_s, "due": kind in self.references_due}
                for kind, kept in references.items()
            ],
            "readings": readings,
        }
