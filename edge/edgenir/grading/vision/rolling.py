"""The blemishes of a fruit that rolls on its long axis, with each counted once.

Every view is unwrapped into a map of the skin: bands along the length, by angle round the girth.
How far the blemishes move between maps gives the roll. The maps are then laid on one another
and averaged, so seeing a place again makes it better known, and adds nothing.
"""

from itertools import pairwise

import numpy as np

from edgenir.grading.vision.view import View
from edgenir_devices.camera.opencv import Points, cv2
from edgenir_devices.signals import Floats

_BANDS = 12
_HALF_TURN = 90  # steps, of two degrees each
_FASTEST = 30  # steps from one frame to the next
_MIN_MATCH = 0.5
_EDGES = np.linspace(-np.pi / 2, np.pi / 2, _HALF_TURN + 1)
_FACING = np.cos((_EDGES[1:] + _EDGES[:-1]) / 2)  # how much of its true area a step shows


class SkinMap:
    """Collects the views of one rolling fruit, and gives its whole blemished area."""

    def __init__(self) -> None:
        self._maps: list[Floats] = []
        self._direction = np.array([1.0, 0.0])

    def add(self, view: View) -> None:
        direction = np.array(view.outline.direction)
        # An axis has no sign, so keep to that of the frame before.
        self._direction = direction if direction @ self._direction >= 0 else -direction
        self._maps.append(_unwrapped(view, self._direction))

    def blemished_area(self) -> float:
        """Return the blemished pixels, each place as it looked when it best faced the camera."""
        sums, weights, best_facing = np.zeros((3, 2 * _HALF_TURN))
        for seen, turned in zip(self._maps, self._turns(), strict=True):
            steps = (np.arange(_HALF_TURN) - turned) % (2 * _HALF_TURN)
            sums[steps] += _FACING**3 * seen.sum(axis=0)
            weights[steps] += _FACING**4
            best_facing[steps] = np.maximum(best_facing[steps], _FACING)
        return float(sums / np.maximum(weights, 1e-12) @ best_facing)

    def _turns(self) -> list[int]:
        """Return the roll at each frame. With no blemish in view, it goes at its mean speed."""
        moves = np.array([_move(*pair) for pair in pairwise(self._maps)])
        known = np.isfinite(moves)
        moves[~known] = moves[known].mean() if known.any() else 0
        return [0, *np.rint(np.cumsum(moves)).astype(int).tolist()]


def _unwrapped(view: View, direction: Points) -> Floats:
    outline, blemishes = view
    found = cv2.findNonZero(blemishes.mask)
    if found is None:
        return np.zeros((_BANDS, _HALF_TURN))
    axes = np.array([direction, [-direction[1], direction[0]]])
    along, across = axes @ (blemishes.in_picture(found.reshape(-1, 2)) - outline.centre).T
    low, high = _sides((outline.points - outline.centre) @ axes.T, along)
    sine = (2 * across - low - high) / np.maximum(high - low, 1)
    bands = np.clip((along / outline.length + 0.5) * _BANDS, 0, _BANDS - 1).astype(int)
    steps = np.searchsorted(np.sin(_EDGES[1:-1]), sine)
    counts = np.bincount(bands * _HALF_TURN + steps, minlength=_BANDS * _HALF_TURN)
    areas: Floats = counts.reshape(_BANDS, _HALF_TURN) * blemishes.zoom.prod()
    return areas


def _sides(points: Points, along: Floats) -> tuple[Floats, Floats]:
    """Return where the outline lies on either side of the axis, at these places along it."""
    points = np.roll(points, -points[:, 0].argmin(), axis=0)
    tip = points[:, 0].argmax()
    out, back = points[: tip + 1], np.vstack([points[tip:], points[:1]])[::-1]
    one, other = np.interp(along, *out.T), np.interp(along, *back.T)
    return np.minimum(one, other), np.maximum(one, other)


def _move(before: Floats, after: Floats) -> float:
    """Return the steps by which the blemishes moved, or NaN if they cannot be matched."""
    # The rim is left out: a blemish there is partly hidden, and seems to stand still.
    if min(before[:, 15:-15].sum(), after[:, 15:-15].sum()) <= 0.5 * max(before.sum(), after.sum()):
        return np.nan
    pairs = zip(before / _FACING, after / _FACING, strict=True)
    matches = np.sum([np.correlate(new, old, "full") for old, new in pairs], axis=0)
    allowed = matches[_HALF_TURN - 1 - _FASTEST : _HALF_TURN + _FASTEST]
    perfect = np.linalg.norm(before / _FACING) * np.linalg.norm(after / _FACING)
    return float(allowed.argmax() - _FASTEST) if allowed.max() > _MIN_MATCH * perfect else np.nan
