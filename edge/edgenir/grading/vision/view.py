"""One picture of one fruit, measured in pixels."""

from typing import NamedTuple

import numpy as np

from edgenir.grading.vision.blemishes import Blemishes, find_blemishes
from edgenir.grading.vision.colours import find_segmenter
from edgenir.grading.vision.outline import Outline, find_outline
from edgenir.grading.vision.refusals import EMPTY, NO_COLOUR, UnmeasurableError
from edgenir_devices.camera.opencv import Image, cv2
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Reason


class View(NamedTuple):
    """What one picture shows of a fruit."""

    outline: Outline
    blemishes: Blemishes

    @property
    def area(self) -> float:
        return float(cv2.contourArea(self.outline.points))


def find_fruit(picture: Image, skin: str = "any") -> View | Reason:
    """Return the fruit in an 8-bit BGR picture, or why it cannot be measured."""
    if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
        raise InputError(
            f"A picture is 8-bit BGR, as cv2.imread gives; not {picture.dtype} {picture.shape}."
        )
    segmenter_class = find_segmenter(skin)
    try:
        outline = find_outline(picture, segmenter_class)
        return View(outline, find_blemishes(picture, outline, segmenter_class))
    except UnmeasurableError as error:
        return NO_COLOUR if error.reason != EMPTY and _is_grey(picture) else error.reason


def _is_grey(picture: Image) -> bool:
    return not np.ptp(picture[::8, ::8], axis=2).any()


def outline_of(picture: Image, skin: str = "any") -> Outline | Reason:
    """Return the outline alone, of any object that stands out, such as a black disc on white."""
    try:
        return find_outline(picture, find_segmenter(skin))
    except UnmeasurableError as error:
        return error.reason
