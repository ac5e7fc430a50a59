"""Options that several commands share."""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any, TypeAlias

import click

from edgenir_devices.axes import AXIS_UNITS
from edgenir_devices.signals import SIGNALS

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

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

_TABLE_OPTIONS = {
    "layout": (
        "rows|columns|long",
        "Whether a table has a spectrum in each row, one in each column, or a point in each row.",
    ),
    "delimiter": ("SIGN", "What separates a table's cells, such as ';', tab or space."),
    "decimal": (".|,", "A table's decimal mark. The other mark then groups thousands."),
    "encoding": ("NAME", "For text that is not UTF-8, UTF-16 or Windows-1252."),
    "sheet": ("NAME", "A workbook's sheet, by its name or its number from 1."),
    "axis": ("FIRST:LAST", "The axis of numbered channels: its ends, a list, or a file of them."),
}


def together(*options: Decorator) -> Decorator:
    """Return one decorator that adds all the options, in their order."""
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that say how to read a table. The command gets those given as `table`."""

    @wraps(command)
    def with_table(*arguments: Any, **options: Any) -> Any:
        table = {name: value for name in _TABLE_OPTIONS if (value := options.pop(name, None))}
        return command(*arguments, table=table, **options)

    for name, (metavar, text) in reversed(_TABLE_OPTIONS.items()):
        click.option(f"--{name}", metavar=metavar, help=text)(with_table)
    return with_table
