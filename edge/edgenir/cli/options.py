"""Options that several commands share."""

import click

from edgenir_devices.axes import AXIS_UNITS
from edgenir_devices.signals import SIGNALS

NOT_ALL_CLEAR = 3  # exit status when a sample failed, was inconclusive or was refused

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "csv"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print. json is one object a line.",
)
axis_unit_option = click.option(
    "--axis-unit",
    type=click.Choice(AXIS_UNITS, case_sensitive=False),
    help="The unit of the axis. Overrides what a file says.",
)
signal_option = click.option(
    "--signal",
    type=click.Choice(SIGNALS, case_sensitive=False),
    help="What the values are. Overrides what a file says.",
)
