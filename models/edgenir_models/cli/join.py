from pathlib import Path

import click

from edgenir.cli.options import format_option
from edgenir.model import load
from edgenir_models.cli import options
from edgenir_models.cli.output import desk_work, save_and_show
from edgenir_models.cli.train import calculate_option


@click.command()
@click.argument("models", nargs=-1, required=True)
@calculate_option
@click.option("--limit", "limits", multiple=True, help="What passes, for a calculated target.")
@options.name_option
@options.output_option()
@format_option
def join(
    models: tuple[str, ...],
    calculate: tuple[str, ...],
    limits: tuple[str, ...],
    name: str | None,
    output: Path,
    output_format: str,
) -> None:
    """Join models that were trained apart into one product, and calculate further targets."""
    with desk_work("Joining"):
        from edgenir_models.products import joining

        parts = map(load, models)
        joined = joining.join(*parts, calculate=calculate, limits=limits, name=name or output.stem)
    save_and_show(joined, output, output_format)
