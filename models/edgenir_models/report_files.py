"""Tells a report from a user's other files. A command asks this before its long work."""

import os
import re
from pathlib import Path

SIGNATURE = "<!DOCTYPE html>\n<!-- An edgenir report. The next one of its name replaces it. -->\n"


def is_replaceable(path: Path) -> bool:
    """Return whether a report may be written here: over nothing, or over an earlier report."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return not os.path.lexists(path)
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) in (SIGNATURE.encode(), b"")


def is_replaceable_table(path: Path) -> bool:
    """Return whether held-out predictions may be written here: over nothing, or earlier ones."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return not os.path.lexists(path)
    with path.open("rb") as file:
        header = file.readline(1000)
    return not header or bool(re.match(rb"row,sample,[^,]*_reference,[^,]*_predicted\b", header))
