"""The options and the operator prompts of the commands that use an instrument."""

import sys
import time
from collections.abc import Iterator
from typing import TypeAlias

import click

from edgenir.formatting.text import printable
from edgenir_devices.drivers import Device, ReferenceStep
from edgenir_devices.drivers.device import NoScanCameError
from edgenir_devices.errors import DeviceError
from edgenir_devices.spectra import Spectra

Sample: TypeAlias = tuple[str, list[Spectra]]  # its name, if it was given one, and its scans

_RETRY_S = 1

device_option = click.option(
    "--device",
    "uri",
    metavar="URI",
    help="sim, sim:FILE, nirscan[:SERIAL], nirscan-ble[:NAME], opus://HOST, "
    "neospectra://HOST, ocean, watch:FOLDER or command:PROGRAM.",
)
operator_option = click.option(
    "--operator",
    default="",
    metavar="NAME",
    envvar="EDGENIR_OPERATOR",
    show_envvar=True,
    help="Who is scanning, for the record.",
)


def device_uri(uri: str | None, *model_paths: str) -> str:
    """Return the device to use. The simulator is the default for the demo model only."""
    if uri is None and set(model_paths) - {"demo"}:
        raise click.UsageError("Name the instrument with --device. `edgenir doctor` lists them.")
    return uri or "sim"


class Dialogue:
    """Asks the operator for references and samples, and passes on the instrument's advice."""

    def __init__(self, device: Device, button: bool = False, repeats: int = 1) -> None:
        if button and not device.has_button:
            raise click.UsageError("This device has no button. Leave out --button.")
        self._device = device
        self._button = button
        self._repeats = repeats
        self._waits = button or device.waits_for_operator
        self._on_terminal = sys.stdin.isatty()
        self._guides = self._on_terminal
        self._standard_in_place = False
        #: The advice given for an error that no scan has followed yet.
        self.trouble = ""

    def samples(self, name: str, count: int | None) -> Iterator[Sample]:
        """Yield each sample's scans. `name` names all `count` samples, or else only the first."""
        if count is None and (self._on_terminal or self._waits):
            yield from self._until_stopped(name or None)
            return
        for _ in range(1 if count is None else count):
            self.take_references()
            yield name, [self._scan(again=done > 0) for done in range(self._repeats)]

    def scan_standard(self, instruction: str, again: bool = False) -> Spectra:
        """Ask the operator to present something, and scan it."""
        if self._on_terminal and not self._waits:
            ask_or_quit(f"{instruction}, then press Enter: ")
            self._standard_in_place = False
        return self._scan(again)

    def take_references(self, forced: bool = False) -> None:
        if not (forced or self._guides):
            return
        for step in self._device.reference_steps if forced else self._device.references_due():
            if not self._agrees_to(step):
                self._guides = False
                return
            self._device.take_reference(step.kind)
            self._standard_in_place = step.kind == "white"

    def _agrees_to(self, step: ReferenceStep) -> bool:
        question = f"{step.instruction} Enter takes the {step.kind} reference, s skips: "
        answer = ask_or_quit(question).lower()
        # A name typed out of habit means that a sample is in place, and not the standard.
        while self._on_terminal and answer not in ("", "s"):
            answer = ask_or_quit(question).lower()
        return answer != "s"

    def _until_stopped(self, name: str | None) -> Iterator[Sample]:
        scans: list[Spectra] = []  # which outlast an error between repeats
        while True:
            try:
                self._pause_after_trouble()
                self.take_references()
                if name is None and not self._waits:
                    name = self._ask_for_sample()
                    self.take_references()  # they may have gone stale while the question stood
                move = f"Move the sample for scan {len(scans) + 1}"
                scans.append(self.scan_standard(move, again=True) if scans else self._scan())
                self.trouble = ""
            except NoScanCameError:
                continue
            except DeviceError as error:
                self._advise(error)
            except (KeyboardInterrupt, EOFError):
                break
            if len(scans) == self._repeats:
                yield name or "", scans
                name, scans = None, []
        if scans:
            self.trouble = f"Stopped after {len(scans)} of {self._repeats} scans: none is recorded."
            click.secho(f"\n{self.trouble}", fg="red", err=True)

    def _pause_after_trouble(self) -> None:
        if self.trouble and self._waits:
            time.sleep(_RETRY_S)
        elif self.trouble:
            ask_or_quit("Enter tries again, q quits: ")

    def _advise(self, error: DeviceError) -> None:
        if not self._waits or str(error) != self.trouble:
            click.secho(printable(str(error)), fg="red", err=True)
        self.trouble = str(error)
        if error.code == "no-reference":
            self._guides = self._on_terminal  # it cannot be skipped after all

    def _ask_for_sample(self) -> str:
        answer = ask_or_quit("Present a sample. Type its name, or only Enter, to scan; q quits: ")
        self._standard_in_place = False
        return answer

    def _scan(self, again: bool = False) -> Spectra:
        if again:
            self._device.present_again()
        if self._standard_in_place and not self._waits:
            ask_or_quit("Present the sample, then press Enter: ")
        self._standard_in_place = False
        if self._on_terminal and not (self._waits and self.trouble):
            click.secho(
                "Waiting for a scan..." if self._waits else "Scanning...", dim=True, err=True
            )
        return self._device.wait_for_button() if self._button else self._device.scan()


def ask_or_quit(question: str) -> str:
    """Ask on standard error, so that results can be piped. Raises EOFError at q or end of input."""
    click.echo(question, nl=False, err=True)
    answer = sys.stdin.readline()
    if not answer:
        click.echo(err=True)
    if not answer or answer.strip().lower() == "q":
        raise EOFError
    return answer.strip()
