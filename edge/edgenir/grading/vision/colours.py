"""Which pixels are fruit, in HSV. OpenCV's hue runs to 180, saturation and value to 255."""

from abc import ABC, abstractmethod

import numpy as np

from edgenir.grading.vision import refusals
from edgenir_devices.camera.opencv import Image, cv2, planes
from edgenir_devices.errors import InputError

_BLUES = (92, 145)  # the only hues that no skin has
_MIN_SATURATION = 50
_MIN_CHROMA = 18  # below this, a dark pixel's hue and saturation are noise
_ABOVE_BACKGROUND = 30
_BLACKER_THAN_SHADOW = 0.3  # of the background's value


class Channels:
    """A picture's colour channels. Chroma is saturation times value."""

    def __init__(self, picture: Image) -> None:
        self.hsv = cv2.cvtColor(picture, cv2.COLOR_BGR2HSV)
        self.hue, self.saturation, self.value = planes(self.hsv)
        self.chroma = cv2.multiply(self.saturation, self.value, scale=1 / 255)


class Segmenter(ABC):
    """Tells fruit from background in one picture. It is set up from a small copy."""

    def __init__(self, overview: Channels) -> None:  # noqa: B027
        pass

    @abstractmethod
    def fruit(self, channels: Channels) -> Image: ...

    def adapt(self, overview: Channels, fruit: Image) -> None:  # noqa: B027
        """Learn from the fruit that was found, before its edge is traced."""


class GreenSkin(Segmenter):
    """The fixed thresholds of the Cat Chu study, for green fruit in a light box."""

    def fruit(self, channels: Channels) -> Image:
        return green_skin(channels)


class AnySkin(Segmenter):
    """A shadow keeps the background's saturation, so fruit is what is more colourful than that.

    A black spot or a glare at the rim has no colour, and is known by its value.
    """

    def __init__(self, overview: Channels) -> None:
        hsv = overview.hsv
        border = np.concatenate([hsv[0], hsv[-1], hsv[:, 0], hsv[:, -1]])
        hue, saturation, value = _median(border)
        self._greyer_than_blue = 0.0
        if _BLUES[0] <= hue <= _BLUES[1]:
            is_vivid = saturation > 100 and value > 80
            self._greyer_than_blue = 0.3 * saturation if is_vivid else 0
            saturation = 0
        chroma = saturation * value / 255
        if saturation > 100 and chroma > 2 * _MIN_CHROMA:
            raise refusals.UnmeasurableError(refusals.BACKGROUND)
        tint = saturation if chroma > _MIN_CHROMA else 0
        self._saturation: float = max(_MIN_SATURATION, tint + _ABOVE_BACKGROUND)
        self._chroma: float = _MIN_CHROMA + (chroma if value < 80 else 0)
        self._darkest = _BLACKER_THAN_SHADOW * value if value > 100 else 0
        self._brightest = 1.6 * value + 45

    def adapt(self, overview: Channels, fruit: Image) -> None:
        # A bright fruit throws its own colour on the background, at under half its saturation.
        saturation = cv2.mean(overview.saturation, fruit)[0]
        self._saturation = max(self._saturation, 0.4 * saturation)
        if not self._darkest:  # against black, the faintest blur of the edge is fully saturated
            self._chroma = max(self._chroma, 0.25 * cv2.mean(overview.chroma, fruit)[0])

    def fruit(self, channels: Channels) -> Image:
        skin = cv2.inRange(channels.saturation, self._saturation, 255)
        skin &= cv2.inRange(channels.chroma, self._chroma, 255) & ~cv2.inRange(
            channels.hue, *_BLUES
        )
        if self._greyer_than_blue:  # such as mould at the rim
            skin |= cv2.inRange(channels.hsv, (0, 0, 80), (180, self._greyer_than_blue, 255))
        mask: Image = skin | ~cv2.inRange(channels.value, self._darkest, self._brightest)
        return mask


def background_colour(picture: Image) -> list[int]:
    """Return each channel's median along the top and the bottom of a picture."""
    border = picture[:: max(len(picture) - 1, 1), :: picture.shape[1] // 16 + 1].reshape(-1, 3)
    return _median(border)


def _median(pixels: Image) -> list[int]:
    colour: list[int] = np.sort(pixels, axis=0, kind="stable")[len(pixels) // 2].tolist()
    return colour


def green_skin(channels: Channels) -> Image:
    mask: Image = cv2.inRange(channels.hsv, (30, 15, 17), (80, 255, 255))
    return mask


def find_segmenter(skin: str) -> type[Segmenter]:
    presets: dict[str, type[Segmenter]] = {"any": AnySkin, "green": GreenSkin}
    if skin not in presets:
        raise InputError(f"The skin is one of {', '.join(presets)}; not {skin!r}.")
    return presets[skin]
