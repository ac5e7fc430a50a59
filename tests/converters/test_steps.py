import numpy as np
import pytest
import pywt
from chemotools import baseline, scale, scatter
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BarycentricInterpolator
from scipy.signal import savgol_filter
from sklearn.preprocessing import StandardScaler

from edgenir import Spectra
from edgenir.operators import Dense, run
from edgenir_converters.folding import fold
from edgenir_converters.preprocessing import fit_steps, parse_steps
from edgenir_converters.preprocessing.library import STEPS
from edgenir_devices.errors import InputError
from tests.helpers import AXIS, mixtures

CALIBRATION, NEW = mixtures(30), mixtures(30, seed=1)


def apply(text, spectra=NEW, fitted_on=CALIBRATION):
    return run(fit_steps(parse_steps(text), fitted_on), spectra.values)


def assert_matches(ours, theirs):
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).max() <= 1e-5 * np.abs(theirs).max()


def fitted(transformer):
    return lambda x: transformer.fit(CALIBRATION.values).transform(x)


def local_cubic(x):
    columns = []
    for point in np.linspace(900, 1700, 77):
        near = np.sort(np.argsort(np.abs(AXIS - point))[:4])
        columns.append(BarycentricInterpolator(AXIS[near], x[:, near], axis=1)(point))
    return np.transpose(columns)


REFERENCES = {
    "crop:low=1000:high=1500": lambda x: x[:, (AXIS >= 1000) & (AXIS <= 1500)],
    "resample:points=77": local_cubic,
    "resample:step=16": lambda x: x[:, ::2],
    "reflectance": lambda x: 10**-x,
    "transmittance": lambda x: 10**-x,
    "reflectance,absorbance": lambda x: x,
    "savgol:window=9:order=3:deriv=2": lambda x: savgol_filter(x, 9, 3, 2),
    "snv": fitted(scatter.StandardNormalVariate()),
    "msc": fitted(scatter.MultiplicativeScatterCorrection()),
    "emsc:order=3": fitted(scatter.ExtendedMultiplicativeScatterCorrection(order=3)),
    "centre": fitted(StandardScaler(with_std=False)),
    "autoscale": fitted(StandardScaler()),
    "minmax": fitted(scale.MinMaxScaler()),
    "meannorm": lambda x: fitted(scale.NormScaler(l_norm=1))(x) * len(AXIS),
    "offset": lambda x: x - x.min(axis=1, keepdims=True),
    "offset:at=900": fitted(baseline.ConstantBaselineCorrection(start=0, end=0)),
    "polynomial:order=3": fitted(baseline.PolynomialCorrection(order=3)),
    "asls:lam=1e4:p=0.01": fitted(baseline.AsLs(lam=1e4, penalty=0.01)),
    "cwt": lambda x: pywt.cwt(x, np.arange(1, 65), "mexh")[0].swapaxes(0, 1),
}


def test_every_step_has_a_reference():
    assert {step.name for text in REFERENCES for step in parse_steps(text)} == set(STEPS)


@pytest.mark.parametrize("text", REFERENCES)
def test_step_matches_its_reference_alone_and_in_a_batch(text):
    before = NEW.values.copy()
    expected = REFERENCES[text](NEW.values)
    assert_matches(apply(text), expected)
    assert_matches(apply(text, NEW[3]), expected[3:4])
    assert np.array_equal(NEW.values, before)


@given(
    half=st.integers(1, 50),
    order=st.integers(0, 3),
    deriv=st.integers(0, 2),
    mode=st.sampled_from(["interp", "nearest", "mirror", "constant"]),
)
def test_savgol_matches_scipy_at_the_edges(half, order, deriv, mode):
    window = 2 * half + 1
    order = min(order, window - 1)
    deriv = min(deriv, order)
    ours = apply(f"savgol:window={window}:order={order}:deriv={deriv}:mode={mode}")
    assert_matches(ours, savgol_filter(NEW.values, window, order, deriv, mode=mode))


@pytest.mark.parametrize("points", [8, 125, 1101])
@pytest.mark.parametrize(
    ("options", "wavelet", "scales", "precision"),
    [
        ("", "mexh", range(1, 65), 12),
        (":wavelet=morl:scales=2-20/3", "morl", range(2, 21, 3), 12),
        (":wavelet=gaus1:scales=1.5+4+100:precision=10", "gaus1", [1.5, 4, 100], 10),
    ],
)
def test_cwt_matches_pywavelets(points, options, wavelet, scales, precision):
    spectra = mixtures(2, axis=np.linspace(900, 1700, points))
    expected = pywt.cwt(spectra.values, list(scales), wavelet, precision=precision)[0]
    assert_matches(apply("cwt" + options, spectra, spectra), expected.swapaxes(0, 1))


SPECTRUM_STEPS = ["snv", "msc", "emsc", "centre", "autoscale", "minmax", "polynomial", "offset"]
SPECTRUM_STEPS += ["savgol:window=5:deriv=1", "savgol", "resample:points=60", "crop:low=950"]


@given(
    steps=st.lists(st.sampled_from(SPECTRUM_STEPS), max_size=5),
    ending=st.sampled_from(["", "cwt:scales=1-8", "cwt:scales=2+9,autoscale"]),
    seed=st.integers(0, 99),
)
def test_folded_and_unfolded_chains_agree(steps, ending, seed):
    try:
        chain = fit_steps(parse_steps(",".join([*steps, ending])), CALIBRATION)
    except InputError:
        return  # such as MSC against the all-zero mean that centring leaves
    features = run(chain, NEW.values).reshape(len(NEW), -1)
    dense = Dense(np.random.default_rng(seed).normal(size=(features.shape[1], 2)), np.ones(2))
    folded = fold([*chain, dense], CALIBRATION.values[:1])
    assert len(folded) == 1 or not folded[-2].linear
    # Against the size of the terms, as a float32 scalogram rounds each of them.
    tolerance = 1e-4 * (np.abs(features) @ np.abs(dense.matrix)).max()
    assert np.abs(run(folded, NEW.values) - dense(features)).max() <= tolerance


@pytest.mark.parametrize(
    ("outputs", "kinds"),
    [(1, ["dense"]), (20, ["resample", "dense"]), (2000, ["resample", "dense", "dense"])],
)
def test_folding_makes_no_matrix_much_larger(outputs, kinds):
    random = np.random.default_rng(0)
    chain = fit_steps(parse_steps("resample:points=30,savgol"), CALIBRATION)
    inner = min(outputs, 20)
    for shape in ((30, inner), (inner, outputs)):
        chain += (Dense(random.normal(size=shape), np.ones(shape[1])),)
    folded = fold(chain, CALIBRATION.values[:1])
    assert [operator.kind for operator in folded] == kinds
    np.testing.assert_allclose(run(folded, NEW.values), run(chain, NEW.values), atol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("svn", "no step 'svn'"),
        ("savgol:width=5", "no option 'width'"),
        ("savgol:window=five", "whole number"),
        ("savgol:window=10", "odd"),
        ("savgol:window=201", "from 3 to 101"),
        ("crop:low=3000", "keeps 0 points"),
        ("cwt:wavelet=cmor", "wavelet must be"),
        ("cwt:scales=1-4000", "at most 256"),
        ("cwt,snv", "may follow cwt"),
        ("snv,meannorm", "mean is zero"),
        ("centre,msc", "mean spectrum"),
    ],
)
def test_a_bad_step_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        apply(text)


def test_an_unknown_signal_is_never_converted():
    with pytest.raises(InputError, match="--signal"):
        apply("absorbance", fitted_on=Spectra(AXIS, NEW.values))
