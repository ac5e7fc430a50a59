"""The log of what training and conversion left out, or found doubtful."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

from edgenir.formatting.text import printable

log = logging.getLogger("edgenir.calibration")


def _as_one_line(record: logging.LogRecord) -> bool:
    """Notices quote users' names, which must not reach a terminal as control codes."""
    record.msg, record.args = printable(record.getMessage()), ()
    return True


log.addFilter(_as_one_line)


@contextmanager
def collected() -> Iterator[list[str]]:
    """Yield a list that gathers this thread's notices, for a report. They are still logged."""
    notices: list[str] = []
    thread = get_ident()

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            notices.append(record.getMessage())
        return True

    log.addFilter(collect)
    try:
        yield notices
    finally:
        log.removeFilter(collect)
