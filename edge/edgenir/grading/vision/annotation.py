"""A picture with what was measured drawn on it."""

import numpy as np

from edgenir.grading.vision.view import View
from edgenir_devices.camera.opencv import Image, cv2

_OUTLINE, _BOX, _BLEMISH = (255, 255, 0), (255, 120, 0), (255, 0, 255)


def annotated(picture: Image, view: View | None, caption: str) -> Image:
    """Draw the outline in cyan, its box in blue, blemishes in magenta, and the caption."""
    drawn = picture.copy()
    size = picture.shape[1] / 640
    thickness = max(1, round(size))
    if view:
        outline, blemishes = view
        angle = np.degrees(np.arctan2(*outline.direction[::-1]))
        box = cv2.boxPoints((outline.centre, (outline.length, outline.width), angle))
        spots = cv2.findContours(blemishes.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        for shapes, colour in [
            ([box], _BOX),
            ([outline.points], _OUTLINE),
            ([blemishes.in_picture(spot) for spot in spots], _BLEMISH),
        ]:
            lines = [np.rint(shape).astype(np.int32) for shape in shapes]
            cv2.polylines(drawn, lines, True, colour, thickness, cv2.LINE_AA)
    strip = np.zeros((round(30 * size) + 1, *picture.shape[1:]), np.uint8)
    place, font = (round(8 * size), round(20 * size)), cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(strip, caption, place, font, 0.5 * size, (255, 255, 255), thickness, cv2.LINE_AA)
    return np.vstack([drawn, strip])


def as_png(picture: Image) -> bytes:
    return bytes(cv2.imencode(".png", picture)[1])
