"""What every instrument offers, with the recovery and reference rules that all share."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import dropwhile
from threading import RLock
from typing import Any, ClassVar, NamedTuple, Self

from edgenir_devices.drivers.references import Reference, ReferenceBook, ReferenceStep
from edgenir_devices.drivers.transcript import Call, Traffic
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.spectra import Spectra

_BUTTON_POLL_S = 0.1


class Attached(NamedTuple):
    """An instrument that is plugged in, and what stands in the way of using it, if anything."""

    uri: str
    instrument: str
    problem: str = ""


class NoScanCameError(DeviceError):
    """The operator started no scan in time; the instrument itself is well."""


def private_name(label: str, *details: str) -> str:
    """Return `label` with a digest of `details`, which tell devices apart but may be secret."""
    return f"{label} {hashlib.sha256(ascii(details).encode()).hexdigest()[:8]}"


class Device:
    """One instrument. A driver fills in `_measure`, and the other `_` methods that it needs.

    An error drops the connection and the next call makes a new one, so a scan works again as
    soon as the cause is gone. Calls from several threads run one at a time.
    """

    #: Whether its scans are simulated. Their records are kept apart from real ones.
    simulated: bool = False
    #: Whether `scan` waits for a scan that the operator starts elsewhere.
    waits_for_operator: ClassVar[bool] = False
    #: Whether `button_scan` can ever give a scan.
    has_button: ClassVar[bool] = False
    #: Whether its transport is opened through `traffic`, so that a transcript can be saved.
    has_transcript: ClassVar[bool] = False
    _how_to_start: ClassVar[str] = "Press the instrument's button briefly."
    #: The references that this instrument takes, in order.
    reference_steps: tuple[ReferenceStep, ...] = ()

    def __init__(self, address: str = "") -> None:
        self.address = address
        #: Model and serial number, once connected and where known.
        self.instrument = ""
        #: For a device that may name no instrument: a name that is the same at every start.
        self.source = "" if self.simulated else private_name(type(self).__name__.lower(), address)
        self.references = ReferenceBook()
        self.traffic = Traffic()
        self._lock = RLock()
        self._connected = False
        self._closed = False

    def __enter__(self) -> Self:
        self.connect()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @classmethod
    def attached(cls) -> list[Attached]:
        """List the instruments that can be found without being given an address."""
        return []

    @property
    def identity(self) -> str:
        """The name that its check history is kept under: `instrument`, or else `source`."""
        return self.instrument or self.source

    @contextmanager
    def present_standard(self, kind: str) -> Iterator[None]:
        """Wrap the scans of a standard: "check" for the check sample, "noise" for the white one.

        The bundled simulator then scans that standard. With any other device this does nothing,
        because the operator presents it.
        """
        yield

    def present_again(self) -> None:
        """Say that the next scan repeats the last sample. Only the bundled simulator heeds it."""

    def connect(self) -> None:
        """Connect now, instead of at the first use."""
        with self._session():
            pass

    def close(self) -> None:
        """Release the instrument. The device cannot be used again."""
        with self._lock:
            self._closed = True
            self._drop()

    def scan(self) -> Spectra:
        """Measure one spectrum. Too little or too much light is in its `faults`, not raised."""
        with self._session():
            return self._annotated(self._measure())

    def button_scan(self) -> Spectra | None:
        """Return the scan made by a press of the instrument's button, if any. Ask every 0.1 s."""
        with self._session():
            spectra = self._poll_button()
            return None if spectra is None else self._annotated(spectra)

    def wait_for_button(self, timeout_s: float = 600) -> Spectra:
        """Wait for the next scan that the operator starts on the instrument."""
        ends = time.monotonic() + timeout_s
        while (spectra := self.button_scan()) is None:
            if time.monotonic() > ends:
                raise NoScanCameError(
                    "timeout", f"No scan came in {timeout_s:g} s. {self._how_to_start}"
                )
            time.sleep(_BUTTON_POLL_S)
        return spectra

    def references_due(self) -> list[ReferenceStep]:
        """Return the references to take before a verdict: the first that is due, and the rest."""
        with self._session():
            is_due = self.references.is_due
            return list(dropwhile(lambda step: not is_due(step.kind), self.reference_steps))

    def take_reference(self, kind: str) -> None:
        """Measure and remember a reference. One that is unfit raises, and is not kept."""
        kinds = [step.kind for step in self.reference_steps]
        if kind not in kinds:
            taken = " and ".join(kinds) or "none"
            raise InputError(f"This device takes no {kind!r} reference. It takes: {taken}.")
        with self._session():
            self.references.keep(kind, self._measure_reference(kind))

    def anonymise(self, calls: list[Call]) -> dict[str, Any]:
        """Blank all that is private in recorded calls, and return the keywords to replay with."""
        raise NotImplementedError

    def _measure(self) -> Spectra:
        """Return one row. A `temperature_c` in its `meta` is compared with the references'."""
        raise NotImplementedError

    def _connect(self) -> None:
        """Reach the instrument, set `instrument`, and say whose `references` apply."""

    def _disconnect(self) -> None:
        """Let go of whatever `_connect` got, even if it failed half-way."""

    def _measure_reference(self, kind: str) -> Reference:
        raise NotImplementedError

    def _poll_button(self) -> Spectra | None:
        return None

    @contextmanager
    def _session(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise DeviceError("closed", "This device has been closed. Open it again.")
            try:
                if not self._connected:
                    self._connect()
                    self._connected = True
                yield
            except BaseException:
                self._drop()
                raise

    def _drop(self) -> None:
        self._connected = False
        with suppress(OSError):  # an unplugged instrument cannot be released
            self._disconnect()

    def _annotated(self, spectra: Spectra) -> Spectra:
        kinds = [step.kind for step in self.reference_steps]
        self.references.temperature_c = spectra.meta.get("temperature_c")
        source = {"device": self.source} if self.source and not self.instrument else {}
        return spectra.replace(
            instruments=[self.instrument] if self.instrument else spectra.instruments,
            meta={**spectra.meta, **source, **self.references.ages(kinds)},
            cautions=spectra.cautions + self.references.cautions(kinds),
        )
