"""`edgenir info`: a model's card and signature."""

from datetime import datetime

import click

from edgenir.cli import options
from edgenir.cli.report import print_report
from edgenir.description import describe
from edgenir.formatting.card import card_blocks
from edgenir.formatting.terminal import print_blocks
from edgenir.formatting.text import printable
from edgenir.model import Model, load
from edgenir.signing.signature import SignatureError, fingerprint, signature_of
from edgenir.signing.trust import require_usable


@click.command()
@click.argument("model_path", metavar="MODEL")
@options.format_option
def info(model_path: str, output_format: str) -> None:
    """Verify a model, and show its card."""
    model = load(model_path, verify_signature=False)
    signature = signature_of(model.content)
    print_model_card(model, output_format)
    if signature:
        when = datetime.fromtimestamp(signature.serial / 1000)
        stations = f", for {', '.join(signature.stations)}" if signature.stations else ""
        text = f"Signed on {when:%Y-%m-%d %H:%M} with the key {fingerprint(signature.key)}"
        click.echo(printable(f"{text}{stations}."), err=True)
    try:
        require_usable(model)
    except SignatureError as error:
        click.secho(printable(str(error)), fg="yellow", err=True)


def print_model_card(model: Model, output_format: str) -> None:
    print_report(describe(model), output_format, lambda: print_blocks(card_blocks(model)))
