"""`edgenir people`: who can sign in to the kiosk and the hub."""

import sys

import click

from edgenir.cli import options
from edgenir.cli.report import print_report, print_table
from edgenir.formatting.text import printable
from edgenir.kiosk import people as register
from edgenir.kiosk.people import SHARED, Role
from edgenir.kiosk.supervisor import has_pin
from edgenir.records.audit import account_name


@click.group()
def people() -> None:
    """Give supervisors and operators PINs of their own, for the kiosk and the hub."""


@people.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice([role.value for role in Role], case_sensitive=False),
    required=True,
    help="An operator puts their name to scans. A supervisor may also change things.",
)
def add(name: str, role: str) -> None:
    """Add NAME, or give them a new role and PIN. The PIN is asked for, or read from a pipe."""
    if sys.stdin.isatty():
        pin = click.prompt("PIN (6 to 12 digits)", hide_input=True, confirmation_prompt=True)
    else:
        pin = sys.stdin.readline().strip()
    person = register.set_person(name, role, pin, account_name())
    click.echo(printable(f"{person.name} can now sign in as {person.role}."), err=True)


@people.command()
@click.argument("name", required=False)
@click.option("--shared-pin", is_flag=True, help="Remove the PIN of `edgenir kiosk --set-pin`.")
def remove(name: str | None, shared_pin: bool) -> None:
    """Take away NAME's PIN. Their records keep their name."""
    if bool(name) == shared_pin:
        raise click.UsageError("Give either a name or --shared-pin.")
    if name:
        register.remove_person(name, account_name())
    else:
        register.remove_shared_pin(account_name())
    click.echo(printable(f"Removed {name or 'the shared PIN'}."), err=True)


@people.command("list")
@options.format_option
def list_people(output_format: str) -> None:
    """Show who has a PIN."""
    found = [*register.people(), *([SHARED] if has_pin() else [])]
    print_report(
        {"people": [person._asdict() for person in found]},
        output_format,
        lambda: print_table(found) if found else click.echo("No one has a PIN."),
    )
