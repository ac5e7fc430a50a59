"""The dark, pale and brown patches inside an outline."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgenir.grading.vision import refusals
from edgenir.grading.vision.colours import (
    Channels,
    GreenSkin,
    Segmenter,
    background_colour,
    green_skin,
)
from edgenir.grading.vision.outline import Outline, filled
from edgenir.grading.vision.skin import Tones, brown, has_blush, sound_skin, tones
from edgenir_devices.camera.opencv import Image, Points, cv2, planes, shrunk

_DETAIL_PIXELS = 400
_SKIN_PIXELS = 48
_RIM_PIXELS = 3  # there a pixel may be part background
_MIN_WHITE = 200  # on a darker background, the exposure is taken to be usual
_BLOWN_OUT = 245  # in every channel
_MAX_GLARE = 0.04  # of the outline
_BLUR, _STEP = np.ones((5, 5), np.uint8), np.ones((3, 3), np.uint8)
_SHARP = 0.16  # a change over `_STEP`, as a share of the value
_MIN_PATCH = 0.002  # of the outline
_MIN_SKIN = 0.04
_SAME_HUE = 10
_MIN_TINT = 30  # a saturation; below it, hue is noise
_ROT_HUE, _ROT_VALUE = 16, 0.62  # of white; a faint blush is yellower or lighter
# A blemish, as shares of the sound skin around it: dark, or somewhat darker and dull or browned.
_DARK, _DULL, _DIMMER, _BROWNED = 0.58, 0.62, 0.9, 0.75
_WASHED_OUT = 0.35  # of the pigment: the skin there cannot be judged
_PALE = 0.6  # of the pigment that glare of the same brightness would leave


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


def find_blemishes(picture: Image, outline: Outline, segmenter_class: type[Segmenter]) -> Blemishes:
    left, top, width, height = cv2.boundingRect(np.maximum(outline.points, 0))
    whole = picture[top : top + height, left : left + width]
    box = cv2.medianBlur(shrunk(whole, _DETAIL_PIXELS), 3)  # or a grainy picture is all specks
    origin, zoom = np.array([left, top]), np.divide(whole.shape[1::-1], box.shape[1::-1])
    contour = np.rint((outline.points - origin + 0.5) / zoom - 0.5).astype(np.int32)
    outlined = filled(contour, box.shape[:2])
    inside = cv2.polylines(outlined.copy(), [contour], True, 0, _RIM_PIXELS)
    if segmenter_class is GreenSkin:
        return Blemishes(inside & ~green_skin(Channels(box)), origin, zoom)
    white = max(*background_colour(picture), _MIN_WHITE)
    return Blemishes(outlined & _unlike_skin(box, inside, white), origin, zoom)


def _unlike_skin(box: Image, inside: Image, white: float) -> Image:
    """Find blemishes against the sound skin near each pixel, so that shade and blush are none."""
    seen = tones(box)
    middling = shrunk(box, 3 * _SKIN_PIXELS)
    small = shrunk(middling, _SKIN_PIXELS)
    within = _resized_like(inside, small)
    skin = sound_skin(small, within, white)
    # Towards the rim, sound skin is shaded and mirrors the background, and so is dull as well.
    rim = 1 - cv2.blur(within, (7, 7), borderType=cv2.BORDER_CONSTANT) / np.float32(255)

    def below(channel: Image, limits: Image) -> Image:
        enlarged = cv2.resize(cv2.convertScaleAbs(limits), inside.shape[::-1])
        mask: Image = cv2.compare(channel, enlarged, cv2.CMP_LT)
        return mask

    value = seen.value
    faded = inside & below(seen.pigment, _DULL * skin.pigment)
    dull = faded & below(value, (_DIMMER - rim / 2) * skin.value)
    browned = below(seen.green, _DARK * skin.green)
    browned &= below(value, (_BROWNED - rim / 2) * skin.value)
    dark = below(value, _DARK * skin.value)
    found = _grown_to_edges(inside & (dark | dull | browned), value)
    if cv2.hasNonZero(cv2.erode(faded & ~found, _STEP)):
        found |= _pale(faded & ~found, seen, skin._replace(pigment=skin.pigment * (1 - rim)))
    rot = _brown_rot(small, within & ~_resized_like(found, small), (_ROT_VALUE - rim / 2) * white)
    if cv2.hasNonZero(rot):
        found |= _resized_like(rot, box)
    masks = _resized_like(inside, middling), _resized_like(found, middling)
    for patch in _sharp_patches(middling, *masks):
        found |= _resized_like(patch, box)
    max_glare = _MAX_GLARE * cv2.countNonZero(inside)
    if cv2.countNonZero(glare := faded & ~found) > max_glare:
        glare &= below(seen.pigment, _WASHED_OUT * (1 - rim) * skin.pigment)
        if cv2.countNonZero(glare) > max_glare:
            raise refusals.UnmeasurableError(refusals.GLARE)
    return found


def _resized_like(mask: Image, picture: Image) -> Image:
    """Return a mask at a picture's size."""
    resized: Image = cv2.resize(mask, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return resized


def _grown_to_edges(cores: Image, value: Image) -> Image:
    """Grow blemishes to halfway down the slope of their blurred edges."""
    near = cv2.dilate(cores, _BLUR)
    left, top, width, height = cv2.boundingRect(near)
    if not width:
        return cores
    box = np.s_[max(top - 2, 0) : top + height + 2, max(left - 2, 0) : left + width + 2]
    value = value[box]
    darkest, lightest = cv2.erode(value, _BLUR), cv2.dilate(value, _BLUR)
    halfway = cv2.addWeighted(darkest, 0.5, lightest, 0.5, 0)
    steep = cv2.compare(darkest, cv2.convertScaleAbs(lightest, alpha=_BROWNED), cv2.CMP_LT)
    cores[box] |= near[box] & steep & cv2.compare(value, halfway, cv2.CMP_LT)
    return cores


def _pale(faded: Image, seen: Tones, skin: Tones) -> Image:
    """Tell mould and pale scars from glare, which adds white light and so leaves some colour."""
    rows, columns = place = np.divmod(np.flatnonzero(faded > 0), faded.shape[1])
    height, width = skin.value.shape
    near = rows * height // faded.shape[0], columns * width // faded.shape[1]
    lowest, pigment = seen.lowest[place].astype(np.float32), seen.pigment[place]
    skin_lowest, skin_pigment = skin.lowest[near], skin.pigment[near]
    # A camera's gamma of 2.2 squeezes colour as the light rises, and so does its limit of 255.
    by_gamma = ((skin_lowest + skin_pigment / 2 + 1) / (lowest + pigment / 2 + 1)) ** 1.2
    by_limit = (255 - lowest) / (256 - skin_lowest)
    left = skin_pigment * np.minimum(by_gamma, by_limit)
    pale = np.zeros_like(faded)
    pale[place] = 255 * ((pigment < _PALE * left) & (lowest < _BLOWN_OUT))
    cores: Image = cv2.morphologyEx(pale, cv2.MORPH_OPEN, _BLUR)  # without grain and glints
    if not cv2.hasNonZero(cores):
        return cores
    labels = cv2.connectedComponents(faded)[1]  # mould thins out towards its edge
    patches: Image = 255 * np.isin(labels, labels[cores > 0]).astype(np.uint8)
    return patches


def _brown_rot(small: Image, within: Image, max_values: Image) -> Image:
    """Find plainly brown skin that has no edge. Beside a red blush, sound skin is brown too."""
    hsv = cv2.cvtColor(small, cv2.COLOR_BGR2HSV)
    rot: Image = within & brown(hsv, last_hue=_ROT_HUE)
    rot[hsv[..., 2] > max_values] = 0
    rot = cv2.morphologyEx(rot, cv2.MORPH_OPEN, _STEP)
    is_blush = cv2.hasNonZero(rot) and has_blush(hsv, within)
    return np.zeros_like(rot) if is_blush else rot


def _sharp_patches(picture: Image, inside: Image, found: Image) -> Iterator[Image]:
    """Yield the masks of russet, bruises and stains, which may be faint but have an edge.

    Shade and blush change gradually. So the skin is cut along every sharp change of colour, and
    each part is compared with the largest that is well coloured.
    """
    seen = tones(picture)
    change = planes(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _STEP)).max(axis=0)
    limits = cv2.convertScaleAbs(seen.value, alpha=_SHARP, beta=2)
    smooth = cv2.erode(inside, _STEP) & cv2.compare(change, limits, cv2.CMP_LT) & ~found
    contours = cv2.findContours(smooth, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    areas = [-cv2.contourArea(contour, oriented=True) for contour in contours]  # a hole's is < 0
    if sum(area > _MIN_PATCH * max(areas) for area in areas) < 2:
        return
    labels = cv2.connectedComponents(smooth)[1]
    shares = np.bincount(labels.ravel()) / cv2.countNonZero(inside)
    pigments = np.bincount(labels.ravel(), seen.pigment.ravel()) / np.maximum(shares, 1e-9)
    shares[0] = 0  # the edges and the background
    is_coloured = pigments >= _BROWNED * pigments[shares >= _MIN_SKIN].max(initial=0)
    main = np.argmax(shares * is_coloured)
    skin = cv2.compare(labels, int(main), cv2.CMP_EQ)
    for label in np.flatnonzero(shares >= _MIN_PATCH).tolist():
        part = cv2.compare(labels, label, cv2.CMP_EQ)
        around = cv2.dilate(part, _BLUR, iterations=2) & skin
        if label != main and cv2.hasNonZero(around):
            colours = np.array([[cv2.mean(picture, mask)[:3] for mask in (part, around)]], np.uint8)
            if _is_stain(colours):
                yield cv2.dilate(part, _STEP)


def _is_stain(colours: Image) -> bool:
    """Compare a part's colour with the skin's beside it. Glare is lighter, in the same hue."""
    part, skin = cv2.cvtColor(colours, cv2.COLOR_BGR2HSV)[0].tolist()
    (hue, saturation, value), (skin_hue, _, skin_value) = part, skin
    hue_change = abs((hue - skin_hue + 90) % 180 - 90)
    return bool(
        value < (1 - _SHARP) * skin_value or (hue_change > _SAME_HUE and saturation > _MIN_TINT)
    )
