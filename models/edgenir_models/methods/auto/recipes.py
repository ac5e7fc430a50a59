"""The fixed order of what `auto` tries: a few safe choices, then an even spread over the rest."""

from typing import NamedTuple

from scipy.stats import qmc

from edgenir_converters.preprocessing import Step
from edgenir_devices.signals import Floats

_SPREAD_COUNT = 110
_MIN_POINTS = 12  # in a window of the spectrum
_NARROWEST = 0.2  # of the axis

# The order of the derivative, and the filter's width as a multiple of the usual one.
_FILTERS = ((0, 0.6), (1, 0.6), (1, 1.0), (2, 0.6), (2, 1.0), (2, 2.2), (2, 4.0))
_SNV = (None, "first", None, "last", None, "first", "last")
_KINDS = ("ridge", "kernel ridge", "GP on PCA", "GP on bands", "GP on PLS")


class Recipe(NamedTuple):
    """`start` and `stop` are shares of the axis. `logarithm` turns light into absorbance."""

    learner: str
    derivative: int
    width: float
    snv: str | None
    start: float = 0.0
    stop: float = 1.0
    logarithm: bool = False

    def steps(self, axis: Floats) -> list[Step]:
        points = len(axis)
        kept = min(points, max(_MIN_POINTS, round((self.stop - self.start) * points)))
        first = min(round(self.start * points), points - kept)
        low, high = sorted(float(f"{end:.6g}") for end in axis[[first, first + kept - 1]])
        crop = [Step("crop", {"low": low, "high": high})] if kept < points else []
        window = min(max(5, int(max(7, points // 50) * self.width)), kept // 2) | 1
        options = {"window": window, "deriv": self.derivative}
        savgol = [Step("savgol", options)] if points >= _MIN_POINTS else []
        snv = [Step("snv", {})] if self.snv else []
        return [*crop, *snv, *savgol] if self.snv == "first" else [*savgol, *crop, *snv]


# The ends of an instrument's range are its noisiest part, so several leave them out.
_FIRST = (
    Recipe("ridge", 1, 1.0, "first"),
    Recipe("kernel ridge", 1, 1.0, None),
    Recipe("kernel ridge", 1, 1.0, "first", 0.1, 0.9),
    Recipe("GP on PCA", 2, 1.0, "last", 0.05, 0.95),
    Recipe("PLS", 0, 0.6, "first"),
    Recipe("PLS", 0, 0.6, None),
    Recipe("GP on bands", 2, 2.2, "last"),
    Recipe("GP on PLS", 1, 0.6, "last", logarithm=True),
    Recipe("kernel ridge", 0, 0.6, "first"),
    Recipe("PLS", 2, 1.0, None),
)
# These find their own windows, so they get the whole axis.
_FEW_BANDS = tuple(
    Recipe(learner, *view)
    for view in (
        *((0, 0.6, None), (1, 1.0, "first"), (1, 0.6, None)),
        *((0, 0.6, "first"), (2, 1.0, None), (2, 2.2, "last")),
    )
    for learner in ("ridge on few bands", "kernel ridge on few bands")
)


def recipes() -> list[Recipe]:
    """Halton's sequence is evenly spread wherever the budget cuts it."""
    found = [*_FIRST, *_FEW_BANDS]
    for draws in qmc.Halton(6, scramble=False).random(_SPREAD_COUNT).tolist():
        span, place, kind, filtering, snv, logarithm = draws
        span = min(1.0, 1.05 - span * (1.05 - _NARROWEST))
        start = place * (1 - span)
        found.append(
            Recipe(
                _KINDS[_pick(kind, len(_KINDS))],
                *_FILTERS[_pick(filtering, len(_FILTERS))],
                _SNV[_pick(snv, len(_SNV))],
                start,
                start + span,
                logarithm > 0.7,
            )
        )
    return found


def _pick(draw: float, choices: int) -> int:
    return int(draw * choices + 1e-9)  # draws fall exactly on the boundaries
