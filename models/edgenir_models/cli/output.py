"""What the desk's commands say, print and save."""

import gc
import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, count
from pathlib import Path

import click

from edgenir.cli.info import print_model_card
from edgenir.cli.progress import Progress, progress_bar
from edgenir.formatting.text import printable
from edgenir.model import Model, load
from edgenir_devices.errors import needs_extra
from edgenir_devices.storage import write_atomically
from edgenir_models.report_files import is_replaceable

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def say(message: str) -> None:
    click.echo(printable(message), err=True)


class _Saying(logging.Handler):
    """Says each notice once, though each target's rows may give rise to it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(message)


@contextmanager
def desk_work(purpose: str, at_once: bool = False) -> Iterator[Progress]:
    """Show the work's notices and progress, and name the extra if a library is missing."""
    click.get_current_context().with_resource(_seldom_collecting())
    log, handler = logging.getLogger("edgenir"), _Saying()
    log.addHandler(handler)
    log.propagate = False  # TensorFlow gives the root a handler, which would repeat each notice
    try:
        with needs_extra("train", purpose), progress_bar(at_once=at_once) as progress:
            yield progress
    finally:
        log.removeHandler(handler)
        log.propagate = True


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Importing scikit-learn and Matplotlib makes no garbage, and looking for it takes 0.3 s."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def load_parent(model_path: str, output: Path) -> Model:
    """Load the model that a command changes, unless the result would replace it."""
    if output.exists() and Path(model_path).exists() and output.samefile(model_path):
        raise click.UsageError("Give -o a new name: the old model cannot be made again from it.")
    return load(model_path)


def save_and_show(model: Model, output: Path, output_format: str) -> None:
    save_model(model, output)
    print_model_card(model, output_format)


def save_model(model: Model, output: Path) -> None:
    """Save a model, and keep beside it each file that it replaces."""
    attachments = {output.with_suffix(suffix): data for suffix, data in model.attachments.items()}
    files = {output: model.content, **attachments}
    for path, content in files.items():
        keep_old(path, content)
    model.save(output)
    for path in files:
        say(f"Saved {path}")


def keep_old(path: Path, content: bytes) -> None:
    """Copy a file that is about to be replaced by other content."""
    if path.is_file() and (old := path.read_bytes()) != content:
        # With another suffix, so that `*.enir` and a kiosk do not find the old model.
        changed = datetime.fromtimestamp(path.stat().st_mtime)
        digest = hashlib.sha256(old).hexdigest()[:6]
        backup = path.with_name(f"{path.name}.{changed:%Y-%m-%d}-{digest}.bak")
        write_atomically(backup, old)
        say(f"Kept the old {path.name} as {backup.name}")


def save_report(subject: object, path: Path, files: Sequence[Path] = ()) -> None:
    """Write a report last, and only tell of a failure: the command's real result is safe."""
    try:
        from edgenir_models.reports import report

        numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
        free = next(each for each in chain([path], numbered) if is_replaceable(each))
        report(subject, free, [file.name for file in files])
    except Exception as error:
        say(f"No report was written: {error}")
    else:
        aside = "" if free == path else f", as {path.name} is another file and was left alone"
        say(f"Saved {free}{aside}")
