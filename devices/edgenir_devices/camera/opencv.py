"""OpenCV, imported quietly and with a limit on the size of a picture."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgenir_devices.errors import needs_extra

MAX_PIXELS = 120_000_000

os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # its failures become our own messages
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")

with needs_extra("camera", "Measuring fruit"):
    import cv2

__all__ = ["MAX_PIXELS", "Image", "Points", "cv2", "planes", "shrunk"]

Image: TypeAlias = NDArray[Any]  # 8-bit: BGR, HSV, one channel, or a mask of 0 and 255
Points: TypeAlias = NDArray[Any]  # a row of x and y for each


def planes(image: Image) -> Image:
    """Return the channels one after another. Into one array, cv2.split is many times as fast."""
    channels = np.empty((image.shape[2], *image.shape[:2]), image.dtype)
    cv2.split(image, list(channels))
    return channels


def shrunk(image: Image, longest: int) -> Image:
    """Return the image, scaled down if need be so that neither side exceeds `longest`."""
    height, width = image.shape[:2]
    factor = longest / max(height, width)
    if factor >= 1:
        return image
    size = max(1, round(width * factor)), max(1, round(height * factor))
    # Averaging is several times slower than interpolating, and is needed only for big steps.
    method = cv2.INTER_LINEAR if factor >= 0.2 else cv2.INTER_AREA
    small: Image = cv2.resize(image, size, interpolation=method)
    return small
