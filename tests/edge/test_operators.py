"""The quick ways through the operators give what the plain ways do."""

import numpy as np
import pytest
from scipy.signal import savgol_filter

from edgenir.operators import Filter, MinMax, Neighbours, Resample, Snv, run
from edgenir_devices.resampling import Resampler

ROWS = np.random.default_rng(0).normal(size=(1500, 101))


@pytest.mark.parametrize("power", [1, 2])
def test_of_equally_near_neighbours_the_earlier_count(power):
    references = np.tile(ROWS[:7], (43, 1)).astype(np.float32)
    neighbours = Neighbours(references, np.arange(301.0)[:, None], 3, power)
    near = ROWS[:7] + 0.01 * ROWS[7:14]
    assert neighbours(near)[:, 0].tolist() == [row + 7 for row in range(7)]
    assert neighbours(near[4:5]).item() == 11


@pytest.mark.parametrize("points", [range(5, 90), range(90, 5, -1), [5, 6, 8]])
def test_a_crop_keeps_just_its_points(points):
    crop = Resample(np.array([points]), np.ones((1, len(points))))
    np.testing.assert_array_equal(run([crop], ROWS), ROWS[:, points])


def test_a_batch_of_many_blocks_is_answered_row_for_row():
    resampler = Resampler(np.arange(101.0), np.linspace(0, 100, 77))
    chain = [Snv(), Resample(resampler.points, resampler.weights), MinMax(stretch=True)]
    expected = [run(chain, row[None])[0] for row in ROWS]
    np.testing.assert_allclose(run(chain, ROWS), expected, atol=1e-12)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("spread", [1e-4, 1e-3, 1e-2, 1])
def test_a_batch_finds_the_neighbours_that_each_scan_finds_alone(power, spread):
    """In two tight clusters far apart, float32 alone cannot tell the neighbours apart."""
    rows = 5 + ROWS[np.arange(500) % 2] + spread * ROWS[500:1000]
    rows[-3:, 7] = np.nan, np.inf, 1e30
    neighbours = Neighbours(rows[:300].astype(np.float32), ROWS[:300, :2], 5, power)
    with np.errstate(all="ignore"):
        alone = [neighbours(row[None])[0] for row in rows[300:]]
        together = neighbours(rows[300:])
    np.testing.assert_allclose(together, alone, atol=1e-12)


@pytest.mark.parametrize("window", [11, 13, 31, 85, 87, 101])
def test_a_wide_filter_on_a_batch_is_scipys(window):
    response = savgol_filter(np.eye(window), window, 3, deriv=1)
    rows = ROWS[:40].copy()
    rows[7, -1] = np.nan
    filtered = np.delete(Filter(response)(rows), 7, axis=0)
    expected = savgol_filter(np.delete(rows, 7, axis=0), window, 3, deriv=1)
    np.testing.assert_allclose(filtered, expected, atol=1e-10)
