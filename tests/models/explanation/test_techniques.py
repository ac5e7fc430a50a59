from itertools import pairwise, permutations

import numpy as np
import pytest
from chemotools.feature_selection import VIPSelector
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from edgenir import Spectra
from edgenir.operators import Snv
from edgenir_converters.conversion import convert
from edgenir_devices.errors import InputError
from edgenir_models.explanation.bands import top_bands
from edgenir_models.explanation.explaining import explain
from edgenir_models.explanation.float_model import FloatModel
from edgenir_models.explanation.float_network import whole_heads
from edgenir_models.explanation.shapley import sampled_orders
from edgenir_models.training import train
from tests.helpers import AXIS, column, searching
from tests.models.explanation.planted import BAND, peaks, planted

DATA = planted()
LEVELS = column(DATA, "level")
SLOPES = ("shap", "coefficients", "saliency")


def near_band(techniques, band=BAND):
    return dict.fromkeys(techniques, pytest.approx(band, abs=25))


@pytest.fixture(scope="module")
def ridge():
    estimator = Ridge(1e-3).fit(DATA.values, LEVELS)
    return estimator, explain(convert(estimator, DATA, "level"), DATA)


def test_shap_of_a_linear_model_is_exact(ridge):
    estimator, explanation = ridge
    rows = explanation.spectra.values
    exact = estimator.coef_ * (rows - rows.mean(axis=0))
    np.testing.assert_allclose(explanation.outputs[0].findings["shap"].detail, exact, atol=1e-6)


def test_coefficients_and_saliency_of_a_linear_model_are_its_own(ridge):
    estimator, explanation = ridge
    findings = explanation.outputs[0].findings
    np.testing.assert_allclose(findings["coefficients"].curve, estimator.coef_, atol=1e-5)
    np.testing.assert_allclose(findings["saliency"].curve, np.abs(estimator.coef_), atol=1e-5)
    large = np.sum(np.abs(estimator.coef_) > np.abs(estimator.coef_).max() / 2)
    assert f"{large} of 101 wavelengths reach 50 %" in findings["coefficients"].note


def test_shap_of_a_kernel_model_nears_the_shapley_values():
    values = np.random.default_rng(0).uniform(0, 1, (80, 4)) + np.arange(4)
    wanted = values[:, 0] * values[:, 1] + 2 * (values[:, 2] - 2.5) ** 2
    data = Spectra([1000, 1100, 1200, 1300], values, columns={"y": list(map(str, wanted))})
    estimator = SVR(C=10, gamma=0.5).fit(values, wanted)
    explanation = explain(convert(estimator, data, "y"), data, techniques=["shap"], count=80)
    rows, found = explanation.spectra.values, explanation.outputs[0].findings["shap"].detail

    exact = np.zeros((8, 4))
    for shares, row in zip(exact, rows[::10], strict=True):
        for order in permutations(range(4)):
            mixed = rows.copy()
            for feature in order:
                before = estimator.predict(mixed).mean()
                mixed[:, feature] = row[feature]
                shares[feature] += (estimator.predict(mixed).mean() - before) / 24
    np.testing.assert_allclose(found[::10], exact, atol=0.1 * np.abs(exact).max())


def test_vip_agrees_with_chemotools():
    model = train(DATA, "level", method="pls", steps="raw")
    components = int(model.manifest.origin["chosen"]["level"].split()[2])
    pls = PLSRegression(components, scale=False).fit(DATA.values, LEVELS)
    finding = explain(model, DATA).outputs[0].findings["vip"]
    expected = VIPSelector(pls).fit(DATA.values).feature_scores_
    np.testing.assert_allclose(finding.curve, expected, rtol=1e-6)
    assert "differs from the model" not in finding.note


def test_vip_says_when_it_is_not_the_models_own():
    model = train(DATA, "level", method="pls", steps="raw")
    swapped = DATA.replace(columns={"level": DATA.columns["level"][::-1]})
    assert "differs from the model" in explain(model, swapped).outputs[0].findings["vip"].note
    unlabelled = explain(model, DATA.replace(columns={})).outputs[0]
    assert "needs the reference values" in unlabelled.skipped["vip"]
    assert peaks(unlabelled) == near_band(SLOPES)


@pytest.mark.parametrize("band", [1210, 1330])
@pytest.mark.parametrize(
    ("target", "steps"),
    [
        ("level", "raw"),
        ("level", "savgol:window=5,crop:low=1100:high=1600"),
        ("level", "savgol:window=7:deriv=2"),
        ("level", "cwt"),
        ("grade", "snv"),
    ],
)
def test_pls_finds_the_planted_band(target, steps, band):
    data = planted(band=band)
    (explained,) = explain(train(data, target, method="pls", steps=steps), data).outputs
    assert peaks(explained) == near_band([*SLOPES, "vip"], band)
    assert list(explained.skipped) == ["grad-cam"]


