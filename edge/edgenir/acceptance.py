"""An instrument's acceptance test: identity, references, noise and a repeat scan."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from edgenir.diagnosis import NOTE, OK, PROBLEM, Finding
from edgenir.quality import noise
from edgenir_devices.drivers import Device, open_device
from edgenir_devices.drivers.registry import split_uri
from edgenir_devices.drivers.transcript import Transcript
from edgenir_devices.errors import DeviceError, EdgenirError, InputError
from edgenir_devices.signals import convert_signal
from edgenir_devices.spectra import Spectra, stack

# Our own limits, and no maker's. They are wide, and catch a broken instrument, not a worn one.
MAX_NOISE_UAU = 5000
MAX_REPEAT_AU = 0.02

#: Shows an instruction, and returns once it has been followed. Raises EOFError to stop the test.
Ask: TypeAlias = Callable[[str], object]
_Outcome = TypeVar("_Outcome", bound=Spectra | None)


def try_instrument(uri: str, ask: Ask | None, transcript: Path | None = None) -> Iterator[Finding]:
    """Test the instrument at `uri`, up to its first problem.

    With no operator to `ask`, a real instrument is only opened. `transcript` is a file in which
    to save the traffic, which is most useful when the test has failed.
    """
    try:
        device = open_device(uri)
    except EdgenirError as error:
        yield Finding("instruments", uri, PROBLEM, "unusable", str(error))
        return
    driver = split_uri(uri)[0].lower()
    if transcript and not device.has_transcript:
        raise InputError(f"The driver {driver} has no traffic to save. Leave out --transcript.")
    test = _Test(device, uri)
    if transcript:
        device.traffic = test.transcript
    try:
        yield from test.run(ask)
    except (EOFError, KeyboardInterrupt):
        yield test.finding(NOTE, "stopped, so this and the later steps were not tested")
    except EdgenirError as error:
        yield test.finding(PROBLEM, "unusable" if test.step == uri else "failed", str(error))
    finally:
        device.close()
    if transcript:
        test.step = "transcript"
        if calls := test.transcript.calls:
            test.transcript.save(transcript, driver, device.anonymise(calls))
            yield test.finding(OK, f"saved as {transcript}")
        else:
            yield test.finding(NOTE, "not saved, since the instrument was not reached")


def _no_need_to_ask(instruction: str) -> None:
    """The bundled simulator presents its own standards."""


class _Test:
    def __init__(self, device: Device, uri: str) -> None:
        self._device = device
        #: The name of the step that is under way.
        self.step = uri
        self.transcript = Transcript()

    def finding(self, state: str, detail: str, fix: str = "") -> Finding:
        return Finding("instruments", self.step, state, detail, fix)

    def run(self, ask: Ask | None) -> Iterator[Finding]:
        device = self._device
        self._recorded("connect", device.connect)
        opens = f"{'the simulator' if device.simulated else device.instrument} opens".strip()
        if device.simulated and not device.address:
            ask = _no_need_to_ask
        if ask is None:
            due = " and ".join(step.kind for step in device.references_due())
            fix = "Run this on a terminal to be guided through the acceptance test."
            yield self.finding(NOTE, f"{opens}; {due} reference due" if due else opens, fix)
            return
        yield self.finding(OK, opens)
        for step in device.reference_steps:
            self.step = f"{step.kind} reference"
            ask(step.instruction)
            self._recorded(step.kind, partial(device.take_reference, step.kind))
            yield self.finding(OK, "taken")
        self.step = "noise"
        keep = "Keep" if device.reference_steps else "Hold"
        start = " Start each on the instrument." if device.waits_for_operator else ""
        ask(f"{keep} the white standard in place for {noise.SCANS} scans.{start}")
        white = self._scans("noise", noise.SCANS)
        yield self._judge_noise(white)
        self.step = "repeat scan"
        ask(f"Present any solid sample, such as cheese, and keep it still for 2 scans.{start}")
        yield self._judge_repeat(self._scans("check", 2), white)

    def _judge_noise(self, white: Spectra) -> Finding:
        values = noise.judge(white, None).details.values
        if not values:
            raise DeviceError("no-light", "A scan has points with no light. Check the lamp.")
        if not np.ptp(white.values, axis=0).any():
            raise DeviceError("bad-reply", "All scans are identical, so they are not new ones.")
        detail = f"{values['mean']:.0f} µAU, and {values['worst']:.0f} in the noisiest stretch"
        if values["mean"] > MAX_NOISE_UAU:
            fix = f"{MAX_NOISE_UAU} is allowed. Let it warm up, keep it still and test again."
            raise DeviceError("noisy", f"The noise is {detail}. {fix}")
        return self.finding(OK, detail)

    def _judge_repeat(self, sample: Spectra, white: Spectra) -> Finding:
        first, second = convert_signal(sample.values, sample.signal, "absorbance")
        standard = convert_signal(white.values, white.signal, "absorbance").mean(axis=0)
        gap = float(np.median(np.abs(first - second)))
        if not gap <= MAX_REPEAT_AU:
            fix = f"{MAX_REPEAT_AU:g} AU is allowed. Keep the sample still, and test again."
            return self.finding(PROBLEM, f"two scans differ by {gap:.2g} AU", fix)
        if len(first) == len(standard) and np.abs(first - standard).max() < 2 * MAX_REPEAT_AU:
            fix = "Test again, and put a sample in place of the standard."
            return self.finding(PROBLEM, "the sample reads like the white standard", fix)
        low, high = sample.axis.min(), sample.axis.max()
        span = f"{len(first)} points from {low:.0f} to {high:.0f} {sample.axis_unit}"
        return self.finding(OK, f"two scans agree within {gap * 1e6:.0f} µAU, at {span}")

    def _scans(self, standard: str, count: int) -> Spectra:
        scans = []
        with self._device.present_standard(standard):
            for _ in range(count):
                scans.append(scan := self._recorded("scan", self._device.scan))
                for fault in scan.faults.values():
                    raise DeviceError(fault.code, fault.text)
        return stack(scans)

    def _recorded(self, step: str, action: Callable[[], _Outcome]) -> _Outcome:
        calls_before = len(self.transcript.calls)
        try:
            outcome = action()
        except KeyboardInterrupt:
            del self.transcript.calls[calls_before:]  # half a step cannot be replayed
            raise
        except DeviceError as error:
            self.transcript.add_step(step, error)
            raise
        self.transcript.add_step(step, outcome)
        return outcome
