import sys
from pathlib import Path

import click

from edgenir.cli import options
from edgenir.cli.output import result_printer
from edgenir.cli.progress import progress_bar
from edgenir.model import load
from edgenir_devices.readers import iter_spectra


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@options.axis_unit_option
@options.signal_option
@options.format_option
def predict(
    model_path: str,
    files: tuple[Path, ...],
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
        for spectra in iter_spectra(files, axis_unit=axis_unit, signal=signal):
            results = model.predict(spectra)
            show(results, spectra)
            all_clear &= results.all_clear
            answered += len(results)
            progress("Predicting", answered, None)
    if not all_clear:
        sys.exit(options.NOT_ALL_CLEAR)
