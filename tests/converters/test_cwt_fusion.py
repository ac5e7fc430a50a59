import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate2d

from edgenir import Spectra
from edgenir.operators import StridedScalogram, run
from edgenir_converters.preprocessing import fit_steps, parse_steps


def cwt_of(points, scales):
    spectra = Spectra(np.linspace(900, 1700, points), np.ones(points))
    return fit_steps(parse_steps(f"cwt:scales=1-{scales}"), spectra)[0]


@given(st.integers(8, 300), st.integers(1, 20), st.integers(1, 24), st.integers(1, 3))
def test_it_equals_pywavelets_and_then_scipys_correlation(points, stride, taps, height):
    random = np.random.default_rng(points)
    rows, kernel = random.normal(size=(2, points)), random.normal(size=(height, taps, 3))
    found = StridedScalogram(cwt_of(points, 2 * height), kernel.astype("f4"), stride)(rows)

    padding = max(0, (points - 1) // stride * stride + taps - points)
    for row, maps in zip(rows, found, strict=True):
        image = pywt.cwt(row, np.arange(1, 2 * height + 1), "mexh")[0]
        image = np.pad(image, [(0, 0), (padding // 2, padding - padding // 2)])
        wanted = [correlate2d(image, each, "valid") for each in np.moveaxis(kernel, 2, 0)]
        wanted = np.stack(wanted, axis=-1)[::height, ::stride]
        np.testing.assert_allclose(maps, wanted, atol=1e-5 * np.abs(wanted).max())


@pytest.mark.parametrize(
    ("scales", "stride", "folds"), [(8, 5, True), (9, 5, False), (8, 2, False)]
)
def test_a_network_keeps_its_answers(scales, stride, folds):
    from edgenir_converters.cwt_fusion import fuse_cwt_conv
    from edgenir_converters.deep import keras

    image = keras.Input((scales, 53, 1))
    features = keras.layers.Conv2D(3, (4, 8), (4, stride), "same", use_bias=False)(image)
    network = keras.Model(image, keras.layers.Dense(2)(keras.layers.Flatten()(features)))
    cwt, rows = cwt_of(53, scales), np.random.default_rng(0).normal(size=(3, 53))

    before, rest = fuse_cwt_conv([cwt], network)
    assert isinstance(before[0], StridedScalogram) == folds
    inputs = run(before, rows).reshape(-1, *rest.input_shape[1:])
    np.testing.assert_allclose(rest(inputs), network(cwt(rows)[..., None]), atol=1e-4)
