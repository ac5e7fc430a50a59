"""`edgenir doctor`: test the installation and its instruments."""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import click

from edgenir.cli import options
from edgenir.cli.dialogue import ask_or_quit
from edgenir.cli.report import print_csv
from edgenir.diagnosis import NOTE, OK, PROBLEM, Finding, diagnose
from edgenir.formatting.text import printable

_COLOURS = {OK: "green", NOTE: "yellow", PROBLEM: "red"}


@click.command()
@click.option(
    "--device",
    "uris",
    metavar="URI",
    multiple=True,
    help="Also take this instrument through an acceptance test.",
)
@click.option(
    "--transcript",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save the test's traffic, without names, addresses or serial numbers, in this new file.",
)
@options.format_option
def doctor(uris: tuple[str, ...], transcript: Path | None, output_format: str) -> None:
    """Test the engines, instruments, permissions and models, and give the fix for each problem."""
    if transcript and len(uris) != 1:
        raise click.UsageError("--transcript needs one --device.")
    if transcript and (transcript.exists() or not transcript.parent.is_dir()):
        raise click.UsageError(f"--transcript needs a new file in an existing folder: {transcript}")
    states = set()

    def findings() -> Iterator[Finding]:
        for finding in _examine(uris, transcript):
            states.add(finding.state)
            yield finding

    if output_format == "json":
        for finding in findings():
            click.echo(json.dumps(finding._asdict()))
    elif output_format == "csv":
        print_csv([Finding._fields, *findings()])
    else:
        _print_report(findings())
    if PROBLEM in states:
        sys.exit(1)


def _examine(uris: tuple[str, ...], transcript: Path | None) -> Iterator[Finding]:
    yield from diagnose(suggest_device=not uris)
    for uri in uris:
        from edgenir.acceptance import try_instrument

        has_operator = sys.stdin.isatty() or transcript is not None
        yield from try_instrument(uri, _ask if has_operator else None, transcript)


def _ask(instruction: str) -> None:
    while ask_or_quit(f"{instruction} Enter goes on, q stops: "):
        pass


def _print_report(findings: Iterable[Finding]) -> None:
    for area, group in groupby(findings, key=lambda finding: finding.area):
        click.secho(area.capitalize(), bold=True)
        for _, name, state, detail, fix in group:
            mark = click.style(f"{state:8}", fg=_COLOURS[state])
            click.echo(f"  {mark} {printable(name)}: {printable(detail)}")
            if fix:
                click.echo(f"  {'':8} {printable(fix)}")
