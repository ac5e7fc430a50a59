"""Everything that a model file says. A field added later needs a default, so older files open."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgenir.modelfile.facts import Metrics, Provenance
from edgenir.operators import Operator
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats


class SpectrumInput(NamedTuple):
    """The grid and signal that every scan is brought to."""

    axis: Floats
    axis_unit: str
    signal: str


class FeatureInput(NamedTuple):
    """Named measurements, in the model's order. A name ends in its unit, if it has one.

    Whatever asks for the spectrum's axis or signal is told what the model takes instead.
    """

    names: tuple[str, ...]

    @property
    def axis(self) -> Floats:
        raise self._not_spectra()

    @property
    def axis_unit(self) -> str:
        raise self._not_spectra()

    @property
    def signal(self) -> str:
        raise self._not_spectra()

    def _not_spectra(self) -> InputError:
        return InputError(
            f"This model takes named features ({', '.join(self.names)}), not spectra. "
            "Use it with `edgenir grade --model`."
        )


class Monitor(NamedTuple):
    """Reads off a scan, in the space of the checks, how many times wider its interval must be.

    The scan's novelty is the sum of its squared products with `directions`, and is usual up to 1.
    Each of `guards`, with its offset, reads one disturbance: a wavelength shift, a gain, stray
    light, and bandwidth. A reading of 1 is the amount in `thresholds`, which causes the novelty in
    `novelties`. Each further 1 adds that guard's sensitivity to the widening.

    An update adds two guards. One reads the way back from the laboratory's samples to the
    calibration. The other is constant, for an instrument whose correction is less certain.
    """

    directions: Floats
    guards: Floats
    offsets: Floats
    sensitivities: Floats
    thresholds: Floats
    novelties: Floats


class Checks(NamedTuple):
    """What the calibration spectra look like.

    Signal checks bound a scan's mean square (`min_power` to `max_power`) and variance
    (`min_variance`). T² and Q come from a PCA of the spectra after `front`, and after SNV if
    `snv`. A component of weight 0 is one that the model is blind to, such as an offset.
    """

    max_power: float
    min_variance: float
    snv: bool
    centre: Floats
    components: Floats
    weights: Floats  # one over each component's variance
    t2_limit: float
    q_limit: float
    min_power: float = 0.0
    monitor: Monitor | None = None
    max_widening: float = 1.0  # past this, an interval is of no use and the scan is refused
    parts: tuple["PartChecks", ...] = ()


class PartChecks(NamedTuple):
    """The checks of one part of a joined model, which a scan must pass as well.

    After the model's front, `selection` picks the part's wavelengths, and its own `front` follows.
    """

    selection: tuple[Operator, ...]
    front: tuple[Operator, ...]
    checks: Checks
    fingerprints: "Fingerprints | None" = None


class Head(NamedTuple):
    """A chain whose outputs, times `weight`, are added to the model's outputs at `columns`."""

    chain: tuple[Operator, ...]
    columns: tuple[int, ...]
    weight: float = 1.0


class Limit(NamedTuple):
    """What passes: values from `low` to `high`, or any of `classes`."""

    text: str
    low: float | None = None
    high: float | None = None
    classes: tuple[str, ...] = ()


class Interval(NamedTuple):
    """The usual 95 % margin: a half-width, or how far below 1 a possible class's probability is.

    A half-width grows by the share `level_slope` for each unit of the value over `level_centre`.
    `log_odds_margin` is the usual half-width of the log odds between two classes.
    """

    margin: float
    method: str
    samples: int
    level_slope: float = 0.0
    level_centre: float = 0.0
    log_odds_margin: float = 0.0


class Detection(NamedTuple):
    """An adulterant is reported above `decision_limit`, and seldom missed at `detection_limit`."""

    decision_limit: float
    detection_limit: float
    blanks: int


class Formula(NamedTuple):
    """How a target is calculated from the measured targets `inputs`.

    `program` is the `expression` in postfix order: a float is a constant, an int a place in
    `inputs`, and text one of + - * /. If held-out samples gave the target's interval, `correlation`
    is that between the inputs' errors, and `margins` are the inputs' usual half-widths at the time
    and then the target's own.
    """

    expression: str
    inputs: tuple[str, ...]
    program: tuple[float | int | str, ...]
    correlation: tuple[tuple[float, ...], ...] = ()
    margins: tuple[float, ...] = ()


class Target(NamedTuple):
    """A number takes one output column, a class one for each label, and a screen two."""

    name: str
    unit: str | None = None
    classes: tuple[str, ...] = ()
    calibrated: tuple[float, float] | None = None  # lowest and highest reference value
    accepted: tuple[float, float] | None = None  # beyond this, a prediction is an outlier
    interval: Interval | None = None
    limit: Limit | None = None
    useless: bool = False
    metrics: Metrics = {}
    screen: bool = False
    adulterant: bool = False
    detection: Detection | None = None
    non_negative: bool = False  # a concentration, which is never reported below zero
    bounded: bool = False  # beyond its range it may still fail, with a bound for its value
    # Pairs of a class and the output column of a screen for it, after all the targets' columns.
    class_screens: tuple[tuple[int, int], ...] = ()
    formula: Formula | None = None  # calculated targets come last, and no head gives them

    @property
    def width(self) -> int:
        return 2 if self.screen else len(self.classes) or 1


class Probe(NamedTuple):
    """Inputs with the distance, residual and outputs that they gave when the model was made."""

    inputs: Floats
    expected: Floats
    tolerance: Floats


class Fingerprints(NamedTuple):
    """A few weighted sums of each training scan, kept only as remainders of `period`."""

    period: float
    remainders: Floats  # 16-bit integers
    corrections: Floats | None = None  # the same, for the scans that `update` or `adjust` used


class Variant(NamedTuple):
    """The heads and checks for one instrument's scans. "" stands for every other named one."""

    instrument: str
    heads: tuple[Head, ...]
    checks: Checks


class History(NamedTuple):
    """What an update starts from: the model as it was before any, and the laboratory's samples.

    `samples` gives each scan's sample. The fields after it have an entry for each sample, oldest
    first. A missing reference value is NaN, and so is an unknown time.
    """

    frozen: "Manifest"
    scans: Floats  # on the model's grid, in single precision
    samples: NDArray[np.intp]
    references: Floats
    times: Floats  # seconds since 1970
    names: tuple[str, ...]
    instruments: tuple[str, ...]
    name_codes: tuple[int, ...] = ()  # a hash of each name, of which a file keeps one byte


class Manifest(NamedTuple):
    name: str
    input: SpectrumInput | FeatureInput
    front: tuple[Operator, ...]
    checks: Checks
    heads: tuple[Head, ...]
    targets: tuple[Target, ...]
    probe: Probe
    instruments: tuple[str, ...] = ()
    origin: Provenance = {}
    adjustment: str | None = None  # what was done after training, which every result repeats
    fingerprints: Fingerprints | None = None
    variants: tuple[Variant, ...] = ()  # `heads` and `checks` serve scans that have none
    history: History | None = None

    @property
    def spectrum(self) -> SpectrumInput:
        """The input, for work that only a model of spectra can do."""
        return SpectrumInput(self.input.axis, self.input.axis_unit, self.input.signal)


def target_columns(targets: tuple[Target, ...]) -> list[slice]:
    """Where each target's outputs lie among the model's."""
    columns, start = [], 0
    for target in targets:
        columns.append(slice(start, start + target.width))
        start += target.width
    return columns
