"""Checks the laboratory's values against the model's, before and after a correction is fitted.

`instruments` has a row for each sample, with a 1 for its instrument.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edgenir.modelfile.manifest import (
    Target,
)
from edgenir_converters.building.intervals import usual_margin
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.maintenance.revision import (
    MIN_SPREAD,
    reference_variance,
)
from edgenir_models.maintenance.terms import standard_error

_MIN_FREEDOM = 4  # degrees of freedom: fewer values teach little but a bias anyway
_MIN_FOR_DIRECTION, _OPPOSITE = 9, -0.85  # degrees of freedom, and a rank correlation
_MAX_SHIFT = 3.0  # in ranges: a value further out than this is in another unit
_MAX_UNEXPLAINED = 0.5  # of the variance, as for a useless calibration
_MIN_MISMATCH = 2.0  # times the model's standard error


def require_same_unit(target: Target, references: Floats, values: Floats) -> None:
    """Refuse values that are many times larger or smaller than the model's."""
    low, high = target.calibrated or (-np.inf, np.inf)
    reach, typical = _MAX_SHIFT * (high - low), float(np.median(references))
    if len(values) == 2:
        typical = float(references[np.abs(references - values).argmin()])  # two have no majority
    ratio = typical / (float(np.median(values)) or np.inf)
    spread = len(values) > 2 and references.std() < values.std() / 8 and 0 < ratio < 1 / 8
    if not low - reach <= typical <= high + reach or (spread and references.max() < high / 8):
        raise InputError(
            f"The laboratory's {target.name} is about {typical:.4g}, and the model covers "
            f"{low:.4g} to {high:.4g}. Its values would be multiplied by {ratio:.3g}, which is no "
            "drift. Check the values and their unit."
        )


def require_same_direction(
    target: Target, references: Floats, values: Floats, instruments: Floats
) -> None:
    """Another constituent, such as moisture for fat, could be learned well and be quite wrong."""
    if _freedom(instruments) < _MIN_FOR_DIRECTION or not np.ptp(references):
        return
    if stats.spearmanr(*(_centred(x, instruments) for x in (references, values)))[0] < _OPPOSITE:
        raise InputError(
            f"The laboratory's {target.name} falls as the model's rises, which is no drift. Check "
            "that the column holds this constituent, and that its rows match the scans."
        )


def require_matching_rows(
    target: Target, references: Floats, values: Floats, left_out: Floats, instruments: Floats
) -> None:
    """Refuse values that follow neither the model's `values` nor the corrected, `left_out` ones.

    The best correction would answer their mean for every scan, with an interval of no use.
    """
    freedom = _freedom(instruments)
    if freedom < _MIN_FREEDOM:
        return
    ours, theirs = _centred(values, instruments), _centred(references, instruments)
    scatter = np.sqrt(np.sum((theirs - ours) ** 2) / freedom)
    remaining = np.sum(_centred(references - left_out, instruments) ** 2) / freedom
    explained = np.sqrt((1 - _MAX_UNEXPLAINED) * (ours @ ours) * (theirs @ theirs))
    if (
        scatter > _MIN_MISMATCH * standard_error(target)
        and remaining > _MAX_UNEXPLAINED * reference_variance(target)
        and ours @ theirs <= explained
    ):
        raise InputError(
            f"The laboratory's {target.name} does not follow the scans: apart from any bias, it "
            f"differs from the model's by {scatter:.3g}, where {standard_error(target):.2g} is "
            "usual, and no correction helps. Check that each value is in its own scan's row, as "
            "sorting one column alone mixes them up. If they are, train again with these samples."
        )


def name_suspects(
    target: Target, names: list[str], references: Floats, expected: Floats, used: NDArray[np.bool_]
) -> None:
    """Log each value that was left out."""
    for at in np.flatnonzero(~used):
        log.warning(
            f"Left out a likely gross error in {target.name}: {names[at]} has "
            f"{references[at]:.4g}, where the others point to {expected[at]:.4g}. Check it."
        )


def warn_if_too_wide(target: Target, margin: float, count: int) -> None:
    """Warn if an interval has grown to span the model's whole range.

    A lone value far from the model's may be a slip or a real change. The interval holds both.
    """
    low, high = target.calibrated or (-np.inf, np.inf)
    if margin > max((high - low) / 2, 2 * usual_margin(target)):
        log.warning(
            f"The interval of {target.name} grows to ± {margin:.2g}, which spans the model's whole "
            f"range, so few scans will get a verdict. Check the laboratory's values ({count} so "
            "far), and add more."
        )


def too_alike(target: Target, references: Floats, instruments: Floats) -> bool:
    """Return whether the values vary too little, on each instrument, to teach more than a bias.

    Among such samples the best answer is their mean, whatever the scan. A model that learned that
    would pass a sample that is far out of specification.
    """
    freedom = _freedom(instruments)
    if freedom < _MIN_FREEDOM:
        return False
    squares = np.sum(_centred(references, instruments) ** 2)
    return bool(squares / freedom < MIN_SPREAD**2 * reference_variance(target))


def _freedom(instruments: Floats) -> int:
    """Return the degrees of freedom that are left once each instrument has its own bias."""
    return len(instruments) - int(np.count_nonzero(instruments.any(axis=0)))


def _centred(values: Floats, instruments: Floats) -> Floats:
    """Return each value less the mean of its instrument's."""
    centred: Floats = values - instruments @ np.linalg.lstsq(instruments, values, rcond=None)[0]
    return centred
