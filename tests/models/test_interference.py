import numpy as np
import pytest

import edgenir
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import stack
from edgenir_models import train
from edgenir_models.interference import remove_interference
from edgenir_models.maintenance.wiener import covariance_shapes, wiener_filter
from tests.helpers import AXIS, column, edgenir_cli, mixtures, write_table


def warm(count, seed, amount):
    """Simulated: the bands move, and a new one grows."""
    scans = mixtures(count, seed, axis=AXIS + 6 * amount)
    band = 0.05 * amount * np.exp(-(((AXIS - 1230) / 60) ** 2))
    return scans.replace(axis=AXIS, values=scans.values + band)


def series(count=6):
    scans = stack([warm(count, 1, amount) for amount in (1, 0, 0.5)])
    return scans.replace(columns={"sample_id": scans.samples})


def test_the_filter_is_the_textbook_estimate():
    wanted, unwanted, rows = np.random.default_rng(0).normal(size=(3, 5, 12))
    A, B = wanted.T @ wanted / 5, unwanted.T @ unwanted / 5
    found = wiener_filter(covariance_shapes(wanted), covariance_shapes(unwanted), 0.1)(rows)
    np.testing.assert_allclose(found, rows - rows @ np.linalg.solve(A + B + 0.1 * np.eye(12), B))


@pytest.mark.parametrize("options", [{"steps": "raw"}, {"steps": "snv"}, {"steps": "msc"}])
def test_warm_scans_are_accepted_and_their_intervals_hold(options):
    calibration = mixtures(60, 0)
    plain = train(calibration, "fat", method="pls", **options)
    model = remove_interference(plain, calibration, series())
    for amount in (0, 0.7, 1):
        scans = warm(200, 2, amount)
        results, fat = model.predict(scans), column(scans, "fat")
        assert np.mean(results.statuses == "ok") > 0.9
        assert results.covers(model.targets[0], fat).mean() > 0.92
    usual = plain.predict(warm(200, 2, 0)).raw
    before, after = (np.linalg.norm(each.predict(scans).raw - usual) for each in (plain, model))
    assert after < before / 5
    noise = np.random.default_rng(0).normal(0.6, 0.1, scans.values.shape)
    for garbage in (noise, scans.values[:, ::-1], 10**-scans.values):
        assert "ok" not in model.predict(scans.replace(values=garbage)).statuses


def test_classes_are_called_alike_when_warm():
    calibration = mixtures(80, 0)
    grades = np.where(column(calibration, "fat") < 20, "lean", "fatty")
    plain = train(calibration, grades, method="pls-da", steps="raw")
    model = remove_interference(plain, calibration, series())
    usual = plain.predict(warm(200, 2, 0)).raw.argmax(axis=1)
    assert np.mean(model.predict(warm(200, 2, 1)).raw.argmax(axis=1) == usual) > 0.93


def test_each_sample_needs_a_usual_scan_and_another(fat_model):
    for scans in (series(2), mixtures(9, 1), stack([warm(6, 1, 2), warm(6, 1, 3)])):
        with pytest.raises(InputError, match="needs 3 samples"):
            remove_interference(fat_model, mixtures(60, 0), scans)


def test_train_takes_the_scans_from_a_file(tmp_path):
    data = write_table(tmp_path / "a.csv", mixtures(40, 0))
    varied, output = write_table(tmp_path / "b.csv", series()), tmp_path / "a.enir"
    options = ["--method", "pls", "--interference", varied, "-o", output]
    assert edgenir_cli("train", data, "--target", "fat", *options).exit_code == 0
    assert output.with_suffix(".html").exists()
    model = edgenir.load(output)
    assert model.manifest.origin["interference"] == "18 scans of 6 samples"
    assert np.mean(model.predict(warm(50, 2, 1)).statuses == "ok") > 0.85
