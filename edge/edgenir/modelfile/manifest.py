"""Everything that a model file says. A field added later needs a default, so older files open."""

from typing import NamedTuple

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


class Checks(NamedTuple):
    """What the calibration spectra look like.

    Signal checks bound a scan's mean square (`most_power`) and variance (`least_variance`).
    T² and Q come from a PCA of the spectra after `front`, and after SNV if `snv`.
    A component of weight 0 is one that the model is blind to, such as a derivative's offset.
    """

    max_power: float
    min_variance: float
    snv: bool
    centre: Floats
    components: Floats
    weights: Floats  # one over each component's variance
    t2_limit: float
    q_limit: float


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
    """The 95 % margin: a half-width, or how far below 1 a class in the prediction set may be."""

    margin: float
    method: str
    samples: int


class Detection(NamedTuple):
    """An adulterant is reported above `decision_limit`, and seldom missed at `detection_limit`."""

    decision_limit: float
    detection_limit: float
    blanks: int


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
