"""The fixed order of what `auto` tries: a few safe choices, then an even spread over the rest."""

from functools import partial
from typing import Any, NamedTuple

from scipy.stats import qmc

from edgenir_converters.preprocessing import Step
from edgenir_devices.signals import Floats

_SPREAD_COUNT = 96
_MIN_POINTS = 12  # in a window of the spectrum
_NARROWEST = 0.2  # of the axis

# The order of the derivative, and the filter's width as a multiple of the usual one.
_FILTERS = ((0, 0.6), (1, 0.6), (1, 1.0), (2, 0.6), (2, 1.0), (2, 2.2), (2, 4.0))
_SNV = (None, "first", None, "last", None, "first", "last")
_LEARNERS = ("ridge", "kernel ridge", "GP on PCA", "RFM", "GP on PLS", "GP on few PCs")
_BANDS = ("weighted", "all", "narrow", "weighted", "few")
_OPTIONS: tuple[tuple[Any, ...], ...] = (
    *(_LEARNERS, _FILTERS, _SNV, _BANDS),
    *((False, True), (False, False, True)),  # GLSW, and the logarithm
)


class Recipe(NamedTuple):
    """A learner with its preprocessing.

    `start` and `stop` are shares of the axis. `logarithm` turns light into absorbance. `bands` says
    how wavelengths are weighted, and `glsw` whether the directions of disturbances are damped.
    """

    learner: str
    derivative: int
    width: float
    snv: str | None
    start: float = 0.0
    stop: float = 1.0
    logarithm: bool = False
    bands: str = "weighted"
    glsw: bool = False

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
    Recipe("RFM", 1, 1.0, "first", 0.1, 0.9, glsw=True),
    Recipe("GP on PCA", 2, 1.0, "last", 0.05, 0.95),
    Recipe("PLS", 0, 0.6, "first", bands="all"),
    Recipe("ridge", 0, 0.6, None, bands="few"),
    Recipe("GP on few PCs", 2, 2.2, "last"),
    Recipe("GP on PLS", 1, 0.6, "last", logarithm=True, bands="all", glsw=True),
    Recipe("kernel ridge", 0, 0.6, "first", glsw=True),
    Recipe("ridge", 1, 0.6, None, bands="narrow", glsw=True),
    Recipe("kernel ridge", 1, 1.0, "first", bands="few"),
    Recipe("ridge", 2, 1.0, None, bands="few"),
)
# These weigh the bands themselves. One follows every fourth of the others.
_bayesian = partial(Recipe, "Bayesian ridge", bands="all")
_BAYESIAN = (
    _bayesian(1, 1.0, "first"),
    _bayesian(0, 0.6, None),
    _bayesian(1, 0.6, None, 0.1, 0.9, glsw=True),
    _bayesian(1, 0.6, None, 0.3, 0.9),
    _bayesian(0, 0.6, "first", 0.05, 0.95, glsw=True),
    _bayesian(1, 0.6, None, 0.05, 0.65, logarithm=True),
    _bayesian(2, 2.2, None),
    _bayesian(1, 1.0, None),
)


def recipes() -> list[Recipe]:
    """Return every recipe, in an order that is evenly spread wherever it is cut."""
    found = list(_FIRST)
    for draws in qmc.Sobol(8, scramble=False).random_base2(7)[:_SPREAD_COUNT].tolist():
        span, place, *picks = draws
        span = min(1.0, 1.1 - span * (1.1 - _NARROWEST))
        start = place * (1 - span)
        learner, (derivative, width), snv, bands, glsw, logarithm = (
            options[int(pick * len(options))] for pick, options in zip(picks, _OPTIONS, strict=True)
        )
        window = start, start + span
        found.append(Recipe(learner, derivative, width, snv, *window, logarithm, bands, glsw))
    for at, recipe in enumerate(_BAYESIAN):
        found.insert(5 * at + 4, recipe)
    return found
