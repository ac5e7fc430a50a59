"""`edgenir weigh`: read, tare or calibrate a scale."""

import sys

import click

from edgenir.cli import options
from edgenir.cli.fruit_options import scale_option
from edgenir.cli.report import print_report
from edgenir_devices.scale import Weight, open_scale


@click.command()
@scale_option
@click.option("--tare", is_flag=True, help="Take what is on the scale now as zero.")
@click.option("--calibrate", type=float, metavar="GRAMS", help="This known weight is on the scale.")
@options.format_option
def weigh(scale_uri: str | None, tare: bool, calibrate: float | None, output_format: str) -> None:
    """Print the weight once it has settled. The default scale is hx711."""
    if tare and calibrate is not None:
        raise click.UsageError("First --tare the empty scale, then load it and --calibrate.")
    with open_scale(scale_uri or "hx711") as scale:
        if tare:
            scale.tare()
            click.echo("Tared.", err=True)
            return
        if calibrate is not None:
            scale.calibrate(calibrate)
            click.echo("Calibrated.", err=True)
        grams, settled = scale.weigh(_show_live)
    if sys.stderr.isatty():
        click.echo("\r\x1b[K", nl=False, err=True)
    shown = round(grams, 1) + 0.0  # never -0.0
    facts = {"weight_g": shown if settled else None, "settled": settled, "raw": shown}
    print_report(facts, output_format, lambda: click.echo(f"{shown} g" if settled else "-"))
    if not settled:
        click.echo("The weight did not settle. Keep the scale still, or raise noise_g.", err=True)
        sys.exit(options.NOT_ALL_CLEAR)


def _show_live(weight: Weight) -> None:
    if sys.stderr.isatty():
        click.secho(f"\r{weight.grams:8.1f} g", dim=True, nl=False, err=True)
