"""Tare, calibration and settled weights, for any sensor."""

import math
import time
from collections.abc import Callable
from hashlib import sha256
from itertools import pairwise
from statistics import fmean, stdev
from typing import NamedTuple, Self

from edgenir_devices import storage
from edgenir_devices.drivers.registry import parse_options, split_uri
from edgenir_devices.drivers.settings import check_choice
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.scale.hx711 import Hx711
from edgenir_devices.scale.kalman import WINDOW, KalmanFilter
from edgenir_devices.scale.sensor import Sensor
from edgenir_devices.scale.serial_scale import SerialScale

_SENSORS: dict[str, type] = {"hx711": Hx711, "serial": SerialScale}
_MIN_SPAN = 100  # a known weight must move the reading by this many times its noise
_MAX_CORRECTION = 0.1  # for a scale that reads grams itself


class Weight(NamedTuple):
    """A weight, which is not to be trusted unless it has `settled`."""

    grams: float
    settled: bool


class Calibration(NamedTuple):
    """Zero and span in the sensor's units. `noise` is the empty scale's standard deviation."""

    zero: float = 0.0
    noise: float = 0.0
    per_gram: float | None = None


class Scale:
    """Gives settled weights from a sensor. Its tare and calibration are kept in the data folder."""

    def __init__(self, sensor: Sensor) -> None:
        self._sensor = sensor
        self._key = f"scale-{sha256(repr(sensor.name).encode()).hexdigest()[:16]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sensor.close()

    def tare(self) -> None:
        """Take what is on the scale now as zero."""
        known = self._calibration() or Calibration()
        zero, noise = self._steady_reading(known)
        storage.save_json(self._key, known._replace(zero=zero, noise=noise))

    def calibrate(self, grams: float) -> None:
        """Set the span from a known weight on the scale, after a tare."""
        if not 0 < grams < math.inf:
            raise InputError(f"The known weight is a number of grams above 0, not {grams}.")
        known = self._calibration()
        if known is None:
            raise DeviceError("no-tare", "Empty the scale and run `edgenir weigh --tare` first.")
        reading, noise = self._steady_reading(known._replace(per_gram=None))
        span = reading - known.zero
        if self._sensor.reads_grams and abs(span / grams - 1) > _MAX_CORRECTION:
            raise DeviceError(
                "bad-calibration",
                f"The scale reads {span:.1f} g, too far from {grams:g} g to correct. "
                "Check the weight and the tare.",
            )
        if not self._sensor.reads_grams and abs(span) < _MIN_SPAN * max(noise, known.noise, 1):
            raise DeviceError(
                "bad-calibration",
                "The reading has hardly moved since the tare. Put the known weight on the scale, "
                "or use a heavier one.",
            )
        storage.save_json(self._key, known._replace(per_gram=span / grams))

    def weigh(self, watch: Callable[[Weight], None] = lambda _: None) -> Weight:
        """Return the settled weight, or the last at the time-out. `watch` sees each estimate."""
        zero, noise, per_gram = self.require_calibration()
        assert per_gram is not None
        kalman = KalmanFilter(max(self._sensor.noise_g, noise / abs(per_gram), 1e-3))
        weight = None
        ends = self._begin()
        while time.monotonic() < ends and not kalman.settled:
            reading = self._sensor.read()
            if reading is None:
                kalman.restart()
                continue
            kalman.update((reading - zero) / per_gram)
            weight = Weight(kalman.estimate, kalman.settled)
            watch(weight)
        if weight is None:
            raise self._sensor.silence()
        return weight

    def require_calibration(self) -> Calibration:
        known = self._calibration()
        if known is None or not known.per_gram:
            raise DeviceError(
                "not-calibrated",
                "The load cell is not calibrated. Run `edgenir weigh --tare` with it empty, then "
                "`edgenir weigh --calibrate GRAMS` with a known weight on it.",
            )
        return known

    def _calibration(self) -> Calibration | None:
        as_it_comes = Calibration(per_gram=1.0) if self._sensor.reads_grams else None
        return storage.load_json(self._key, Calibration) or as_it_comes

    def _begin(self) -> float:
        self._sensor.forget()
        return time.monotonic() + self._sensor.timeout

    def _steady_reading(self, known: Calibration) -> tuple[float, float]:
        """Return the mean and noise of the first run of readings with no step, spike or swing.

        Before a calibration the noise has no scale, so the stretch is compared with itself.
        """
        readings: list[float] = []
        ends = self._begin()
        while time.monotonic() < ends:
            if (reading := self._sensor.read()) is None:
                continue
            readings = [*readings[1 - 2 * WINDOW :], reading]
            if len(readings) == 2 * WINDOW:
                steps = sorted(abs(b - a) for a, b in pairwise(readings))
                allowed = max(1.5 * steps[WINDOW], 0 if self._sensor.reads_grams else 1)
                if known.per_gram or self._sensor.reads_grams:
                    allowed = 2 * self._sensor.noise_g * abs(known.per_gram or 1)
                if stdev(readings) <= allowed:
                    return fmean(readings), stdev(readings)
        if not readings:
            raise self._sensor.silence()
        raise DeviceError(
            "unsettled",
            "The scale did not settle, so nothing was changed. Keep it still, or raise noise_g.",
        )


def open_scale(uri: str) -> Scale:
    """Open `hx711` or `serial:PORT`, with any options after a question mark."""
    name, address, query = split_uri(uri)
    check_choice("The kind of scale", name.lower(), _SENSORS)
    sensor = _SENSORS[name.lower()]
    return Scale(sensor(address, **parse_options(sensor, query)))
