"""Self-contained HTML reports: one file, with no script and nothing to fetch."""

from collections.abc import Sequence
from importlib import import_module
from os import PathLike
from typing import Any

from edgenir_devices.errors import InputError
from edgenir_models.reports.html import Report

# Each subject's class, and the module with its `page`. Only the one that is needed is imported.
_PAGES = {
    "Calibration": "training",
    "Comparison": "comparison",
    "Explanation": "explanation",
    "UpdatedModel": "update",
    "Transfer": "transfer",
    "Validation": "validation",
}


def report(
    subject: Any, path: str | PathLike[str] | None = None, files: Sequence[str] = ()
) -> Report:
    """Make the report that a command would write.

    Parameters
    ----------
    subject
        A fitted `Calibrator`, or what `compare`, `explain`, `validate`, `update`, `adjust` or
        `evaluate_transfer` returned.
    path
        Where to write it as HTML, if anywhere.
    files
        The names of the files that held the data.

    Examples
    --------
    >>> import edgenir
    >>> from edgenir_models import validate
    >>> found = report(validate(edgenir.load("demo"), edgenir.load_tecator("test")))
    >>> list(found.figures())
    ['fat: Predicted against reference', 'fat: Residuals']
    """
    subject = getattr(subject, "calibration_", subject)
    kind = type(subject).__name__
    if kind not in _PAGES:
        raise InputError(f"There is no report on a {kind}.")
    made = Report(import_module(f"{__name__}.{_PAGES[kind]}").page(subject, files))
    if path is not None:
        made.save(path)
    return made
