"""The colour of the sound skin near each place on a fruit, against which blemishes are found."""

from typing import NamedTuple

import numpy as np

from edgenir.grading.vision import refusals
from edgenir_devices.camera.opencv import Image, cv2, planes

_MIN_SOUND = 0.3  # of the outline
_MIN_BLUSH = 0.05
_COLOURED = ((0, 60, 50), (180, 255, 255))
_FIRST_BROWN_HUE, _LAST_BROWN_HUE, _FIRST_PURPLE_HUE = 4, 21, 160
_DARK_BROWN = 110
# Values, as shares of white:
_LIGHT_BROWN = 0.7  # brown is orange that is darker than this
_DARKEST_FRUIT = 0.24
_SPOT = np.ones((17, 17), np.uint8)  # a third of the fruit's length


class Tones(NamedTuple):
    """What blemishes are told by.

    `pigment` is how far the channels stand above the `lowest`. Grey, brown and black have little.
    Unlike saturation, it does not dip where green skin turns red.
    """

    value: Image
    green: Image
    pigment: Image
    lowest: Image


def tones(picture: Image) -> Tones:
    blue, green, red = planes(picture)
    lowest = cv2.min(cv2.min(blue, green), red)
    pigment = cv2.addWeighted(green - lowest, 0.5, (red - lowest) + (blue - lowest), 0.5, 0)
    return Tones(cv2.max(cv2.max(blue, green), red), green, pigment, lowest)


def has_blush(hsv: Image, within: Image) -> bool:
    """Return whether some skin is red. Green skin passes through brown on its way there."""
    others = cv2.inRange(hsv, (_FIRST_BROWN_HUE, 0, 0), (_FIRST_PURPLE_HUE, 255, 255))
    red = within & cv2.inRange(hsv, *_COLOURED) & ~others
    return cv2.countNonZero(red) > _MIN_BLUSH * cv2.countNonZero(within)


def brown(hsv: Image, max_value: float = 255, last_hue: int = _LAST_BROWN_HUE) -> Image:
    mask: Image = cv2.inRange(hsv, (_FIRST_BROWN_HUE, 0, 0), (last_hue, 255, int(max_value)))
    return mask


def sound_skin(small: Image, within: Image, white: float) -> Tones:
    """Return maps of the skin's tones, less blemish and glare. Refuses a fruit with too little."""
    hsv = cv2.cvtColor(small, cv2.COLOR_BGR2HSV)
    seen = tones(small)
    pigment = seen.pigment & within
    sound = within & cv2.inRange(hsv, *_COLOURED)
    sound &= ~brown(hsv, _DARK_BROWN if has_blush(hsv, within) else _LIGHT_BROWN * white)
    spotless = cv2.morphologyEx(pigment, cv2.MORPH_CLOSE, _SPOT)  # fills hollows, keeps slopes
    sound &= cv2.compare(pigment, cv2.convertScaleAbs(spotless, alpha=0.75), cv2.CMP_GT)
    is_scarce = cv2.countNonZero(sound) <= _MIN_SOUND * cv2.countNonZero(within)
    if is_scarce or cv2.mean(seen.value, sound)[0] < _DARKEST_FRUIT * white:
        raise refusals.UnmeasurableError(refusals.NO_SOUND_SKIN)
    samples = cv2.merge([tone & sound for tone in seen])
    return Tones(*planes(_spread(samples)) / _spread(sound & 1))


def _spread(samples: Image) -> Image:
    """Smooth over several scales, so that near skin counts most and far skin fills the gaps."""
    samples = samples.astype(np.float32)
    mean = np.array(cv2.mean(samples)[: samples[0, 0].size], np.float32)
    sums: Image = cv2.blur(samples, (5, 5)) + 0.3 * cv2.blur(samples, (15, 15)) + 1e-3 * mean
    return sums
