"""Takes from spectra the scatter that a model is blind to.

After SNV or a derivative, a baseline moves no answer. Yet it is most of what differs between
spectra, so SHAP would share it out as huge values of both signs that only cancel.
"""

import numpy as np

from edgenir_converters.preprocessing.library import polynomials
from edgenir_devices.signals import Floats
from edgenir_models.explanation.finite_differences import Function

_UNNOTICED = 0.01  # of the answers' spread
# The baseline's terms and whether there is a gain, the most thorough first.
_CORRECTIONS = ((3, True), (2, True), (1, True), (3, False), (2, False), (1, False), (0, True))


def without_scatter(function: Function, rows: Floats) -> Floats:
    """Rows with the same answers, as near to their mean as a baseline and a gain can bring them."""
    answers, mean = function(rows), rows.mean(axis=0)
    for terms, gain in _CORRECTIONS:
        baselines = polynomials(rows.shape[1], 2)[:terms]
        shapes = np.vstack([baselines, mean]) if gain else baselines
        amounts = np.linalg.lstsq(shapes.T, (rows - mean).T, rcond=None)[0].T
        with np.errstate(all="ignore"):
            corrected: Floats = rows - amounts[:, :terms] @ baselines
            if gain:
                corrected /= 1 + amounts[:, terms:]
            moves = np.abs(function(corrected) - answers).max(axis=0)
        if (moves <= _UNNOTICED * answers.std(axis=0)).all():
            return corrected
    return rows
