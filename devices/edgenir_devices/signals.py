"""What a spectrum's values mean, and conversion from one meaning to another."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
_Formula: TypeAlias = Callable[[Floats], Floats]

UNKNOWN = "unknown"
_LN_10 = math.log(10)

_FRACTION: tuple[_Formula, _Formula] = (lambda ratio: ratio, lambda ratio: ratio)
_PERCENT: tuple[_Formula, _Formula] = (lambda percent: percent / 100, lambda ratio: ratio * 100)

# Each signal's way to and from the ratio of the sample's light to the reference's.
_VIA_RATIO: dict[str, tuple[_Formula, _Formula]] = {
    # exp and log take half the time of their base-10 forms.
    "absorbance": (lambda au: np.exp(au * -_LN_10), lambda ratio: np.log(ratio) / -_LN_10),
    "reflectance": _FRACTION,
    "transmittance": _FRACTION,
    "reflectance-percent": _PERCENT,
    "transmittance-percent": _PERCENT,
    "kubelka-munk": (
        lambda km: 1 / (1 + km + np.sqrt(km * km + 2 * km)),
        lambda ratio: np.where(ratio > 0, (1 - ratio) ** 2 / (2 * ratio), np.nan),
    ),
}

SIGNALS = (*_VIA_RATIO, "counts", "raman", UNKNOWN)


def convertible(source: str, target: str) -> bool:
    return source == target or (source in _VIA_RATIO and target in _VIA_RATIO)


def convert_signal(values: Floats, source: str, target: str) -> Floats:
    """Convert values to another signal. The absorbance of no light, say, is not finite."""
    if source == target:
        return values
    with np.errstate(all="ignore"):
        return _VIA_RATIO[target][1](_VIA_RATIO[source][0](values))
