"""The dark regions inside an outline."""

from typing import NamedTuple

import numpy as np

from edgenir.grading.vision import refusals
from edgenir.grading.vision.colours import Channels, GreenSkin, Segmenter, green_skin
from edgenir.grading.vision.outline import Outline, filled
from edgenir_devices.camera.opencv import Image, Points, cv2, planes, shrunk

_DETAIL_PIXELS = 400
_SKIN_PIXELS = 48
_RIM_PIXELS = 3  # there a pixel may be part background
_MIN_SOUND = 0.1  # of the outline
_COLOURED = ((0, 60, 50), (180, 255, 255))
_BROWN = ((4, 0, 0), (21, 255, 110))
_BLUR = np.ones((5, 5), np.uint8)
_SPOT = np.ones((17, 17), np.uint8)  # a third of the fruit's length
# A blemish, as shares of the sound skin around it: dark, or somewhat darker and dull or browned.
_DARK, _DULL, _DIMMER, _BROWNED = 0.58, 0.62, 0.9, 0.75


class Blemishes(NamedTuple):
    """A mask of blemishes over the outline's box from `origin`, in pixels `zoom` wide."""

    mask: Image
    origin: Points
    zoom: Points

    @property
    def area(self) -> float:
        """The blemished area, in the picture's pixels."""
        return float(cv2.countNonZero(self.mask) * self.zoom.prod())

    def in_picture(self, points: Points) -> Points:
        placed: Points = (points + 0.5) * self.zoom + self.origin - 0.5
        return placed


def find_blemishes(picture: Image, outline: Outline, preset: type[Segmenter]) -> Blemishes:
    left, top, width, height = cv2.boundingRect(np.maximum(outline.points, 0))
    whole = picture[top : top + height, left : left + width]
    box = cv2.medianBlur(shrunk(whole, _DETAIL_PIXELS), 3)  # or a grainy picture is all specks
    origin, zoom = np.array([left, top]), np.divide(whole.shape[1::-1], box.shape[1::-1])
    contour = np.rint((outline.points - origin + 0.5) / zoom - 0.5).astype(np.int32)
    outlined = filled(contour, box.shape[:2])
    inside = cv2.polylines(outlined.copy(), [contour], True, 0, _RIM_PIXELS)
    if preset is GreenSkin:
        return Blemishes(inside & ~green_skin(Channels(box)), origin, zoom)
    return Blemishes(outlined & _darker_than_skin(box, inside), origin, zoom)


def _darker_than_skin(box: Image, inside: Image) -> Image:
    """Find blemishes against the sound skin near each pixel, so that shade and blush are none."""
    value, green, pigment = _value_green_pigment(box)
    small = shrunk(shrunk(box, 3 * _SKIN_PIXELS), _SKIN_PIXELS)
    within = cv2.resize(inside, small.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    skin_value, skin_green, skin_pigment = _sound_skin(small, within)
    # Towards the rim, sound skin is shaded and mirrors the background, and so is dull as well.
    rim = 1 - cv2.blur(within, (7, 7), borderType=cv2.BORDER_CONSTANT) / np.float32(255)

    def below(channel: Image, limits: Image) -> Image:
        enlarged = cv2.resize(cv2.convertScaleAbs(limits), inside.shape[::-1])
        mask: Image = cv2.compare(channel, enlarged, cv2.CMP_LT)
        return mask

    dull = below(pigment, _DULL * skin_pigment) & below(value, (_DIMMER - rim / 2) * skin_value)
    browned = below(green, _DARK * skin_green) & below(value, (_BROWNED - rim / 2) * skin_value)
    dark = below(value, _DARK * skin_value)
    return _to_their_edges(inside & (dark | dull | browned), value)


def _to_their_edges(cores: Image, value: Image) -> Image:
    """A blurred edge lies halfway down its slope, and a faint blemish passes its limit later."""
    darkest, lightest = cv2.erode(value, _BLUR), cv2.dilate(value, _BLUR)
    halfway = cv2.addWeighted(darkest, 0.5, lightest, 0.5, 0)
    steep = cv2.compare(darkest, cv2.convertScaleAbs(lightest, alpha=_BROWNED), cv2.CMP_LT)
    edges: Image = cv2.dilate(cores, _BLUR) & steep & cv2.compare(value, halfway, cv2.CMP_LT)
    return cores | edges


def _value_green_pigment(picture: Image) -> tuple[Image, Image, Image]:
    """Pigment is how far the channels stand above the lowest. Grey, brown and black have little.

    Unlike saturation, it does not dip where green skin turns red.
    """
    blue, green, red = planes(picture)
    lowest = cv2.min(cv2.min(blue, green), red)
    pigment = cv2.addWeighted(green - lowest, 0.5, (red - lowest) + (blue - lowest), 0.5, 0)
    return cv2.max(cv2.max(blue, green), red), green, pigment


def _sound_skin(small: Image, within: Image) -> Image:
    """Return small maps of the value, green and pigment of the skin, less blemish and glare."""
    hsv = cv2.cvtColor(small, cv2.COLOR_BGR2HSV)
    value, green, pigment = _value_green_pigment(small)
    pigment &= within
    sound = within & cv2.inRange(hsv, *_COLOURED) & ~cv2.inRange(hsv, *_BROWN)
    spotless = cv2.morphologyEx(pigment, cv2.MORPH_CLOSE, _SPOT)  # fills hollows, keeps slopes
    sound &= cv2.compare(pigment, cv2.convertScaleAbs(spotless, alpha=0.75), cv2.CMP_GT)
    if cv2.countNonZero(sound) <= _MIN_SOUND * cv2.countNonZero(within):
        raise refusals.UnmeasurableError(refusals.NO_SOUND_SKIN)
    samples = cv2.merge([value & sound, green & sound, pigment & sound, sound & 1]).astype(
        np.float32
    )
    # Near skin counts most. Farther skin fills a wide blemish, and the whole fruit the rest.
    sums = cv2.blur(samples, (5, 5)) + 0.3 * cv2.blur(samples, (15, 15))
    sums = planes(sums + 1e-3 * np.array(cv2.mean(samples), np.float32))
    maps: Image = sums[:-1] / sums[-1]
    return maps
