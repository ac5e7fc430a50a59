"""Finds the one fruit in a picture, and traces it without its stalk.

The fruit is located in a small copy, and only its own box is looked at closely.
"""

from typing import NamedTuple

import numpy as np

from edgenir.grading.vision import refusals
from edgenir.grading.vision.colours import Channels, Segmenter
from edgenir.grading.vision.refusals import UnmeasurableError
from edgenir_devices.camera.opencv import Image, Points, cv2, shrunk

_OVERVIEW_PIXELS = 160
_TRACING_PIXELS = 224
_MIN_WIDTH_PIXELS = 40
_MIN_AREA = 0.002  # of the picture
_SECOND_FRUIT = 0.1  # of the first one's area
_MIN_SOLIDITY = 0.75
# Shares of the radius of the largest circle that fits in the fruit:
_STALK = 0.3  # whatever a circle of this radius cannot enter
_NOTCH = 0.04
_WAIST = 0.2
_TOUCH = 0.2
_LIP = 0.4
_WIDE_MOUTH = 0.8
_CORNER = 25  # degrees


class Outline(NamedTuple):
    """A fruit's outline, in pixels. `direction` is a unit vector along the length."""

    points: Points
    length: float
    width: float
    centre: tuple[float, float]
    direction: tuple[float, float]


def find_outline(picture: Image, segmenter_class: type[Segmenter]) -> Outline:
    overview = Channels(shrunk(picture, _OVERVIEW_PIXELS))
    segmenter = segmenter_class(overview)
    rough = _only_fruit(segmenter.fruit(overview))
    segmenter.adapt(overview, filled(rough, overview.value.shape))

    size = np.array(picture.shape[1::-1])
    step = size / overview.value.shape[::-1]
    box = np.reshape(cv2.boundingRect(rough), (2, 2))
    start = np.maximum((box[0] - 3) * step, 0).astype(int)
    stop = np.minimum((box[0] + box[1] + 3) * step, size).astype(int)
    close = shrunk(picture[start[1] : stop[1], start[0] : stop[0]], _TRACING_PIXELS)
    body, radius = _without_stalk(cv2.medianBlur(segmenter.fruit(Channels(close)), 3))

    sides = body[:, 0], body[0], body[:, -1], body[-1]
    at_edge = [*(start == 0), *(stop == size)]
    for side, is_edge in zip(sides, at_edge, strict=True):
        if is_edge and np.count_nonzero(side) > _TOUCH * radius:
            raise UnmeasurableError(refusals.CUT)

    zoom = (stop - start) / close.shape[1::-1]
    points = (_mended(_only_fruit(body), close, radius) + 0.5) * zoom + start - 0.5
    # A contour runs through the centres of the outermost pixels, which lie inside the true edge.
    return _measured(points.astype(np.float32), inset=0.5 * float(zoom.mean()))


def filled(contour: Points, shape: tuple[int, ...]) -> Image:
    mask: Image = cv2.fillPoly(np.zeros(shape, np.uint8), [contour], 255)
    return mask


def _contours(mask: Image) -> list[Points]:
    """Return the contours, the largest first."""
    found = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return sorted(found, key=cv2.contourArea, reverse=True)


def _only_fruit(mask: Image) -> Points:
    contours = _contours(mask)[:2]
    areas = [cv2.contourArea(contour) for contour in contours]
    if not areas or areas[0] < _MIN_AREA * mask.size:
        raise UnmeasurableError(refusals.EMPTY)
    if len(areas) > 1 and areas[1] > _SECOND_FRUIT * areas[0]:
        raise UnmeasurableError(refusals.TWO_FRUITS)
    return contours[0]


def _without_stalk(mask: Image) -> tuple[Image, float]:
    """Remove the stalk by an opening with a large disc. Returns the body and its radius."""
    solid = cv2.drawContours(np.zeros_like(mask), _contours(mask)[:2], -1, 255, cv2.FILLED)
    depth = cv2.distanceTransform(solid, cv2.DIST_L2, 5)
    radius = min(float(depth.max()), max(mask.shape))
    outside_core = cv2.compare(depth, _STALK * radius, cv2.CMP_LE)
    reach = cv2.distanceTransform(outside_core, cv2.DIST_L2, 5)
    return solid & cv2.compare(reach, _STALK * radius + 0.5, cv2.CMP_LE), radius


