import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_info, threadpool_limits

import edgenir
from edgenir import Spectra
from edgenir.modelfile.manifest import Detection, Interval, Limit
from edgenir.operators import Snv
from edgenir_devices.drivers.sim import unseen_tecator
from edgenir_devices.spectra import Reason
from edgenir_models.training import train
from tests.helpers import AXIS, codes, column, mixtures

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NEW = mixtures(40, seed=1)


@pytest.fixture(scope="module", params=["raw", "snv,savgol:deriv=1", "msc", "minmax", "demo"])
def case(request):
    """A model of each shape, with good scans that it has not seen."""
    if request.param == "demo":
        return edgenir.load("demo"), unseen_tecator()[:8]
    model = train(mixtures(80), "fat", method="pls", steps=request.param, limits=["fat<=20"])
    return model, NEW[model.predict(NEW).statuses == "ok"]


def restated(spectra):
    axis, values = spectra.axis, spectra.values
    yield Spectra(axis[::-1], values[:, ::-1], "nm", "absorbance")
    yield Spectra(1e7 / axis, values, "cm-1", "absorbance")
    yield Spectra(np.round(1e7 / axis[::-1], 1), values[:, ::-1])
    yield Spectra(axis, 10**-values, "nm", "reflectance")
    yield Spectra(axis, 100 * 10**-values, "nm", "transmittance-percent")
    yield Spectra(axis, (1 - 10**-values) ** 2 / (2 * 10**-values), "nm", "kubelka-munk")
    yield Spectra(np.r_[500, axis], np.c_[np.full(len(values), np.nan), values])


def test_the_form_of_a_scan_does_not_change_its_answer(case):
    model, scans = case
    expected = model.predict(scans)
    assert set(expected.statuses) == {"ok"}
    for form in restated(scans):
        np.testing.assert_allclose(model.predict(form).raw, expected.raw, atol=1e-6)
    for row, in_batch in enumerate(expected):
        alone = model.predict(scans[row])[0]
        assert alone.predictions["fat"] == pytest.approx(in_batch.predictions["fat"], abs=1e-5)
        assert alone.checks == pytest.approx(in_batch.checks, abs=1e-4)
        assert (alone.sample, alone.verdict) == (in_batch.sample, expected.verdicts()[row])


def test_garbage_is_never_ok_and_spares_the_other_rows(case):
    model, scans = case
    good = scans.values[0]
    noise = np.random.default_rng(0).normal(good.mean(), good.std(), len(good))
    spoilt = {"unlike-calibration": noise, "flat": np.full_like(good, 0.7), "reversed": good[::-1]}
    spoilt["wrong-signal"] = 10**-good
    spoilt["not-finite"] = np.where(np.arange(len(good)) == 50, np.nan, good)
    spoilt["out-of-scale"] = np.where(np.arange(len(good)) == 50, 1e20, good)
    batch = Spectra(scans.axis, [good, *spoilt.values(), good])
    first, *refused, last = results = model.predict(batch)
    assert first.status == last.status == "ok"
    assert results.reason_codes() == [tuple(codes(result)) for result in results]
    for row, (code, result) in enumerate(zip(spoilt, refused, strict=True), 1):
        assert codes(result)[0] == code
        assert codes(model.predict(batch[row])[0]) == codes(result)
        assert result.predictions["fat"][:3] == (None, None, None)
        assert result.verdict == "inconclusive"
        assert (result.predictions["fat"].raw is None) or result.status == "outlier"
    assert f"{scans.axis[50]:.0f} nm" in refused[4].reasons[0].text


@given(arrays(float, (2, len(AXIS)), elements=st.floats()))
def test_any_numbers_give_a_refusal_in_valid_json(fat_model, values):
    for rows in (values, values[0]):
        for result in fat_model.predict(Spectra(AXIS, rows, signal="reflectance")):
            assert result.status != "ok" and result.reasons
            json.dumps(result.to_dict(), allow_nan=False)


def test_checks_equal_a_plain_pca():
    calibration = mixtures(80)
    model = train(calibration, "fat", method="pls", steps="snv")
    checks = model.manifest.checks
    rows = Snv()(NEW.values)
    scores = (rows - checks.centre) @ checks.components.T
    residual = np.sum((rows - checks.centre - scores @ checks.components) ** 2, axis=1)
    found = model.predict(NEW).checks
    np.testing.assert_allclose(found["residual"] * checks.q_limit, residual, rtol=1e-6)
    np.testing.assert_allclose(found["distance"] * checks.t2_limit, scores**2 @ checks.weights)
    pca = PCA(3).fit(Snv()(calibration.values))
    np.testing.assert_allclose(1 / checks.weights[:3], pca.explained_variance_, rtol=1e-6)


def test_a_baseline_that_a_derivative_removes_is_not_held_against_the_scan():
    model = train(mixtures(80), "fat", method="pls", steps="savgol:deriv=2")
    tilted = NEW.replace(values=NEW.values + 1 + AXIS / 1000)
    assert list(model.predict(tilted).statuses) == list(model.predict(NEW).statuses)


def test_another_grid_is_resampled_by_wavelength(fat_model):
    scans = mixtures(20, seed=2, axis=1e7 / np.linspace(1e7 / 880, 1e7 / 1720, 230))
    errors = fat_model.predict(scans).raw[:, 0] - column(scans, "fat")
    assert np.sqrt(np.mean(errors**2)) < 0.5


