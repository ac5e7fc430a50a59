"""Each operator's gradient, against central differences of the operator itself."""

import numpy as np
import pytest

from edgenir import operators as op
from edgenir_converters.preprocessing import fit_steps, parse_steps
from edgenir_devices.resampling import Resampler
from edgenir_models.explanation.finite_differences import scaled_steps, slopes_at
from edgenir_models.explanation.pullbacks import PULLBACKS, inputs_along, pull_back
from tests.helpers import AXIS, mixtures

SPECTRA = mixtures(12)
RANDOM = np.random.default_rng(0)
GRID = Resampler(AXIS, np.linspace(1000, 1600, 37))
COMPONENTS = np.linalg.qr(RANDOM.normal(size=(101, 3)))[0].T
STEPS = ["snv", "msc", "emsc", "polynomial", "autoscale", "reflectance", "savgol:window=9:deriv=1"]
CHAINS = {text: fit_steps(parse_steps(text), SPECTRA) for text in [*STEPS, "cwt"]} | {
    "by point": [*fit_steps(parse_steps("cwt"), SPECTRA), op.Flatten(by_point=True)],
    "resample": [op.Resample(GRID.points, GRID.weights)],
    "baseline": [op.AsymmetricBaseline(1e4, 0.01, 30)],
    "floor": [op.MinMax(stretch=False)],
    "stretch": [op.MinMax(stretch=True)],
    **{f"norm {order}": [op.Normalize(order)] for order in (0, 1, 2)},
    **{
        name: [op.Kernel(name, SPECTRA.values[3:], 0.01, 0.2, 3)]
        for name in ("rbf", "poly", "sigmoid")
    },
    "layers": [
        op.Dense(RANDOM.normal(0, 0.2, (101, 4)), np.ones(4)),
        op.Activation("tanh"),
        op.Softmax(),
        op.Exp(),
    ],
    "screen": [op.Screen(SPECTRA.values[5], COMPONENTS, np.array([3.0, 2, 1]), 7.0, 0.4)],
}


@pytest.mark.parametrize("name", CHAINS)
def test_gradient_matches_differences(name):
    stages = inputs_along(CHAINS[name], SPECTRA.values[:2])
    weights = np.random.default_rng(1).normal(size=stages[-1].shape)
    gradients = pull_back(CHAINS[name], stages, weights)

    in_float32 = stages[-1].dtype == np.float32
    steps = np.full(101, 1.0 if in_float32 else 1e-6)
    for row, weight, gradient in zip(stages[0], weights, gradients, strict=True):
        slopes = slopes_at(
            lambda rows: op.run(CHAINS[name], rows).reshape(len(rows), -1), row, steps
        )
        expected = weight.ravel() @ slopes
        np.testing.assert_allclose(gradient, expected, atol=1e-4 * np.abs(expected).max())


def test_every_pullback_is_tested():
    tested = {operator.kind for chain in CHAINS.values() for operator in chain}
    assert tested == set(PULLBACKS) - {"keras"}


@pytest.mark.parametrize("scale", [1e-4, 1.0, 6e4])
def test_steps_follow_the_scale_of_the_data_in_float32(scale):
    rows, weights = scale * SPECTRA.values, np.sin(AXIS / 30)[:, None] / scale

    def function(rows):
        return rows.astype(np.float32) @ weights.astype(np.float32)

    slopes = slopes_at(function, rows[0], scaled_steps(function, rows, 0.01))
    np.testing.assert_allclose(slopes, weights.T, atol=0.005 / scale)
