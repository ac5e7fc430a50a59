import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgenir.cli import options
from edgenir.cli.report import print_report, print_table
from edgenir.model import load
from edgenir_converters import cli_options
from edgenir_devices.errors import needs_extra
from edgenir_models.cli.metrics import print_metrics
from edgenir_models.cli.options import read_labelled, references_option

if TYPE_CHECKING:
    from edgenir_models.evaluation.validation import Validation

_OUTCOMES = {True: "passed", False: "FAILED", None: "not tested"}


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--target", "targets", multiple=True, help="Score only this. Default: every target.")
@click.option("--group", help="The column that names physical samples. Default: sample_id.")
@references_option
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=lambda context, option, path: (
        path and cli_options._safe_to_write(context, option, path)
    ),
    help="If every test passes, write the model here with the scans' instrument listed.",
)
@click.option("--instrument", help="With -o: the instrument's name, if the scans do not give it.")
@options.axis_unit_option
@options.signal_option
@options.format_option
def validate(
    model_path: str,
    data: tuple[Path, ...],
    targets: tuple[str, ...],
    group: str | None,
    references: Path | None,
    output: Path | None,
    instrument: str | None,
    axis_unit: str | None,
    signal: str | None,
    output_format: str,
) -> None:
    """Test a model's bias, slope and SEP on new scans with laboratory values."""
    with needs_extra("train", "Validating a model"):
        from edgenir_models.evaluation import validation

    model, spectra = load(model_path), read_labelled(data, references, axis_unit, signal)
    found = validation.validate(model, spectra, targets, group=group, notify=cli_options.notify)
    print_report(found.facts(), output_format, lambda: _print_tables(found))
    if not found.passed:
        cli_options.notify("Not every test passed." + " No model was written." * bool(output))
        sys.exit(options.NOT_ALL_CLEAR)
    if output:
        listed = validation.with_instrument(found, instrument)
        listed.save(output)
        cli_options.notify(f"Saved {output}, for {', '.join(listed.manifest.instruments)}")


def _print_tables(found: "Validation") -> None:
    for target, _, metrics, tests in found.scores:
        facts = [("accepted", "{scans} scans of {samples} samples".format(**metrics))]
        if metrics["refused"]:
            rmse = metrics["with_refused"].get("rmse")
            including = f"; with them the RMSE would be {rmse:.3g}" if rmse else ""
            facts.append(("refused", f"{metrics['refused']} scans{including}"))
        if metrics.get("coverage") is not None:
            facts.append(("95 % interval", f"held for {100 * metrics['coverage']:.0f} % of scans"))
        print_table(facts, title=f"{found.model.name}: {target.name}")
        print_metrics("", metrics, target.classes)
        print_table(
            [
                [test.name, test.value, test.low, test.high, _OUTCOMES[test.passed]]
                for test in tests
            ],
            header=["test", "found", "allowed from", "to", "outcome"],
        )
        if notes := [(test.name, test.note) for test in tests if test.note]:
            print_table(notes, style="bold yellow")
    if found.untested:
        print_table([("not tested", found.untested)])