@pytest.mark.parametrize(
    ("kept", "refused"),
    [(np.r_[1:101], False), (np.r_[2:101], True), (np.r_[:99], True), (np.r_[:40, 55:101], True)],
)
def test_a_scan_must_cover_the_range_to_within_one_step(fat_model, kept, refused):
    result = fat_model.predict(Spectra(AXIS[kept], NEW.values[0, kept]))[0]
    assert (result.status == "bad-scan", "wrong-range" in codes(result)) == (refused, refused)


def test_signals_that_cannot_be_converted_are_bad_scans(fat_model):
    assert codes(fat_model.predict(NEW.replace(signal="counts"))[0]) == ["wrong-signal"]
    dark = Spectra(AXIS, np.zeros(len(AXIS)), signal="reflectance")
    assert codes(fat_model.predict(dark)[0]) == ["no-light"]


def altered(model, **changes):
    target = model.targets[0]._replace(**changes)
    return edgenir.Model.of(model.manifest._replace(targets=(target,)))


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (None, 1.1, "pass"),
        (None, 0.9, "inconclusive"),
        (None, -0.9, "inconclusive"),
        (None, -1.1, "fail"),
        (-1.1, 1.1, "pass"),
        (1.1, 5, "fail"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side(fat_model, low, high, verdict):
    value = fat_model.predict(NEW[0])[0].predictions["fat"].value
    limit = Limit("", low and value + low, value + high)
    results = altered(fat_model, interval=Interval(1, "conformal", 19), limit=limit).predict(NEW[0])
    assert results[0].verdict == results.verdicts()[0] == verdict
    assert results.all_clear == (verdict == "pass")


@pytest.mark.parametrize(("decision", "verdict"), [(0.1, "inconclusive"), (-0.1, "fail")])
def test_what_is_not_detected_never_fails(fat_model, decision, verdict):
    value = fat_model.predict(NEW[0])[0].predictions["fat"].value
    model = altered(
        fat_model,
        interval=Interval(1, "conformal", 19),
        limit=Limit("", None, value - 2),
        detection=Detection(value + decision, value + 3, 10),
    )
    assert model.predict(NEW[0])[0].verdict == model.predict(NEW[:2]).verdicts()[0] == verdict


def test_a_verdict_is_withheld_unless_earned(fat_model):
    lean = NEW[column(NEW, "fat") < 15][:2]
    assert fat_model.predict(lean).all_clear
    listed = edgenir.Model.of(fat_model.manifest._replace(instruments=("Nano 1",)))
    assert listed.predict(lean.replace(instruments=["nano 1", ""])).all_clear
    stale = lean.replace(cautions=(Reason("stale-reference", "Take it again."),))
    for model, scans, code in [
        (altered(fat_model, useless=True), lean, "useless-model"),
        (listed, lean.replace(instruments=["Nano 2"] * 2), "other-instrument"),
        (fat_model, stale, "stale-reference"),
    ]:
        for results in (model.predict(scans), model.predict(scans[0])):
            assert (results[0].status, results[0].verdict) == ("ok", "inconclusive")
            assert codes(results[0]) == [code]
            assert results.verdicts()[0] == "inconclusive" and not results.clear.any()


def test_a_value_beyond_the_calibration_range_is_an_outlier(fat_model):
    result = altered(fat_model, accepted=(100, 200)).predict(NEW[0])[0]
    assert (result.status, codes(result)) == ("outlier", ["beyond-range"])
    assert result.predictions["fat"].raw == pytest.approx(column(NEW, "fat")[0], abs=1.5)


def test_a_fault_known_to_the_source_is_a_bad_scan(fat_model):
    scans = NEW[:2].replace(faults={1: Reason("saturated", "Too bright.")})
    assert list(fat_model.predict(scans).statuses) == ["ok", "bad-scan"]
    assert codes(fat_model.predict(scans[1])[0]) == ["saturated"]


def test_results_are_a_sequence_and_outlive_their_input(fat_model):
    values = NEW.values[:3].copy()
    values[2, 5] = np.nan
    results = fat_model.predict(Spectra(AXIS, values))
    values[:] = 0
    assert [result.sample for result in results[1:]] == ["2", "3"]
    assert codes(results[-1]) == ["not-finite"]
    with pytest.raises(IndexError):
        fat_model.predict(NEW[0])[1]
    assert list(fat_model.predict(NEW[:0])) == []


@pytest.mark.parametrize("count", [2, 8])
def test_a_few_scans_get_the_answers_of_a_batch(case, count):
    model, scans = case
    values = np.resize(scans.values, (20, len(scans.axis)))
    values[3], values[4], values[5] = np.nan, 1e200, values[5, ::-1]
    many = model.predict(Spectra(scans.axis, values))
    few = model.predict(Spectra(scans.axis, values[:count]))
    assert few.reason_codes() == many.reason_codes()[:count]
    np.testing.assert_allclose(few.raw, many.raw[:count], atol=1e-5)
    np.testing.assert_allclose(few.widening, many.widening[:count], rtol=1e-5)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_big_batch_is_answered_row_for_row_on_any_number_of_threads(fat_model, threads):
    scans = NEW.replace(values=10**-NEW.values, signal="reflectance")
    scans.values[3] = np.nan
    small = fat_model.predict(scans)
    values = np.tile(scans.values, (600, 1))
    with threadpool_limits(threads):
        before = threadpool_info()
        big = fat_model.predict(Spectra(scans.axis, values, "nm", "reflectance"))
        assert threadpool_info() == before
    np.testing.assert_array_equal(big.statuses, np.tile(small.statuses, 600))
    np.testing.assert_allclose(big.raw, np.tile(small.raw, (600, 1)), atol=1e-9)
