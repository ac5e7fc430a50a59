"""Where a report goes. It replaces an earlier report, and never any other file."""

import os
from collections.abc import Callable
from importlib import import_module
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

import click

from edgenir_converters.cli_options import notify
from edgenir_devices.errors import needs_extra
from edgenir_devices.storage import write_atomically

_Command = TypeVar("_Command", bound=Callable[..., Any])

SIGNATURE = "<!DOCTYPE html>\n<!-- An edgenir report. The next one of its name replaces it. -->\n"


class Notices(list[str]):
    """Tells the user at once, and keeps the words for the report."""

    def __call__(self, message: str) -> None:
        notify(message)
        self.append(message)


def report_options(default: str) -> Callable[[_Command], _Command]:
    """Gives a command the arguments `report` and `no_report`."""
    path = click.option(
        "--report",
        type=click.Path(dir_okay=False, path_type=Path),
        callback=_safe_to_write,
        help=f"The HTML report to write. Default: {default}.",
    )
    none = click.option("--no-report", is_flag=True, help="Write no report.")
    return lambda command: path(none(command))


def save_report(kind: str, path: Path, *subject: object) -> None:
    """`kind` is the module whose `report` takes `subject`.

    Called last, and a failure is only told of: the command's real result is already safe.
    """
    try:
        with needs_extra("train", "A report"):
            html = import_module(f"{__package__}.{kind}").report(*subject)
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
        free = next(each for each in chain([path], numbered) if _replaceable(each))
        write_atomically(free, html.encode(errors="replace"))
    except Exception as error:
        notify(f"No report was written: {error}")
    else:
        aside = "" if free == path else f", as {path.name} is another file and was left alone"
        notify(f"Saved {free}{aside}")


def _replaceable(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return not os.path.lexists(path)
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) in (SIGNATURE.encode(), b"")


def _safe_to_write(
    context: click.Context, option: click.Parameter, path: Path | None
) -> Path | None:
    """Checked first, so that a slip does not cost a long run its report."""
    if path and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise click.BadParameter(f"{path.parent} is not a folder that can be written to.")
    if path and not _replaceable(path):
        raise click.BadParameter(
            f"{path} exists and is not an edgenir report, so it is left alone."
        )
    return path
