"""`edgenir read`: show the spectra in files, or convert them."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
import numpy as np
import orjson

from edgenir.cli.options import (
    NOT_ALL_CLEAR,
    axis_unit_option,
    format_option,
    signal_option,
    table_options,
)
from edgenir.cli.plot import sparkline
from edgenir.formatting.text import csv_cell, printable
from edgenir_devices import readers
from edgenir_devices.axes import describe_range
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.spectra import Spectra

_PLOT_WIDTH = 32
_NAME_WIDTH = 24


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@format_option
@axis_unit_option
@signal_option
@table_options
def read(
    files: tuple[Path, ...],
    output_format: str,
    axis_unit: str | None,
    signal: str | None,
    table: dict[str, Any],
) -> None:
    """Show the spectra in FILES or folders, or convert them to CSV or JSON.

    CSV is one table, so spectra on other axes are put on the first one's.
    """
    blocks: Iterable[Spectra]
    if output_format == "csv":
        blocks = [readers.read(files, axis_unit=axis_unit, signal=signal, **table)]
    else:
        blocks = readers.iter_spectra(files, axis_unit=axis_unit, signal=signal, **table)
    faulty = False
    heading = ""
    for spectra in blocks:
        if output_format == "table":
            if heading != (heading := _heading(spectra)):
                click.secho(heading, bold=True)
            _print_plots(spectra)
        elif output_format == "json":
            _print_json(spectra)
        else:
            _print_csv(spectra)
        faulty |= bool(spectra.faults)
    if faulty:
        sys.exit(NOT_ALL_CLEAR)


def _heading(spectra: Spectra) -> str:
    facts = [f"{len(spectra.axis)} points", describe_range(spectra.axis, spectra.axis_unit)]
    facts.append("signal not stated" if spectra.signal == UNKNOWN else spectra.signal)
    facts += filter(None, dict.fromkeys(spectra.instruments or ()))
    return printable(f"{spectra.meta['file']}: {', '.join(facts)}")


def _print_plots(spectra: Spectra) -> None:
    for row, (sample, values) in enumerate(zip(spectra.samples or (), spectra.values, strict=True)):
        finite = values[np.isfinite(values)]
        if row in spectra.faults:
            shown = spectra.faults[row].text
        elif len(finite):
            shown = f"{sparkline(values, _PLOT_WIDTH)}  {finite.min():.4g} to {finite.max():.4g}"
            shown += f", {len(values) - len(finite)} missing" if len(finite) < len(values) else ""
        else:
            shown = "no values"
        click.echo(printable(f"  {sample:<{_NAME_WIDTH}}  {shown}"))


def _print_json(spectra: Spectra) -> None:
    axis = orjson.Fragment(orjson.dumps(spectra.axis.tolist()))
    for row, sample in enumerate(spectra.samples or ()):
        meta = {
            **spectra.meta,
            "columns": {name: cells[row] for name, cells in spectra.columns.items()},
        }
        if spectra.instruments:
            meta["instrument"] = spectra.instruments[row]
        if row in spectra.faults:
            meta["fault"] = spectra.faults[row]._asdict()
        record = {
            "sample": sample,
            "axis_unit": spectra.axis_unit,
            "signal": spectra.signal,
            "axis": axis,
            "values": spectra.values[row].tolist(),
            "meta": meta,
        }
        click.echo(orjson.dumps(record))  # which writes a value that is not finite as null


def _print_csv(spectra: Spectra) -> None:
    sys.stdout.writelines(spectra.csv_lines(csv_cell))
    for row, fault in sorted(spectra.faults.items()):
        click.echo(printable(f"{(spectra.samples or ())[row]}: {fault.text}"), err=True)
