"""The HX711 on a Pi's pins: a fake chip, written from its data sheet, on a simulated clock."""

import errno
import fcntl
import struct
from contextlib import nullcontext
from types import SimpleNamespace

import gpiod
import numpy as np
import pytest
from gpiod.line import Direction, Value

from edgenir import EdgenirError
from edgenir_devices.scale import hx711, open_scale
from edgenir_devices.scale.hx711 import Hx711

# _IOWR(0xB4, 0x0F, struct gpio_v2_line_values), in linux/gpio.h
SET_VALUES = 3 << 30 | 16 << 16 | 0xB4 << 8 | 0x0F


class Chip:
    """Each access to a pin takes 5 µs, and with probability `pauses` Linux adds up to 20 ms."""

    def __init__(self):
        self.inputs = {"A": 123_456, "B": -2_000}
        self.period, self.pauses, self.wired, self.stuck_low = 0.1, 0.0, True, False
        self.now, self.rose_at, self.resets, self.held = 0.0, None, 0, set()
        self._random = np.random.default_rng(0)
        self._power_up()

    def _power_up(self):
        self.word, self.pulses, self.due = None, 0, self.now + 4 * self.period
        self.input = "A"

    def sleep(self, seconds):
        self.now += seconds

    def _access(self):
        self.now += 5e-6
        if self._random.random() < self.pauses:
            self.now += 10 ** self._random.uniform(-4.5, -1.7)
        while self.now >= self.due:  # a conversion replaces the last, even half-way through it
            if self.pulses > 24:
                self.input = {25: "A", 26: "B"}.get(self.pulses, "A")
            self.word, self.pulses = self.inputs[self.input] & 0xFFFFFF, 0
            self.due += self.period

    def ioctl(self, descriptor, request, argument):
        level, mask = struct.unpack("QQ", argument)
        assert (descriptor, request, mask) == (6, SET_VALUES, 1)
        self._access()
        if level:
            self.rose_at = self.now
            self.pulses += self.word is not None
        elif self.now - self.rose_at > 60e-6:
            self.resets += 1
            self._power_up()

    def get_value(self, pin):
        assert pin == 5
        self._access()
        if self.stuck_low:
            return Value.INACTIVE
        if not self.wired or self.word is None or self.pulses > 24:
            return Value.ACTIVE
        return Value(self.pulses and self.word >> 24 - self.pulses & 1)

    def request_lines(self, path, config, consumer):
        ((pin, settings),) = config.items()
        assert path.endswith("gpiochip4")
        assert settings.direction == (Direction.INPUT if pin == 5 else Direction.OUTPUT)
        if pin in self.held:
            raise OSError(errno.EBUSY, "Device or resource busy")
        self.held.add(pin)
        chip = self

        class Request(nullcontext):
            def __exit__(self, *_):
                chip.held.remove(pin)

        return Request(SimpleNamespace(fd=pin, get_value=self.get_value))


@pytest.fixture
def chip(tmp_path, monkeypatch):
    chip = Chip()
    labels = {"gpiochip10": "gpio-brcmstb@107d508500", "gpiochip4": "pinctrl-rp1"}  # as on a Pi 5
    for name in labels:
        (tmp_path / name).touch()

    def open_chip(path):
        info = SimpleNamespace(label=labels[path.rpartition("/")[2]])
        return nullcontext(SimpleNamespace(get_info=lambda: info))

    monkeypatch.setattr(hx711, "IIO_DEVICES", tmp_path)
    monkeypatch.setattr(hx711, "DEVICE_FILES", tmp_path)
    clock = SimpleNamespace(perf_counter=lambda: chip.now, sleep=chip.sleep)
    monkeypatch.setattr(hx711, "time", clock)
    monkeypatch.setattr(gpiod, "Chip", open_chip)
    monkeypatch.setattr(gpiod, "request_lines", chip.request_lines)
    monkeypatch.setattr(fcntl, "ioctl", chip.ioctl)
    return chip


def test_without_a_kernel_driver_it_is_tared_calibrated_and_read_on_the_pins(chip):
    with open_scale("hx711") as scale:
        chip.inputs["A"] = -50_000
        scale.tare()
        chip.inputs["A"] += 420 * 500
        scale.calibrate(500)
        chip.inputs["A"] = -50_000 + 420 * 352
        assert scale.weigh() == (pytest.approx(352), True)
    assert not chip.held


@pytest.mark.parametrize("period", [1 / 10, 1 / 80])
@pytest.mark.parametrize("channel", [0, 1])
def test_a_reading_that_a_pause_may_have_disturbed_is_never_given(chip, channel, period):
    chip.pauses, chip.period = 0.01, period
    sensor = Hx711(channel=channel)
    readings = [sensor.read() for _ in range(150)]
    assert chip.resets > 20
    assert set(readings) - {None} == {2**23 + chip.inputs["AB"[channel]]}
    assert readings.count(None) < 50


def test_a_conversion_that_waited_for_us_is_not_given(chip):
    sensor = Hx711()
    sensor.read()
    chip.sleep(5)
    chip.get_value(5)
    chip.inputs["A"] = 7
    assert sensor.read() == 2**23 + 7


def test_faults_are_named(chip, tmp_path):
    sensor = Hx711()
    with pytest.raises(EdgenirError, match="no other program"):
        Hx711()
    chip.inputs["A"] = 0x7FFFFF
    with pytest.raises(EdgenirError, match="beyond the scale's range"):
        sensor.read()
    chip.wired = False
    assert sensor.read() is None
    chip.stuck_low = True
    assert sensor.read() is None
    (tmp_path / "gpiochip4").unlink()
    with pytest.raises(EdgenirError, match="serial:PORT"):
        Hx711()
    for uri in ("hx711?dout=6", "hx711:folder?sck=7", "hx711?channel=2"):
        with pytest.raises(EdgenirError, match=r"two pins|channel is"):
            open_scale(uri)
