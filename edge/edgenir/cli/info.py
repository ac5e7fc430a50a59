import click

from edgenir.cli import options
from edgenir.cli.report import print_report
from edgenir.description import describe
from edgenir.formatting.card import card_blocks
from edgenir.formatting.terminal import print_blocks
from edgenir.model import Model, load


@click.command()
@click.argument("model_path", metavar="MODEL")
@options.format_option
def info(model_path: str, output_format: str) -> None:
    """Verify a model, and show its card."""
    print_model_card(load(model_path), output_format)


def print_model_card(model: Model, output_format: str) -> None:
    print_report(describe(model), output_format, lambda: print_blocks(card_blocks(model)))
