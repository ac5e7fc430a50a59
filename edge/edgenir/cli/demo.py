"""`edgenir demo`: a few scans of the simulated instrument, with the bundled model."""

import click

from edgenir.cli import options
from edgenir.cli.output import result_printer
from edgenir.model import load
from edgenir_devices.drivers.sim import Simulator

_SCANS = 5


@click.command()
@options.format_option
def demo(output_format: str) -> None:
    """Judge the fat content of minced meat, with no instrument needed."""
    model = load("demo", verify_signature=False)
    click.echo(
        "Fat in minced meat, limit 20 %. A simulated instrument replays real Tecator scans that\n"
        "the model has not seen. Its lamp fails on the last one.\n",
        err=True,
    )
    with Simulator() as device, result_printer(model, output_format, cards=True) as show:
        for scan_number in range(1, _SCANS + 1):
            if scan_number == _SCANS:
                device.fail_next("no-light")
            scan = device.scan()
            results = model.predict(scan)
            show(results, scan)
            if output_format == "table" and results[0].status == "ok":
                click.secho(f"  The laboratory found {scan.columns['fat'][0]} %.\n", dim=True)
    click.echo(
        "\nNext: `edgenir info demo`, `edgenir scan demo --device sim`, `edgenir --help`.", err=True
    )