def _mended(contour: Points, picture: Image, radius: float) -> Points:
    """Bridge the notches that blemishes leave in the rim. A shallow, natural hollow stays."""
    hull = np.sort(cv2.convexHull(contour, returnPoints=False), axis=0)
    if len(hull) < 3 or cv2.contourArea(contour) < _MIN_SOLIDITY * cv2.contourArea(
        contour[hull.ravel()]
    ):
        raise UnmeasurableError(refusals.ODD_SHAPE)
    points = contour.reshape(-1, 2)
    notches = cv2.convexityDefects(contour, hull)
    kept, waists, shallow = np.ones(len(points), dtype=bool), 0, max(_NOTCH * radius, 2)
    for first, last, deepest, depth in [] if notches is None else notches.reshape(-1, 4).tolist():
        depth /= 256  # OpenCV's fixed point
        if depth < shallow:
            continue
        open_bay = _shows_background(picture, points[first], points[last], points[deepest])
        mouth = np.hypot(*(points[last] - points[first]))
        is_bay = open_bay and depth <= 0.15 * mouth
        is_crease = is_bay and _is_corner(points, deepest, _LIP * radius)  # of two outlines
        waists += is_crease or (open_bay and depth > _WAIST * radius)
        # A natural bay has round lips. A blemish of the background's colour leaves corners.
        is_bite = is_bay and all(_is_corner(points, lip, _LIP * radius) for lip in (first, last))
        if is_bite and mouth > _WIDE_MOUTH * radius:
            raise UnmeasurableError(refusals.BITTEN)
        if is_bite or not is_bay:
            kept[np.arange(first + 1, first + (last - first) % len(points)) % len(points)] = False
    if waists > 1:
        raise UnmeasurableError(refusals.TWO_FRUITS)
    mended: Points = points[kept]
    return mended


def _is_corner(points: Points, at: int, reach: float) -> bool:
    """Return whether an outline turns at one point. A curve turns twice as far in twice the way."""
    offsets = np.roll(points - points[at], -at, axis=0) @ [1, 1j]
    turns = []
    for distance in (reach, 2 * reach):
        far = offsets[np.abs(offsets) >= distance]
        turns.append(180 - abs(np.angle(far[0] / far[-1], deg=True)) if len(far) else 0)
    return bool(2 * turns[0] - turns[1] > _CORNER)


def _shows_background(picture: Image, first: Points, last: Points, deepest: Points) -> bool:
    """Return whether a notch has the same colour as what lies just outside its mouth."""
    along = (last - first) / np.hypot(*(last - first))
    mouth = first + along * ((deepest - first) @ along)
    inward = (deepest - mouth) / np.hypot(*(deepest - mouth))
    inner, outer = (
        cv2.getRectSubPix(picture, (3, 3), tuple(place.tolist())).mean(axis=(0, 1))
        for place in ((mouth + deepest) / 2, mouth - 4 * inward)
    )
    return bool(np.abs(inner - outer).max() < 8 + 0.15 * outer.max())


def _measured(points: Points, inset: float) -> Outline:
    """Measure an outline by the box along its principal axis.

    The box of least area would do for an ellipse, but it turns askew on an egg or a diamond.
    """
    moments = cv2.moments(points)
    spread = moments["mu20"] - moments["mu02"], 2 * moments["mu11"]
    angle = 0.5 * np.arctan2(spread[1], spread[0])
    if np.hypot(*spread) < 0.03 * (moments["mu20"] + moments["mu02"]):  # round or square: no axis
        angle = np.radians(cv2.minAreaRect(points)[2])
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    turned = axes @ points.T
    low, high = turned.min(axis=1), turned.max(axis=1)
    width, length = sorted((high - low + inset).tolist())
    if width < _MIN_WIDTH_PIXELS:
        raise UnmeasurableError(refusals.TOO_SMALL)
    (x, y), (dx, dy) = ((low + high) / 2 @ axes).tolist(), axes[(high - low).argmax()].tolist()
    return Outline(points, length, width, (x, y), (dx, dy))
