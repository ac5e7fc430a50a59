"""The preprocessing steps of scikit-learn and chemotools, as operators."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from edgenir import operators as op
from edgenir_converters.importers.columns import picking
from edgenir_converters.importers.probing import Foreign, is_linear, read_linear, reproduces
from edgenir_converters.preprocessing.library import polynomials, scatter_correction
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats


def lower_steps(steps: Sequence[tuple[str, Any]], rows: Floats) -> list[op.Operator]:
    """Turn a pipeline's steps into operators, and test each on the calibration's `rows`."""
    chain: list[op.Operator] = []
    for _, step in steps:
        if step not in (None, "passthrough"):
            lowered = _lower_step(step, rows)
            chain, rows = chain + lowered, op.run(lowered, rows)
    return chain


def _lower_step(step: Any, rows: Floats) -> list[op.Operator]:
    if isinstance(step, Pipeline):
        return lower_steps(step.steps, rows)
    transform, name = Foreign(step.transform), type(step).__name__
    if is_linear(transform, rows):
        return read_linear(transform, rows)
    if isinstance(step, ColumnTransformer):
        return _one_branch(step, rows)
    package = type(step).__module__.partition(".")[0]
    if lower := _NOT_LINEAR.get(f"{package}.{name}"):
        chain = lower(step)
        if reproduces(chain, rows, transform(rows)):
            return chain
    if chain := _recognised(transform, rows):
        return chain
    raise ModelError(
        f"The step {' '.join(repr(step).split())[:80]} cannot be converted. "
        f"Any linear step can, and so can {', '.join(_NOT_LINEAR)}."
    )


def _one_branch(step: Any, rows: Floats) -> list[op.Operator]:
    """A ColumnTransformer that picks a range, and then treats it."""
    places = step.output_indices_
    used = [(name, branch) for name, branch, _ in step.transformers_ if places[name] != slice(0, 0)]
    if len(used) != 1:
        raise ModelError(
            "A ColumnTransformer with several branches can be converted only if each is linear. "
            "Move a step such as SNV before it."
        )
    pick = picking(step._transformer_to_input_indices[used[0][0]])
    return [pick, *lower_steps(used, pick(rows))]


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
    op.MinMax(True),
    op.MinMax(False),
    *(op.Normalize(order) for order in (0, 1, 2)),
    op.ConvertSignal("reflectance", "absorbance"),
)
_NOT_LINEAR: dict[str, Callable[[Any], list[op.Operator]]] = {
    "chemotools.StandardNormalVariate": lambda step: [op.Snv()],
    "chemotools.MultiplicativeScatterCorrection": _scatter,
    "chemotools.ExtendedMultiplicativeScatterCorrection": _scatter,
    "chemotools.MinMaxScaler": lambda step: [op.MinMax(True) if step.use_min else op.Normalize(0)],
    "chemotools.NormScaler": lambda step: [op.Normalize(step.l_norm)],
    "chemotools.PointScaler": _point,
    "chemotools.IntensityConversion": _intensity,
    "chemotools.AsLs": lambda step: [
        op.AsymmetricBaseline(step.lam, step.penalty, step.nr_iterations)
    ],
    "sklearn.Normalizer": lambda step: [op.Normalize({"l1": 1, "l2": 2, "max": 0}[step.norm])],
}
