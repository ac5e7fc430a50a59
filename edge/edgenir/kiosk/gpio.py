"""A button that starts a scan, and lamps and a buzzer that give the verdict."""

import re
import warnings
from contextlib import ExitStack
from threading import Lock, Thread
from typing import Any

from edgenir.inference.decision import Outcome
from edgenir.kiosk.controller import KioskController
from edgenir.kiosk.news import Ending
from edgenir.records import SCAN
from edgenir_devices.errors import DeviceError, InputError

LAMPS = ("pass", "fail", "doubt")
ROLES = ("button", *LAMPS, "buzzer")

_LAMP_OF = {Outcome.PASS: "pass", Outcome.FAIL: "fail", Outcome.OK: None}  # any other is doubt
_BEEPS = {"pass": (0.1, 1), "doubt": (0.1, 3), "fail": (1.0, 1)}  # seconds each, and how many
_BOUNCE_S = 0.05


def parse_pins(text: str) -> dict[str, int]:
    """Return each role's Broadcom pin, from text such as `button=17,pass=22`."""
    pins: dict[str, int] = {}
    for entry in text.lower().replace(" ", "").split(","):
        parts = re.fullmatch(rf"({'|'.join(ROLES)})=([0-9]{{1,2}})", entry)
        if not parts or parts[1] in pins or int(parts[2]) in pins.values():
            raise InputError(
                f"Cannot use {entry!r}. Write pins like button=17,pass=22, each once. "
                f"The roles are {', '.join(ROLES)}."
            )
        pins[parts[1]] = int(parts[2])
    return pins


class Panel:
    """Drives the button, lamps and buzzer. The lamps follow the screen's result."""

    def __init__(
        self, controller: KioskController, pins: dict[str, int], cleanup: ExitStack
    ) -> None:
        import gpiozero

        self._controller = controller
        self._parts: dict[str, Any] = {}
        self._shown: int | None = None
        self._lock = Lock()
        try:
            with warnings.catch_warnings(action="ignore", category=gpiozero.PinFactoryFallback):
                for role, pin in pins.items():
                    if role == "button":
                        part = gpiozero.Button(pin, bounce_time=_BOUNCE_S)
                        part.when_pressed = self._pressed
                    else:
                        part = gpiozero.DigitalOutputDevice(pin)
                    self._parts[role] = cleanup.enter_context(part)
        except (gpiozero.GPIOZeroError, OSError) as error:
            raise DeviceError(
                "no-gpio",
                f"Cannot use the GPIO pins ({error}). They need a Raspberry Pi, the package "
                "python3-lgpio, and a user in the group gpio.",
            ) from error
        controller.listeners.append(self._follow)
        cleanup.callback(controller.listeners.remove, self._follow)

    def _pressed(self) -> None:
        # On its own thread, or presses during a scan would queue up and each start another.
        Thread(target=self._controller.press, daemon=True).start()

    def _follow(self) -> None:
        with self._lock:
            latest = self._controller.news.latest
            serial = latest["serial"] if latest else None
            if serial == self._shown:
                return
            self._shown, signal = serial, _signal(latest)
            for role in self._parts.keys() & LAMPS:
                self._parts[role].value = role == signal
            if signal and (buzzer := self._parts.get("buzzer")):
                seconds, times = _BEEPS[signal]
                buzzer.blink(seconds, 0.1, times)


def _signal(latest: Ending | None) -> str | None:
    """Return the lamp to light. A good check lights none: green speaks of samples alone."""
    if not latest:
        return None
    if batch := latest.get("batch"):
        return _LAMP_OF.get(batch["outcome"], "doubt") if batch["complete"] else None
    if error := latest.get("error"):
        return None if error["code"] == "cancelled" else "doubt"
    outcome = latest.get("record", {}).get("outcome")
    if latest["kind"] != SCAN:
        return "doubt" if outcome == Outcome.FAIL else None
    return _LAMP_OF.get(outcome, "doubt")
