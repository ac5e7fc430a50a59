import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from edgenir.cli import options
from edgenir.cli.output import result_printer
from edgenir.cli.progress import progress_bar
from edgenir.inference.repeats import pool
from edgenir.inference.results import Results
from edgenir.model import load
from edgenir_devices.errors import InputError
from edgenir_devices.readers import find_column, iter_spectra
from edgenir_devices.spectra import Spectra


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--group", metavar="COLUMN", help="Average the scans that share this column's value.")
@options.axis_unit_option
@options.signal_option
@options.format_option
def predict(
    model_path: str,
    files: tuple[Path, ...],
    group: str | None,
    axis_unit: str | None,
    signal: str | None,
    output_format: str,
) -> None:
    """Answer every spectrum in FILES, in order."""
    model = load(model_path)
    all_clear, answered = True, 0
    with (
        result_printer(model, output_format) as show,
        progress_bar(enabled=not sys.stdout.isatty()) as progress,
    ):
        blocks = iter_spectra(files, axis_unit=axis_unit, signal=signal)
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


def _labels(spectra: Spectra, column: str) -> Sequence[str]:
    if header := find_column(spectra.columns, column):
        return spectra.columns[header]
    if spectra.samples and find_column(["sample", "sample_id"], column):
        return spectra.samples
    raise InputError(
        f"{spectra.meta['file']} has no column {column!r} to group by. "
        f"It has: {', '.join(['sample', *spectra.columns])}."
    )
