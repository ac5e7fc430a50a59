"""Smooths a scale's readings, and says when they have settled."""

from collections import deque
from math import sqrt
from statistics import fmean

WINDOW = 10  # readings
_JUMP = 4.0  # standard deviations: the load has changed
_WANDER = 0.01  # the variance that a steady load gains at each reading, as a share of the noise's


class KalmanFilter:
    """Models a constant load, and starts afresh at a reading that noise cannot explain."""

    def __init__(self, noise: float) -> None:
        self.estimate = 0.0
        self._noise = noise
        self._variance = noise**2
        self._recent: deque[float] = deque(maxlen=WINDOW)

    def update(self, reading: float) -> None:
        variance = self._variance + _WANDER * self._noise**2
        expected = variance + self._noise**2
        surprise = reading - self.estimate
        if not self._recent or abs(surprise) > _JUMP * sqrt(expected):
            self.restart()
            self.estimate, self._variance = reading, self._noise**2
        else:
            gain = variance / expected
            self.estimate += gain * surprise
            self._variance = (1 - gain) * variance
        self._recent.append(reading)

    def restart(self) -> None:
        self._recent.clear()

    @property
    def settled(self) -> bool:
        """A whole window without a jump, a creep, or the crest of a slow swing."""
        if len(self._recent) < WINDOW:
            return False
        readings = list(self._recent)
        early, late = fmean(readings[: WINDOW // 2]), fmean(readings[WINDOW // 2 :])
        crest = fmean(readings[3:-3]) - fmean(readings[:3] + readings[-3:])
        return max(abs(late - early), abs(crest), abs(late - self.estimate)) <= self._noise / 2
