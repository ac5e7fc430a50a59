"""Pulses a GPIO pin for each lane, when the fruit reaches its gate. Not yet run on hardware."""

import re
import time
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from threading import Lock, Thread
from typing import Any, NamedTuple, Self

from edgenir.grading import REJECT
from edgenir_devices.errors import DeviceError, InputError, needs_extra

MAX_SECONDS = 600

_GATE = re.compile(r"(.+)=\s*([0-9]{1,2})\s*(?:@\s*([0-9]*\.?[0-9]+))?")


class Gate(NamedTuple):
    """A lane's Broadcom pin, and the time that fruit take from the camera to its gate."""

    pin: int
    delay_s: float


def parse_gates(texts: Iterable[str], grades: Sequence[str], delay_s: float = 0) -> dict[str, Gate]:
    """Read gates like `1=17@0.8`: the lane, its Broadcom pin, and its own delay if it has one."""
    lanes = {lane.casefold(): lane for lane in (*grades, REJECT)}
    gates: dict[str, Gate] = {}
    for text in texts:
        parts = _GATE.fullmatch(text.strip())
        lane = lanes.get(parts[1].strip().casefold()) if parts else None
        if not parts or not lane or lane in gates or not float(parts[3] or delay_s) <= MAX_SECONDS:
            raise InputError(
                f"Cannot use the gate {text!r}. Write LANE=PIN or LANE=PIN@SECONDS, up to "
                f"{MAX_SECONDS} s, once for each lane. The lanes are {', '.join(lanes.values())}."
            )
        gates[lane] = Gate(int(parts[2]), float(parts[3] or delay_s))
    if gates and REJECT not in gates and set(grades) - set(gates):
        raise InputError(
            "Refused fruit would run to the end of the belt with graded fruit. "
            f"Add --gate {REJECT}=PIN, or give every grade a gate."
        )
    return gates


class Gates:
    """The gates of a belt, with any number of fruit on their way. Closing waits for them."""

    def __init__(self, gates: dict[str, Gate], pulse_s: float = 0.2) -> None:
        if not 0 < pulse_s <= MAX_SECONDS:
            raise InputError(f"A pulse lasts up to {MAX_SECONDS} seconds, not {pulse_s}.")
        with needs_extra("camera", "A gate"):
            import gpiozero
        self._gates, self._pulse_s = gates, pulse_s
        self._pins: dict[int, Any] = {}
        self._holding: Counter[int] = Counter()  # pulses may overlap
        self._pending: list[Thread] = []
        self._lock = Lock()
        try:
            with ExitStack() as opened, warnings.catch_warnings(action="ignore"):
                for pin in {gate.pin for gate in gates.values()}:
                    self._pins[pin] = opened.enter_context(gpiozero.DigitalOutputDevice(pin))
                self._cleanup = opened.pop_all()
        except (gpiozero.GPIOZeroError, OSError) as error:
            raise DeviceError(
                "no-gpio",
                f"Cannot use the gates' pins ({error}). They need a Raspberry Pi, the package "
                "python3-lgpio, and a user in the group gpio.",
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            for thread in self._pending:
                thread.join()

    def send(self, lane: str, seen_at: float | None = None) -> bool:
        """Schedule a lane's pulse, or return False if the fruit is already past its gate.

        A late pulse would divert the next fruit. The delay runs from `seen_at`.
        A gate with no delay is for a fruit that waits for it.
        """
        if lane not in self._gates:
            return True
        pin, delay_s = self._gates[lane]
        now = time.monotonic()
        due = (now if seen_at is None or not delay_s else seen_at) + delay_s
        if now > due + self._pulse_s / 2:
            return False
        thread = Thread(target=self._pulse, args=(pin, due))
        thread.start()
        self._pending = [*filter(Thread.is_alive, self._pending), thread]
        return True

    def _pulse(self, pin: int, due: float) -> None:
        time.sleep(max(0, due - time.monotonic()))
        self._hold(pin, 1)
        time.sleep(self._pulse_s)
        self._hold(pin, -1)

    def _hold(self, pin: int, change: int) -> None:
        with self._lock:
            self._holding[pin] += change
            self._pins[pin].value = self._holding[pin] > 0
