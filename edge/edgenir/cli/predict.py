"""`edgenir predict`: answer the spectra in files."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgenir.cli import options
from edgenir.cli.output import result_printer
from edgenir.cli.products import open_model
from edgenir.cli.progress import progress_bar
from edgenir.inference.repeats import pool
from edgenir.inference.results import Results
from edgenir.modelfile.manifest import FeatureInput
from edgenir_devices.errors import InputError
from edgenir_devices.readers import find_column, iter_spectra
from edgenir_devices.spectra import Spectra

if TYPE_CHECKING:
    from edgenir_devices.features import Features


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--group", metavar="COLUMN", help="Average the scans that share this column's value.")
@click.option("--unit", "units", multiple=True, help="For a bare feature, such as length=cm.")
@options.axis_unit_option
@options.signal_option
@options.table_options
@options.format_option
def predict(
    model_path: str,
    files: tuple[Path, ...],
    group: str | None,
    units: tuple[str, ...],
    axis_unit: str | None,
    signal: str | None,
    table: dict[str, Any],
    output_format: str,
) -> None:
    """Answer every spectrum in FILES, or every row of named features, in order."""
    if files[-1].suffix == ".enir" and not model_path.endswith(".enir"):
        raise click.UsageError("Name the model first, and then the files.")
    model = open_model(model_path)
    all_clear, answered = True, 0
    with (
        result_printer(model, output_format) as show,
        progress_bar(enabled=not sys.stdout.isatty()) as progress,
    ):
        blocks: Iterable[Spectra | Features]
        if isinstance(model.manifest.input, FeatureInput):
            from edgenir_devices.features import read_features

            blocks = (read_features(file, units, **table) for file in files)
        else:
            blocks = iter_spectra(files, axis_unit=axis_unit, signal=signal, **table)
        batches: Iterable[Results] = map(model.predict, blocks)
        if group:
            batches = [pool(model, ((model.predict(b), _labels(b, group)) for b in blocks))]
        for results in batches:
            show(results, None)
            all_clear &= results.all_clear
            answered += len(results)
            progress("Predicting", answered, None)
    if not all_clear:
        sys.exit(options.NOT_ALL_CLEAR)


def _labels(spectra: "Spectra | Features", column: str) -> Sequence[str]:
    if header := find_column(spectra.columns, column):
        return spectra.columns[header]
    if spectra.samples and find_column(["sample", "sample_id"], column):
        numbered = f"{spectra.meta['file']}:"  # a row's number says nothing about its sample
        return ["" if name.startswith(numbered) else name for name in spectra.samples]
    raise InputError(
        f"{spectra.meta['file']} has no column {column!r} to group by. "
        f"It has: {', '.join(['sample', *spectra.columns])}."
    )
