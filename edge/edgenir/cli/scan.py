import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import click

from edgenir.cli import options
from edgenir.cli.output import result_printer
from edgenir.cli.text import printable
from edgenir.model import load
from edgenir_devices.drivers import Device, open_device
from edgenir_devices.errors import DeviceError
from edgenir_devices.spectra import Spectra

_RETRY_S = 1


@click.command()
@click.argument("model_path", metavar="MODEL", default="demo")
@click.option(
    "--device",
    "uri",
    metavar="URI",
    help="sim, sim:FILE, nirscan[:SERIAL], opus://HOST, neospectra://HOST, ocean, watch:FOLDER "
    "or command:PROGRAM.",
)
@click.option("--sample", metavar="ID", help="The sample's name.")
@click.option("--count", type=click.IntRange(0), help="Take this many scans without asking.")
@click.option("--reference", is_flag=True, help="Take the references first, even if not due.")
@click.option("--button", is_flag=True, help="Scan when the instrument's button is pressed.")
@options.format_option
def scan(
    model_path: str,
    uri: str | None,
    sample: str | None,
    count: int | None,
    reference: bool,
    button: bool,
    output_format: str,
) -> None:
    """Scan samples and answer each. On a terminal, it asks for one after another."""
    if uri is None and model_path != "demo":
        raise click.UsageError("Name the instrument with --device. `edgenir doctor` lists them.")
    model = load(model_path)
    all_clear = True
    with (
        open_device(uri or "sim") as device,
        result_printer(model, output_format, cards=True) as show,
    ):
        dialogue = _Dialogue(device, button)
        if reference:
            dialogue.take_references(forced=True)
        for spectra in dialogue.scans(sample, count):
            results = model.predict(spectra)
            show(results, spectra)
            all_clear &= results.all_clear
    if dialogue.trouble:
        sys.exit(1)
    if not all_clear:
        sys.exit(options.NOT_ALL_CLEAR)


class _Dialogue:
    """Asks the operator for references and samples, and passes on the instrument's advice."""

    def __init__(self, device: Device, button: bool) -> None:
        if button and not device.has_button:
            raise click.UsageError("This device has no button. Leave out --button.")
        self._device = device
        self._button = button
        self._waits = button or device.waits_for_operator
        self._on_terminal = sys.stdin.isatty()
        self._guides = self._on_terminal
        self._standard_in_place = False
        #: The advice given for an error that no scan has followed yet.
        self.trouble = ""

    def scans(self, sample: str | None, count: int | None) -> Iterator[Spectra]:
        if count is None and (self._on_terminal or self._waits):
            with suppress(KeyboardInterrupt, EOFError):
                yield from self._until_stopped(sample)
            return
        for number in range(1, 2 if count is None else count + 1):
            self.take_references()
            yield self._scan(sample, number)

    def take_references(self, forced: bool = False) -> None:
        if not (forced or self._guides):
            return
        for step in self._device.reference_steps if forced else self._device.references_due():
            answer = _ask(f"{step.instruction} Enter takes the {step.kind} reference, s skips: ")
            if answer.lower() == "s":
                self._guides = False
                return
            self._device.take_reference(step.kind)
            self._standard_in_place = step.kind == "white"

    def _until_stopped(self, sample: str | None) -> Iterator[Spectra]:
        number = 1
        while True:
            try:
                self._pause_after_trouble()
                self.take_references()
                if sample is None and not self._waits:
                    sample = self._ask_for_sample()
                spectra = self._scan(sample, number)
            except DeviceError as error:
                self._advise(error)
            else:
                self.trouble, sample, number = "", None, number + 1
                yield spectra

    def _pause_after_trouble(self) -> None:
        if self.trouble and self._waits:
            time.sleep(_RETRY_S)
        elif self.trouble and _ask("Enter tries again, q quits: ").lower() == "q":
            raise EOFError

    def _advise(self, error: DeviceError) -> None:
        if self._waits and error.code == "timeout":
            return  # no one scanned for a while
        if not self._waits or str(error) != self.trouble:
            click.secho(printable(str(error)), fg="red", err=True)
        self.trouble = str(error)
        if error.code == "no-reference":
            self._guides = self._on_terminal  # it cannot be skipped after all

    def _ask_for_sample(self) -> str:
        answer = _ask("Present a sample. Type its name, or only Enter, to scan; q quits: ")
        if answer.lower() == "q":
            raise EOFError
        self._standard_in_place = False
        return answer

    def _scan(self, name: str | None, number: int) -> Spectra:
        if self._standard_in_place and not self._waits:
            _ask("Present the sample, then press Enter: ")
        self._standard_in_place = False
        if self._on_terminal and not (self._waits and self.trouble):
            click.secho(
                "Waiting for a scan..." if self._waits else "Scanning...", dim=True, err=True
            )
        spectra = self._device.wait_for_button() if self._button else self._device.scan()
        if name or not spectra.samples:
            return spectra.replace(samples=[name or str(number)])
        return spectra


def _ask(question: str) -> str:
    """On standard error, so that results can be piped. Raises EOFError when input has ended."""
    click.echo(question, nl=False, err=True)
    answer = sys.stdin.readline()
    if not answer:
        click.echo(err=True)
        raise EOFError
    return answer.strip()
