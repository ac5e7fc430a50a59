import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgenir_devices.scale.kalman import KalmanFilter

NOISE = 0.5
STEPS = np.arange(400)


def first_settled(readings):
    kalman = KalmanFilter(NOISE)
    for reading in readings:
        kalman.update(reading)
        if kalman.settled:
            return kalman.estimate
    return None


def noise(seed):
    return np.random.default_rng(seed).normal(0, NOISE, len(STEPS))


@given(st.floats(50, 2000), st.floats(2, 30), st.floats(0.3, 2), st.integers(0, 999))
def test_a_dropped_fruit_settles_at_its_weight(grams, decay, swing, seed):
    ringing = grams * (1 - np.exp(-STEPS / decay) * np.cos(swing * STEPS))
    assert first_settled(ringing + noise(seed)) == pytest.approx(grams, abs=1.5)


def test_the_estimate_is_the_weighted_least_squares_of_a_wandering_load():
    readings, kalman = 300 + noise(0)[:30], KalmanFilter(NOISE)
    for reading in readings:
        kalman.update(reading)
    wander = np.diff(np.eye(30), axis=0) / 0.1
    states = np.linalg.solve(np.eye(30) + wander.T @ wander, readings)
    assert kalman.estimate == pytest.approx(states[-1], abs=1e-9)


@pytest.mark.parametrize(
    "readings", [300 + 0.3 * STEPS, 300 + 5 * np.sin(STEPS)], ids=["creeping", "shaking"]
)
def test_a_moving_load_never_settles(readings):
    assert first_settled(readings + 0.2 * noise(1)) is None


def test_a_new_load_is_followed_at_once_and_must_settle_again():
    kalman = KalmanFilter(NOISE)
    for reading in [0.0] * 20 + [352.0]:
        kalman.update(reading)
    assert (kalman.estimate, kalman.settled) == (352, False)
