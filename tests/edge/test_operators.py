"""The quick ways through the operators give what the plain ways do."""

import numpy as np
import pytest

from edgenir.operators import MinMax, Neighbours, Resample, Snv, run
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
