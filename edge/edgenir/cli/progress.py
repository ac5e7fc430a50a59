"""Progress on standard error, for people only: nothing is drawn unless it is a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

# Called with what is being done, how much of it is done, and the total if that is known.
Progress: TypeAlias = Callable[[str, float, float | None], None]

_QUICK_SECONDS = 0.5  # shorter work never pays for importing rich


@contextmanager
def progress_bar(*, enabled: bool = True, at_once: bool = False) -> Iterator[Progress]:
    due = time.monotonic() + _QUICK_SECONDS
    enabled = enabled and sys.stderr.isatty()
    draw: Progress | None = None
    with ExitStack() as stack:

        def report(task: str, done: float, total: float | None) -> None:
            nonlocal draw
            if enabled and (at_once or time.monotonic() > due):
                draw = draw or stack.enter_context(_rich_bar())
                draw(task, done, total)

        yield report


@contextmanager
def _rich_bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        line = bar.add_task("", total=None)
        yield lambda task, done, total: bar.update(
            line, description=task, completed=done, total=total
        )
