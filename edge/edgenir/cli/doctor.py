import csv
import json
import sys
from collections.abc import Iterable
from itertools import groupby

import click

from edgenir.cli import options
from edgenir.diagnosis import NOTE, OK, PROBLEM, Finding, diagnose
from edgenir.formatting.text import printable, spreadsheet_safe

_COLOURS = {OK: "green", NOTE: "yellow", PROBLEM: "red"}


@click.command()
@click.option("--device", "uris", metavar="URI", multiple=True, help="Also try this instrument.")
@options.format_option
def doctor(uris: tuple[str, ...], output_format: str) -> None:
    """Test the engines, instruments and permissions, and give the fix for each problem."""
    findings = list(diagnose(uris))
    if output_format == "json":
        for finding in findings:
            click.echo(json.dumps(finding._asdict()))
    elif output_format == "csv":
        rows = (map(spreadsheet_safe, finding) for finding in findings)
        csv.writer(sys.stdout, lineterminator="\n").writerows([Finding._fields, *rows])
    else:
        _print_report(findings)
    if any(finding.state == PROBLEM for finding in findings):
        sys.exit(1)


def _print_report(findings: Iterable[Finding]) -> None:
    for area, group in groupby(findings, key=lambda finding: finding.area):
        click.secho(area.capitalize(), bold=True)
        for _, name, state, detail, fix in group:
            mark = click.style(f"{state:8}", fg=_COLOURS[state])
            click.echo(f"  {mark} {printable(name)}: {printable(detail)}")
            if fix:
                click.echo(f"  {'':8} {printable(fix)}")
