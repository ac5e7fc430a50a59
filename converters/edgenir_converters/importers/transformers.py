"""The preprocessing steps of scikit-learn and chemotools, as operators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgenir import operators as op
from edgenir_converters.importers.probing import Foreign, is_linear, read_linear, reproduces
from edgenir_converters.steps.library import polynomials, scatter_correction
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats


def lower_transformer(step: Any, rows: Floats) -> list[op.Operator]:
    """`rows` are calibration data as they reach the step, and test what it is lowered to."""
    transform, name = Foreign(step.transform), type(step).__name__
    if is_linear(transform, rows):
        return read_linear(transform, rows)
    package = type(step).__module__.partition(".")[0]
    if lower := _NOT_LINEAR.get(f"{package}.{name}"):
        chain = lower(step)
        if reproduces(chain, rows, transform(rows)):
            return chain
    if chain := _recognised(transform, rows):
        return chain
    known = ", ".join(key.partition(".")[2] for key in _NOT_LINEAR)
    raise ModelError(
        f"The step {' '.join(repr(step).split())[:80]} cannot be converted. "
        f"Any linear step can, and so can {known}."
    )


def _recognised(transform: Foreign, rows: Floats) -> list[op.Operator]:
    """A user's own SNV, norm or logarithm, known by its answers. Each may differ by a factor."""
    # Rough rows of other heights show a step that also clips or smooths.
    rough = rows[:1] * np.exp(np.random.default_rng(0).normal([[-3], [3]], 1, (2, rows.shape[1])))
    with np.errstate(all="ignore"):
        wanted = transform(rows)
        for guess in _HOME_MADE if wanted.shape == rows.shape else ():
            factor = np.vdot(guess(rows), wanted) / np.vdot(guess(rows), guess(rows))
            scaling = [] if abs(factor - 1) < 1e-9 else [op.Affine(np.array([factor]), np.zeros(1))]
            chain = [guess, *scaling]
            if reproduces(chain, rows, wanted) and reproduces(chain, rough, transform(rough)):
                return chain
    return []


def _scatter(step: Any) -> list[op.Operator]:
    nuisances = polynomials(len(step.reference_), getattr(step, "order", 0))
    if getattr(step, "interferences", None) is not None:
        nuisances = np.vstack([nuisances, step.interferences])
    return scatter_correction(step.reference_, nuisances, np.ravel(step.weights_))


def _point(step: Any) -> list[op.Operator]:
    weights = np.zeros(step.n_features_in_)
    weights[step.point_index_] = 1
    return [op.Divide(weights)]


def _intensity(step: Any) -> list[op.Operator]:
    units = [unit.removeprefix("pseudo") for unit in (step.input_unit, step.output_unit)]
    return [op.ConvertSignal(*(unit.replace("_", "-") for unit in units))]


_HOME_MADE = (
    op.Snv(),
    op.Floor(True),
    op.Floor(False),
    *(op.Normalize(order) for order in (0, 1, 2)),
    op.ConvertSignal("reflectance", "absorbance"),
)
_NOT_LINEAR: dict[str, Callable[[Any], list[op.Operator]]] = {
    "chemotools.StandardNormalVariate": lambda step: [op.Snv()],
    "chemotools.MultiplicativeScatterCorrection": _scatter,
    "chemotools.ExtendedMultiplicativeScatterCorrection": _scatter,
    "chemotools.MinMaxScaler": lambda step: [op.Floor(True) if step.use_min else op.Normalize(0)],
    "chemotools.NormScaler": lambda step: [op.Normalize(step.l_norm)],
    "chemotools.PointScaler": _point,
    "chemotools.IntensityConversion": _intensity,
    "chemotools.AsLs": lambda step: [
        op.AsymmetricBaseline(step.lam, step.penalty, step.nr_iterations)
    ],
    "sklearn.Normalizer": lambda step: [op.Normalize({"l1": 1, "l2": 2, "max": 0}[step.norm])],
}
