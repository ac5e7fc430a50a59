"""Grading the fruit that lies before the camera."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from edgenir.kiosk.camera import Camera
from edgenir.model import Model
from edgenir.records import Record
from edgenir.station import Label
from edgenir_devices.errors import DeviceError
from edgenir_devices.spectra import Spectra

if TYPE_CHECKING:
    from edgenir.grading.sizing import FruitSizer
    from edgenir.grading.station import GradingStation


class Grading(NamedTuple):
    """The kiosk's grading line. Each fruit is measured over so many `frames`."""

    camera: Camera
    sizer: "FruitSizer"
    station: "GradingStation"
    frames: int

    @property
    def name(self) -> str:
        return self.station.grader.name

    def answer(
        self,
        label: Label,
        nir_model: Model | None,
        scan: Callable[[], list[Spectra]],
        stop_if_cancelled: Callable[[], None],
    ) -> Record:
        """Grade and record the fruit in view. If its picture is refused, it is not scanned."""
        fruit = self.sizer.combine(self.camera.frames(self.frames))
        fruit = fruit._replace(file=self.camera.video, from_video=bool(self.camera.video))
        stop_if_cancelled()
        scans = scan() if nir_model and not fruit.refusal else []
        try:
            return self.station.grade(fruit, label, nir_model, scans).record
        except DeviceError as error:  # or the screen would blame the spectrometer for a timeout
            raise DeviceError("no-scale", str(error)) from error
