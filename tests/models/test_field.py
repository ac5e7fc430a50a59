"""Answers on scans that are not like the calibration's."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

import edgenir
from edgenir_devices.signals import convert_signal
from edgenir_models import Calibrator, convert, train, validate
from tests.helpers import AXIS, codes, column, edgenir_cli, mixtures, write_table

DATA, NEW = mixtures(120), mixtures(300, seed=1)
MEAT = edgenir.load_tecator("train")


def with_values(spectra, values):
    return spectra.replace(values=values)


def shifted(spectra, nm):
    return with_values(
        spectra, [np.interp(spectra.axis + nm, spectra.axis, r) for r in spectra.values]
    )


@pytest.fixture(scope="module", params=["pls", "auto", "converted"])
def meat_model(request):
    if request.param == "converted":
        pls = PLSRegression(13).fit(MEAT.values[:130], column(MEAT, "fat")[:130])
        return convert(pls, MEAT[:130], "fat", validation=MEAT[130:])
    options = {"candidates": 10} if request.param == "auto" else {}
    return train(MEAT.replace(signal="unknown"), "fat", method=request.param, **options)


@pytest.mark.parametrize("fault", ["none", "shift", "noise", "pixel", "film"])
def test_a_fault_widens_the_interval_or_leaves_no_value(meat_model, fault):
    scans = edgenir.load_tecator("test")
    along, random = np.linspace(0, 1, 100), np.random.default_rng(0)
    spoilt = {
        "none": scans,
        "shift": shifted(scans, 0.5),
        "noise": with_values(scans, scans.values + random.normal(0, 1e-3, scans.values.shape)),
        "pixel": with_values(scans, scans.values + 1e-2 * (np.arange(100) == 40)),
        "film": with_values(scans, scans.values - 5e-3 * np.exp(-(((along - 0.8) / 0.03) ** 2))),
    }[fault]
    results, (fat,) = meat_model.predict(spoilt), meat_model.targets
    ok = results.trusted(fat)
    assert np.mean(ok & ~results.covers(fat, column(scans, "fat"))) <= 0.1
    assert ok.mean() > 0.9 if fault == "none" else np.median(results.widening) > 1.3


@pytest.mark.parametrize("signal", ["reflectance", "reflectance-percent"])
def test_another_signal_is_never_read_as_the_models_own(meat_model, signal):
    values = convert_signal(MEAT.values, "absorbance", signal)
    results = meat_model.predict(MEAT.replace(values=values, signal=signal))
    ok = results.statuses == "ok"
    np.testing.assert_allclose(results.raw[ok], meat_model.predict(MEAT).raw[ok], atol=1e-6)


def test_one_scan_has_the_widening_that_it_has_in_a_batch(meat_model):
    scans = shifted(edgenir.load_tecator("test")[:8], 0.3)
    alone = [meat_model.predict(scans[row]).widening[0] for row in range(8)]
    np.testing.assert_allclose(alone, meat_model.predict(scans).widening, rtol=1e-6)


def test_a_wide_interval_names_its_cause(fat_model, fat_model_file, tmp_path):
    scans = shifted(NEW[:40], 1.5)
    remarks = [each for r in fat_model.predict(scans) for each in (*r.reasons, *r.notes)]
    texts = [
        text
        for code, text in remarks
        if code in ("wide-interval", "too-uncertain", "unlike-calibration")
    ]
    assert len(texts) > 30 and np.mean(["wavelength shift of about" in t for t in texts]) > 0.7
    run = edgenir_cli("predict", fat_model_file, write_table(tmp_path / "a.csv", scans))
    assert "wavelength calibration" in run.stderr


def test_ordinary_scans_pay_little(fat_model):
    results = fat_model.predict(NEW)
    assert 0.93 <= results.covers(fat_model.targets[0], column(NEW, "fat")).mean() <= 0.99
    assert results.widening.mean() < 1.15 and np.mean(results.statuses != "ok") < 0.03


def test_the_half_width_follows_the_level_where_the_errors_do():
    def noisy(spectra, seed):
        fat = column(spectra, "fat")
        return fat * np.random.default_rng(seed).normal(1, 0.08, len(fat))

    model = train(mixtures(400), noisy(mixtures(400), 0), method="pls", steps="raw")
    scans = mixtures(3000, seed=3)
    covered = model.predict(scans).covers(model.targets[0], noisy(scans, 1))
    fat = column(scans, "fat")
    assert covered[fat > 30].mean() > 0.9 and covered[fat < 10].mean() < 0.999


def test_a_sound_scan_beyond_the_range_fails_with_a_bound(tmp_path):
    middling = DATA[(column(DATA, "fat") > 12) & (column(DATA, "fat") < 30)]
    model = train(
        middling, "fat", method="pls", steps="raw", limits=["fat>=16"], units={"fat": "%"}
    )
    lean, rich = (NEW[[int(pick(column(NEW, "fat")))]] for pick in (np.argmin, np.argmax))
    (result,) = model.predict(lean)
    fat = result.predictions["fat"]
    assert (result.outcome, codes(result), fat.value, fat.low) == (
        "fail",
        ["beyond-range"],
        None,
        None,
    )
    assert fat.high == model.targets[0].calibrated[0]
    assert model.predict(lean[[0, 0]], groups=["a", "a"])[0].predictions["fat"].high == fat.high
    assert model.predict(rich)[0].outcome == "outlier"
    model.save(tmp_path / "m.enir")
    run = edgenir_cli("predict", tmp_path / "m.enir", write_table(tmp_path / "a.csv", lean))
    assert "under 12." in run.stdout and run.exit_code == 3


def test_a_concentration_is_never_negative():
    fat = column(DATA, "fat") - column(DATA, "fat").min()
    columns = train(DATA, fat, method="knn").predict(NEW).columns()
    assert np.nanmin(columns["y_low"]) == 0


def test_an_adulterant_that_was_never_trained_on_is_none_of_these():
    def kind(seed, centre, depth):
        spectra = mixtures(40, seed)
        return spectra.values + depth * np.exp(-(((AXIS - centre) / 30) ** 2))

    values = np.vstack([kind(0, 1100, 0), kind(1, 1100, 0.02), kind(2, 1330, 0.02)])
    y = np.repeat(["pure", "starch", "urea"], 40)
    model = train(edgenir.Spectra(AXIS, values), y, method="pls-da", limits=["y=pure"])
    known = model.predict(edgenir.Spectra(AXIS, kind(3, 1100, 0)))
    assert np.mean(known.verdicts() == "pass") > 0.85
    for centre, depth in [(1540, 0.004), (1370, 0.02)]:
        results = model.predict(edgenir.Spectra(AXIS, kind(4, centre, depth)))
        assert "pass" not in results.verdicts()
        assert {each.predictions["y"].value for each in results} <= {None, "none of these"}


@pytest.mark.parametrize(("limits", "step"), [(["authenticity=oregano"], 2), ([], 1)])
def test_thyme_does_not_pass_as_oregano(shared, limits, step):
    herbs = edgenir.read(shared / "data/oregano-authenticity/data.csv")
    herbs = herbs.replace(axis=herbs.axis[::step], values=herbs.values[:, ::step])
    thyme = np.array(herbs.columns["batch"]) == "Tym"
    options = {"method": "pls-da", "limits": limits, "split": 5}
    model = train(herbs[~thyme], "authenticity", **options)
    assert validate(model, herbs[thyme]).scores[0].metrics["refused"] == thyme.sum()
    results = model.predict(herbs[thyme])
    assert {each.predictions["authenticity"].value for each in results} == {"none of these"}


def test_warm_mixtures_do_not_pass_falsely(shared):
    spectra = edgenir.read(shared / "data/mixtures-temperature/data.csv")
    cool = column(spectra, "temperature") == 30
    results = train(spectra[cool], "ethanol", method="pls", limits=["ethanol<=45"]).predict(spectra)
    assert not ((results.verdicts() == "pass") & (column(spectra, "ethanol") > 45)).any()


def test_a_very_precise_model_allows_for_a_gain_that_it_cannot_see():
    centres = np.array([[1000], [1210], [1450]])
    shares = np.random.default_rng(0).uniform(5, 35, (260, 3))
    noise = np.random.default_rng(1).normal(0, 1e-4, (260, len(AXIS)))
    values = shares @ np.exp(-(((AXIS - centres) / 50) ** 2)) / 100 + noise
    scans, true = edgenir.Spectra(AXIS, values, "nm", "absorbance"), shares[:, 1]
    model = Calibrator("pls", steps="raw").fit(scans[:60], true[:60]).model_
    results, (target,) = model.predict(with_values(scans[60:], 1.02 * values[60:])), model.targets
    ok = results.trusted(target)
    assert ok.mean() > 0.8
    assert results.covers(target, true[60:])[ok].mean() > 0.9
