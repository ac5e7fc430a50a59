"""Self-contained HTML reports: one file, with no script and nothing to fetch."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

from edgenir.formatting.report import Page
from edgenir_devices.errors import InputError
from edgenir_models.calibration import Calibration
from edgenir_models.evaluation.comparison import Comparison
from edgenir_models.evaluation.validation import Validation
from edgenir_models.explanation.explaining import Explanation
from edgenir_models.maintenance.transfer import Transfer
from edgenir_models.maintenance.updating import UpdatedModel
from edgenir_models.reports import comparison, explanation, training, transfer, update, validation
from edgenir_models.reports.html import Report

_PAGES: dict[type, Callable[[Any, Sequence[str]], Page]] = {
    Calibration: training.page,
    Comparison: comparison.page,
    Explanation: explanation.page,
    UpdatedModel: update.page,
    Transfer: transfer.page,
    Validation: validation.page,
}


def report(
    subject: Any, path: str | PathLike[str] | None = None, files: Sequence[str] = ()
) -> Report:
    """Make the report that a command would write.

    Parameters
    ----------
    subject
        A fitted `Calibrator`, or what `compare`, `explain` or `validate` returned.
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
    if type(subject) not in _PAGES:
        raise InputError(f"There is no report on a {type(subject).__name__}.")
    made = Report(_PAGES[type(subject)](subject, files))
    if path is not None:
        made.save(path)
    return made
