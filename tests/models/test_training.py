import time

import numpy as np
import pandas
import pytest
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression

import edgenir
from edgenir import Spectra
from edgenir.description import describe
from edgenir_converters.building.dataset import Dataset
from edgenir_devices.errors import InputError
from edgenir_models import calibration
from edgenir_models.evaluation.crossvalidation import fit_and_test
from edgenir_models.methods import pls
from edgenir_models.methods.base import Settings
from edgenir_models.methods.pls import component_path
from edgenir_models.training import train
from tests.helpers import (
    AXIS,
    codes,
    column,
    edgenir_cli,
    json_lines,
    mixtures,
    with_spoilt_scan,
    write_table,
)

DATA, NEW = mixtures(60), mixtures(200, seed=1)


def with_column(spectra, name, cells):
    return spectra.replace(columns={**spectra.columns, name: list(map(str, cells))})


def test_pls_matches_scikit_learn():
    features, fat = 1e-6 * savgol_filter(DATA.values, 11, 2, 2), column(DATA, "fat")
    path = component_path(features, fat, 8)(features)
    for components in (1, 4, 8):
        expected = PLSRegression(components, scale=False).fit(features, fat).predict(features)
        np.testing.assert_allclose(path[:, components - 1], expected, atol=1e-6)


def test_train_then_predict(tmp_path):
    table, model = write_table(tmp_path / "data.csv", DATA), tmp_path / "mince.enir"
    options = ["--target", "FAT", "--target", "water", "--limit", "fat<=20", "--unit", "%"]
    run = edgenir_cli("train", table, *options, "--method", "pls", "-o", model)
    assert run.exit_code == 0 and "RMSE" in run.stdout
    scans = write_table(tmp_path / "new.csv", NEW)
    results = json_lines(edgenir_cli("predict", model, scans, "--format", "json"))
    water = [result["predictions"]["water"] for result in results]
    inside = [
        w["low"] <= y <= w["high"]
        for w, y in zip(water, column(NEW, "water"), strict=True)
        if w["low"]
    ]
    assert len(inside) > 190 and np.mean(inside) > 0.9
    assert (results[0]["model"], water[0]["unit"]) == ("mince", "%")


def test_a_table_trains_the_same_model_whichever_way_its_axis_runs():
    flipped = DATA.replace(axis=1e7 / AXIS[::-1], axis_unit="cm-1", values=DATA.values[:, ::-1])
    models = [train(data, "fat", method="pls", steps="savgol:deriv=1") for data in (DATA, flipped)]
    np.testing.assert_allclose(*(model.predict(NEW).raw for model in models), atol=1e-6)


def test_a_leading_crop_narrows_what_a_scan_must_cover():
    values = np.where(AXIS < 1000, np.nan, DATA.values)
    model = train(DATA.replace(values=values), "fat", method="pls", steps="crop:low=1100:high=1400")
    kept = (AXIS > 1090) & (AXIS < 1410)
    assert model.predict(Spectra(AXIS[kept], NEW.values[0, kept]))[0].status == "ok"


def test_repeat_scans_cannot_make_a_useless_model_look_good():
    scans = mixtures(25, scans=8)
    random = np.random.default_rng(0)
    fingerprints = np.repeat(random.normal(0, 0.01, (25, len(AXIS))), 8, axis=0)
    data = with_column(scans, "score", np.repeat(random.normal(size=25), 8))
    data = data.replace(values=data.values + fingerprints)
    model = train(data, "score", method="pls", limits=["score<=5"])
    assert model.targets[0].useless and model.targets[0].interval.samples == 25
    assert codes(model.predict(data)[0]) == ["useless-model"]


def test_identical_spectra_are_one_sample_and_unusable_rows_are_counted(heard):
    values, fat = DATA.values.copy(), list(DATA.columns["fat"])
    values[1], values[2, 7], fat[3], fat[4] = values[0], np.nan, "", "NA"
    data = Dataset.from_table(with_column(DATA, "fat", fat).replace(values=values), ["fat"])
    assert (len(data), data.samples) == (57, 56)
    assert "2 of 60" in heard[0] and "1 of 60" in heard[1]


@pytest.mark.parametrize(
    ("data", "target", "cause"),
    [
        (DATA, "oil", "No column is named 'oil'"),
        (DATA[:4], "fat", "4 physical samples"),
        (with_column(DATA, "fat", [1] * 60), "fat", "nothing to learn"),
        (with_column(DATA, "fat", ["1O.5", *range(59)]), "fat", "Row 1 of fat"),
    ],
)
def test_unusable_data_is_refused_with_its_cause(data, target, cause):
    with pytest.raises(InputError, match=cause):
        train(data, target, method="pls")


def test_train_will_not_overwrite_the_data(tmp_path):
    table = write_table(tmp_path / "data.csv", DATA)
    assert edgenir_cli("train", table, "--target", "fat", "-o", table).exit_code == 2
    assert len(edgenir.read(table)) == 60


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("grain-micronir", "protein"),
        ("sugarcane-nirscan-nano", "adf"),
        ("milk-coconut-powder", "milk_powder_pct"),
    ],
)
def test_real_models_refuse_garbage(shared, name, target):
    spectra = edgenir.read(shared / "data" / name / "data.csv")
    model, good = train(spectra, target, method="pls"), spectra.values
    noise = np.random.default_rng(0).normal(good.mean(), good.std(), good.shape)
    assert np.mean(model.predict(spectra).statuses == "ok") > 0.95
    for values in (noise, good[:, ::-1], 10**-good, 0 * good + 1):
        assert "ok" not in model.predict(spectra.replace(values=values)).statuses


@pytest.mark.parametrize(("limit", "warned"), [("fat<=45", True), ("fat<=20", False)])
def test_a_limit_outside_the_range_is_pointed_out(limit, warned):
    card = describe(train(DATA, "fat", method="pls", steps="raw", limits=[limit]))
    assert any("Check its unit" in text for text in card["warnings"]) == warned


def test_a_name_with_two_reference_values_is_pointed_out(heard):
    names = ["twice", "twice", *DATA.samples[2:]]
    data = with_column(DATA, "sample_id", names).replace(samples=names)
    train(data, "fat", method="pls", steps="raw")
    assert "more than one reference value (first: twice)" in heard[0]


def test_msc_does_not_turn_an_upside_down_scan_into_a_good_one():
    model = train(DATA, "fat", method="pls", steps="msc")
    assert "ok" not in model.predict(DATA.replace(values=2 - DATA.values)).statuses


def test_a_shuffled_pandas_table_keeps_its_rows_together():
    table = pandas.DataFrame({"id": DATA.samples, "fat": column(DATA, "fat")}).iloc[::-1]
    own = edgenir.Spectra(DATA.axis, DATA.values[::-1], samples=table["id"], columns=table)
    model = train(own, "fat", method="pls", steps="raw", limits="fat<=20")
    assert model.targets[0].metrics["r2"] > 0.99
    assert model.predict(own)[0].sample == DATA.samples[-1]


def test_a_second_fit_after_a_spoilt_scan_stays_within_the_budget(monkeypatch):
    clock, fits = [1.0], []

    def slow(method, data, settings, split):
        fits.append(len(data))
        clock[0] += settings.budget
        return fit_and_test(method, data, settings, split)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    data = Dataset.from_table(with_spoilt_scan(mixtures(60), 7), ["fat"])
    settings = Settings("pls", [], budget=60, started=1.0)
    monkeypatch.setattr(calibration, "fit_and_test", slow)
    calibration.calibrate("m", data, pls.fit, settings)
    assert fits == [60, 59] and clock[0] - 1 == pytest.approx(60)
