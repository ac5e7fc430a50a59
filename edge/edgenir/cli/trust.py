"""`edgenir trust`: the keys whose models this station takes."""

from pathlib import Path

import click

from edgenir.cli import options
from edgenir.cli.report import print_report, print_table
from edgenir.kiosk.keys import describe_keys, remove_key, trust_key
from edgenir.records.audit import account_name
from edgenir_devices.readers.text import decode

_NO_KEY = "This station trusts no key: it takes any model that it is given, but none from a hub."
_MAX_KEY_BYTES = 1024
_MAX_PATH_LENGTH = 255


@click.group()
def trust() -> None:
    """Take only the models that a trusted key has signed."""


@trust.command()
@click.argument("key")
@click.option("--name", default="", help="What to call the key, such as the laboratory's name.")
def add(key: str, name: str) -> None:
    """Trust KEY: what `edgenir sign --public-key` printed, or a file that holds it."""
    if len(key) < _MAX_PATH_LENGTH and Path(key).is_file():
        with Path(key).open("rb") as file:
            key = decode(file.read(_MAX_KEY_BYTES))
    facts = trust_key(key, name, account_name())
    click.echo(
        f"Trusted the key {facts['fingerprint']}. This station now takes only signed models.",
        err=True,
    )


@trust.command()
@click.argument("key")
def remove(key: str) -> None:
    """Stop trusting KEY: its fingerprint or its name."""
    facts = remove_key(key, account_name())
    click.echo(f"Stopped trusting the key {facts['fingerprint']}.", err=True)
    if not describe_keys():
        click.echo(_NO_KEY, err=True)


@trust.command("list")
@options.format_option
def list_keys(output_format: str) -> None:
    """Show the trusted keys."""
    keys = describe_keys()
    rows = [(each["fingerprint"], each["name"]) for each in keys]
    print_report(
        {"keys": keys}, output_format, lambda: print_table(rows) if rows else click.echo(_NO_KEY)
    )
