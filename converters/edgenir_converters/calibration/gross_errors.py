"""Names the samples whose error is a blunder's: a slip in a reference, or a spoilt scan."""

import numpy as np
from scipy import stats

from edgenir.modelfile.manifest import target_columns
from edgenir_converters.calibration.targets import HeldOut
from edgenir_converters.labelled import Notify, name_row

_GROSS = 8  # robust standard deviations; honest errors have heavy tails too
_FEWEST_SAMPLES = 10
_MOST_NAMED = 5


def report_gross_errors(held_out: HeldOut, notify: Notify) -> None:
    """They stay in: leaving out the worst errors would flatter a model that earned them."""
    data = held_out.data
    if data.samples < _FEWEST_SAMPLES:
        return
    columns = target_columns(data.targets)
    for target, reference, span in zip(data.targets, data.references.T, columns, strict=True):
        if target.classes:
            continue
        errors = held_out.outputs[:, span.start] - reference
        sizes = np.abs(errors - np.nanmedian(errors))
        usual = np.nanmedian(sizes) / stats.norm.ppf(0.75)
        gross = np.flatnonzero(sizes > _GROSS * usual)
        if usual > 0 and len(gross):
            worst = gross[np.argsort(-sizes[gross])]
            names = list(dict.fromkeys(name_row(data.spectra, int(row)) for row in worst))
            notify(
                f"{len(gross)} of {len(data)} scans have a gross error in {target.name}, of up to "
                f"{sizes[worst[0]]:.3g} where {usual:.2g} is usual (worst: "
                f"{', '.join(names[:_MOST_NAMED])}). They count in every figure and correction. "
                "Check their reference values and spectra."
            )