@pytest.mark.parametrize("method", ["auto", "knn", "ann"])
def test_other_methods_find_the_planted_band(method):
    model = train(DATA, "level", steps="savgol:window=9", **searching(method, 6))
    (explained,) = explain(model, DATA, count=20).outputs
    assert peaks(explained) == near_band(SLOPES)
    assert "PLS components" in explained.skipped["vip"]


def test_sampled_orders_are_exact_for_a_linear_model(ridge):
    estimator, explanation = ridge
    rows = DATA.values[:6]
    function = FloatModel(whole_heads(explanation.model), [0], rows)
    (values,) = sampled_orders(function, rows, 0, lambda *_: None)
    np.testing.assert_allclose(values, estimator.coef_ * (rows - rows.mean(axis=0)), atol=1e-6)


def test_trees_find_the_planted_band():
    forest = RandomForestRegressor(20, random_state=0)
    forest.fit(Snv()(DATA.values), LEVELS)
    explanation = explain(convert(forest, DATA, "level", steps="snv"), DATA, count=16)
    assert peaks(explanation.outputs[0]) == near_band(SLOPES)
    assert any("approximate" in note for note in explanation.notes)


def test_a_screen_points_at_the_adulterant():
    bump = np.exp(-(((AXIS - 1340) / 22) ** 2))
    suspects = planted(30, seed=1)
    suspects = suspects.replace(values=suspects.values + np.linspace(0, 0.02, 30)[:, None] * bump)
    (explained,) = explain(train(DATA, [], method="simca"), suspects).outputs
    assert peaks(explained) == near_band(["shap", "saliency"], 1340)
    assert "every direction" in explained.skipped["coefficients"]


def test_a_baseline_that_the_model_ignores_does_not_swell_shap():
    model = train(DATA, "level", method="pls", steps="savgol:window=7:deriv=1")
    lifted = DATA.replace(values=DATA.values + np.random.default_rng(0).normal(0, 0.2, (90, 1)))
    curves = [explain(model, data).outputs[0].findings["shap"].curve for data in (DATA, lifted)]
    np.testing.assert_allclose(*curves, atol=1e-6)


def test_scans_on_another_axis_are_explained_on_the_models(ridge):
    wavenumbers = np.linspace(1e7 / 890, 1e7 / 1710, 300)
    scans = planted(axis=1e7 / wavenumbers).replace(axis=wavenumbers, axis_unit="cm-1")
    explanation = explain(ridge[1].model, scans)
    np.testing.assert_array_equal(explanation.spectra.axis, AXIS)
    assert peaks(explanation.outputs[0]) == near_band(SLOPES)


def test_refused_scans_are_left_out_and_counted(ridge):
    values = DATA.values.copy()
    values[3], values[4] = np.nan, values[4, ::-1]
    explanation = explain(ridge[1].model, DATA.replace(values=values)[3:])
    refused = np.sum(ridge[1].model.predict(DATA[5:]).statuses != "ok")
    assert f"Left out {refused + 2} of 87" in explanation.notes[0]
    assert peaks(explanation.outputs[0]) == near_band(SLOPES)
    with pytest.raises(InputError, match=r"refuses 90.*needs 900 to 1700 nm"):
        explain(ridge[1].model, DATA.replace(axis=AXIS + 500))
    with pytest.raises(InputError, match="3 different scans"):
        explain(ridge[1].model, DATA[[0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("nanometres", "words"),
    [(930, "fat"), (1450, "O-H first overtone: water"), (1940, "water"), (2180, "protein")],
)
@pytest.mark.parametrize("unit", ["nm", "cm-1"])
def test_bands_are_named_in_either_unit(nanometres, words, unit):
    grid = np.arange(800.0, 2500, 2)
    importance = np.exp(-(((grid - nanometres) / 30) ** 2))
    (band,) = top_bands(importance, grid if unit == "nm" else 1e7 / grid, unit)
    assert words in band.chemistry
    assert band.peak == pytest.approx(nanometres if unit == "nm" else 1e7 / nanometres)
    assert band.low < band.peak < band.high
    assert not band.edge


def test_bands_never_overlap_and_an_edge_is_marked():
    for seed in range(30):
        importance = np.random.default_rng(seed).uniform(size=101) ** 4
        bands = sorted(top_bands(importance, AXIS, "nm"))
        assert all(band.low <= band.peak <= band.high for band in bands)
        assert all(one.high < other.low for one, other in pairwise(bands))
    assert top_bands(np.exp(AXIS / 10 - 170), AXIS, "nm")[0].edge
