"""`edgenir scan`: scan samples, and record each answer."""

import sys

import click

from edgenir.cli import options
from edgenir.cli.dialogue import Dialogue, device_option, device_uri, operator_option
from edgenir.cli.output import result_printer
from edgenir.cli.products import open_model
from edgenir.formatting.text import printable
from edgenir.quality.history import InstrumentId
from edgenir.records import Records
from edgenir.station import MAX_REPEATS, Label, Station
from edgenir_devices.drivers import open_device


@click.command()
@click.argument("model_path", metavar="MODEL", default="demo")
@device_option
@click.option("--sample", default="", metavar="ID", help="The sample's name.")
@click.option(
    "--repeat",
    type=click.IntRange(1, MAX_REPEATS),
    default=1,
    metavar="N",
    help="Scan each sample N times, and average the good scans.",
)
@click.option("--count", type=click.IntRange(0), help="Take this many samples without asking.")
@click.option("--reference", is_flag=True, help="Take the references first, even if not due.")
@click.option("--button", is_flag=True, help="Scan when the instrument's button is pressed.")
@operator_option
@click.option("--note", default="", metavar="TEXT", help="A remark for the record.")
@options.format_option
def scan(
    model_path: str,
    uri: str | None,
    sample: str,
    repeat: int,
    count: int | None,
    reference: bool,
    button: bool,
    operator: str,
    note: str,
    output_format: str,
) -> None:
    """Scan samples, then record and answer each. On a terminal, it asks for one after another."""
    uri, label = device_uri(uri, model_path), Label(sample, operator, note).checked()
    model = open_model(model_path)
    all_clear, has_moved = True, False
    with (
        Records() as records,
        open_device(uri) as device,
        result_printer(model, output_format, cards=True) as show,
    ):
        station, dialogue = Station(records), Dialogue(device, button, repeat)
        if device.simulated:
            click.secho("The instrument is simulated: it replays old scans.", fg="yellow", err=True)
        if reference:
            dialogue.take_references(forced=True)
        for name, scans in dialogue.samples(sample, count):
            results, record = station.answer(model, scans, label._replace(sample=name))
            show(results, record.typical_scan())
            notes = station.model_status(InstrumentId.of_record(record), model).notes
            # Said when it begins, and not again for every sample.
            warnings, has_moved = [*record.warnings, *(() if has_moved else notes)], bool(notes)
            for warning in warnings:
                click.secho(printable(warning.text), fg="yellow", err=True)
            all_clear &= results.all_clear
    if dialogue.trouble:
        sys.exit(1)
    if not all_clear:
        sys.exit(options.NOT_ALL_CLEAR)
