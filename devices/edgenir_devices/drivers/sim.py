"""A simulated instrument, which replays stored spectra as dark, white and sample counts."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edgenir_devices.drivers import faults
from edgenir_devices.drivers.device import Device
from edgenir_devices.drivers.references import DARK, WHITE, Reference, ReferenceBook
from edgenir_devices.drivers.settings import check_choice
from edgenir_devices.light import light_fault, reflectance
from edgenir_devices.readers import read
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

TECATOR = Path(__file__).parents[1] / "data" / "tecator.csv"
FAULTS = ("no-light", "saturated", "timeout", "unplugged")

_NAME = "simulated instrument"
_FULL_SCALE = 2.0**23
_DARK_COUNTS = 0.01 * _FULL_SCALE
_LAMP_COUNTS = 0.8 * _FULL_SCALE
_LAMP_POWER = {"no-light": 0.0, "saturated": 20.0}
_REFERENCE_READINGS = 64  # averaged
_CHECK_SAMPLE_ROW = 2


def unseen_tecator() -> Spectra:
    """Return the Tecator test spectra that do not repeat a training spectrum."""
    table = read(TECATOR, signal="absorbance")
    names = np.array(table.columns.get("sample_id", table.samples))
    trained_on = names[np.array(table.columns["split"]) == "train"]
    return table[~np.isin(names, trained_on)]


class Simulator(Device):
    """Gives the rows of a file in order, and starts again after the last.

    `fault` spoils every `fault_every`-th scan. A spoilt scan does not use up its row.
    """

    simulated = True
    reference_steps = (DARK, WHITE)

    def __init__(
        self,
        address: str = "",
        *,
        noise_au: float = 1e-5,
        seed: int = 0,
        fault: str = "",
        fault_every: int = 1,
        axis_unit: str | None = None,
        signal: str | None = None,
        reference_minutes: float = math.inf,
    ) -> None:
        super().__init__(address)
        if fault:
            check_choice("fault", fault, FAULTS)
        self.references = ReferenceBook(reference_minutes)
        #: What is replayed, and the index of the row that comes next.
        self.table = (
            read(Path(address).expanduser(), axis_unit=axis_unit, signal=signal)
            if address
            else unseen_tecator()
        )
        self.row = self._last_row = 0
        self._noise = noise_au * math.log(10)
        self._random = np.random.default_rng(seed)
        self._fault = fault
        self._fault_every = max(fault_every, 1)
        self._next_fault = ""
        self._scans = 0
        self._lamp = _LAMP_COUNTS * (1 - np.linspace(-0.6, 0.6, len(self.table.axis)) ** 2)
        for step in self.reference_steps:
            self.take_reference(step.kind)

    def fail_next(self, fault: str) -> None:
        """Spoil the next scan with one of `FAULTS`."""
        check_choice("fault", fault, FAULTS)
        self._next_fault = fault

    @contextmanager
    def present_standard(self, kind: str) -> Iterator[None]:
        if self.address:  # the user's own file is replayed as it is
            yield
            return
        table, row = self.table, self.row
        standard = table[_CHECK_SAMPLE_ROW]
        if kind != "check":
            standard = standard.replace(values=np.linspace(-0.1, 0.1, len(table.axis)))
        self.table, self.row = standard, 0
        try:
            yield
        finally:
            self.table, self.row = table, row

    def present_again(self) -> None:
        if not self.address:
            self.row = self._last_row

    def _measure(self) -> Spectra:
        fault = self._take_fault()
        if fault == "timeout":
            raise faults.timed_out(_NAME, 10)
        if fault == "unplugged":
            raise faults.unplugged(_NAME)
        stored, self._last_row = self.table[self.row], self.row
        if not fault:
            self.row = (self.row + 1) % len(self.table)

        # Whatever its signal, a row is played as an absorbance from 0 to 1 and scaled back.
        finite = stored.values[np.isfinite(stored.values)]
        lowest, span = (finite.min(), np.ptp(finite)) if len(finite) else (0.0, 0.0)
        absorbance = (stored.values[0] - lowest) / (span or 1)
        with np.errstate(all="ignore"):
            counts = self._counts(_LAMP_POWER.get(fault, 1) * 10**-absorbance)
            dark, white = (np.array(self.references.require(k).counts) for k in ("dark", "white"))
            values = lowest - span * np.log10(reflectance(counts, dark, white))
        found = light_fault(counts, dark, _FULL_SCALE, faintest=1000)
        return stored.replace(
            values=values,
            meta={**stored.meta, "simulated": True},
            faults={0: found} if found else stored.faults,
        )

    def _measure_reference(self, kind: str) -> Reference:
        return Reference(self._counts(float(kind == "white"), _REFERENCE_READINGS).tolist())

    def _counts(self, share: Floats | float, readings: int = 1) -> Floats:
        flicker = self._random.normal(1, self._noise / math.sqrt(readings), len(self._lamp))
        counts: Floats = np.minimum(_DARK_COUNTS + self._lamp * share * flicker, _FULL_SCALE)
        return counts

    def _take_fault(self) -> str:
        self._scans += 1
        fault, self._next_fault = self._next_fault, ""
        return fault or ("" if self._scans % self._fault_every else self._fault)
