import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter

from edgenir_converters.building.dataset import Dataset
from edgenir_models import Calibrator
from edgenir_models.networks import augmentation, batches
from edgenir_models.networks.augmentation import CHANGES, parse_augmentation, vary
from edgenir_models.networks.teacher import Teacher
from tests.helpers import column, mixtures

SCANS = mixtures(200).values


def changed(name, spread=1.0):
    return CHANGES[name](SCANS, spread, np.random.default_rng(0))


def test_names_and_presets_join():
    assert parse_augmentation(" Puree, noise,MIX") == ("noise", "shift", "smooth", "mix")
    assert parse_augmentation("none") == ()


def test_noise_is_one_to_five_percent_of_the_spread():
    levels = (changed("noise", spread=2) - SCANS).std(axis=1) / 2
    assert 0.007 < levels.min() < 0.015 and 0.045 < levels.max() < 0.065


def test_a_shift_is_of_one_to_four_points_either_way():
    moves = {
        np.flatnonzero(scan == shifted[50])[0] - 50
        for scan, shifted in zip(SCANS, changed("shift"), strict=True)
    }
    assert moves == {-4, -3, -2, -1, 1, 2, 3, 4}


def test_smoothing_is_savitzky_golays():
    filters = [(window, order) for window in (5, 7, 9, 11) for order in (2, 3, 4)]
    assert any(np.allclose(changed("smooth"), savgol_filter(SCANS, *each)) for each in filters)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("offset", np.ones(101)), ("slope", np.linspace(-1, 1, 101)), ("scale", SCANS)],
)
def test_scatter_adds_a_multiple_of_one_shape(name, shape):
    change = changed(name) - SCANS
    amounts = change[:, :1] / shape[..., :1]
    np.testing.assert_allclose(change, amounts * shape, atol=1e-12)
    assert amounts.std() > 0.05


@given(st.integers(2, 40), st.lists(st.sampled_from(list(CHANGES)), unique=True), st.integers(0))
def test_varying_suits_any_axis_and_leaves_the_scans_alone(points, names, seed):
    scans = SCANS[:8, :points].copy()
    varied = vary(scans, names, 0.1, np.random.default_rng(seed))
    assert varied.shape == scans.shape and np.isfinite(varied).all()
    assert (scans == SCANS[:8, :points]).all()


def test_the_teacher_labels_mixtures_as_the_laboratory_would():
    data = Dataset.from_table(mixtures(80), ["fat"])
    teacher = Teacher(data.X, data.references, data.groups)
    rows = np.column_stack([data.X, data.references])
    mixed = augmentation.mix(rows, rows, np.random.default_rng(0))
    assert np.std(mixed[:, -1] - rows[:, -1]) > 3
    assert np.std(teacher(mixed[:, :-1])[:, 0] - mixed[:, -1]) < 0.5


def test_no_scan_of_a_held_out_sample_is_varied_mixed_or_taught(monkeypatch):
    seen, real = [], batches.BatchGenerator.epoch

    def epoch(self, random):
        seen.extend(scan.tobytes() for scan in self._scans)
        return real(self, random)

    monkeypatch.setattr(batches.BatchGenerator, "epoch", epoch)
    spectra = mixtures(24, scans=3)
    options = {"method": "dnn", "epochs": 3, "precision": "float32"}
    trained = Calibrator(augment="mix,puree,scatter", **options).fit(spectra, "fat").calibration_
    fat_of = dict(zip(map(bytes, spectra.values), column(spectra, "fat"), strict=True))
    learned, held = {fat_of[scan] for scan in seen}, set(trained.held_out.data.references[:, 0])
    assert (len(learned), len(held), learned & held) == (18, 6, set())
    assert set(map(bytes, trained.held_out.data.X)) <= set(fat_of)
