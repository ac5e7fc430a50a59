"""Gathers the frames of one fruit, and finds where one fruit ends and the next begins."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edgenir.grading.vision import refusals
from edgenir.grading.vision.colours import background_colour
from edgenir.grading.vision.outline import Outline
from edgenir.grading.vision.rolling import SkinMap
from edgenir.grading.vision.view import View, find_fruit
from edgenir_devices.camera.opencv import Image
from edgenir_devices.spectra import Reason

MAX_FRAMES = 900  # of one fruit
_GAP_FRAMES = 3  # fewer is a flicker
# As shares of a fruit's length:
_MAX_LENGTH_CHANGE = 0.12  # a fruit that rolls on its long axis keeps its length
_MAX_JUMP = 0.5  # from where its speed would have taken it
_MAX_DRIFT = 0.15  # the same, after frames in which it could not be seen
_MIN_OBLONG = 1.15  # length over width; a rounder fruit has no steady direction
_MAX_TURN = 45  # degrees
_SAME_LIGHT = 10  # in each channel


class FruitMeasurement(NamedTuple):
    """One fruit, in pixels. `picture` and `view` are of the frame with the most blemish."""

    picture: Image
    view: View | None = None
    refusal: Reason | None = None
    frames: int = 0
    length: float = 0
    width: float = 0
    area: float = 0
    blemished: float = 0


def measure_frame(picture: Image, skin: str) -> FruitMeasurement:
    """Measure the fruit in one frame. If that fails, the measurement has a `refusal`."""
    view = find_fruit(picture, skin)
    if isinstance(view, Reason):
        return FruitMeasurement(picture, refusal=view)
    outline = view.outline
    return FruitMeasurement(
        picture, view, None, 1, outline.length, outline.width, view.area, view.blemishes.area
    )


class FrameAccumulator:
    """Gathers the frames of one fruit. If any frame is refused, so is the fruit."""

    def __init__(self) -> None:
        self._frames = 0
        self._refused: FruitMeasurement | None = None
        self._worst: FruitMeasurement | None = None
        self._sizes: list[tuple[float, float, float]] = []
        self._skin = SkinMap()

    def __len__(self) -> int:
        return self._frames

    def add(self, frame: FruitMeasurement) -> None:
        self._frames += 1
        if frame.view is None:
            self._refused = self._refused or frame._replace(picture=frame.picture.copy())
            return
        self._skin.add(frame.view)
        self._sizes.append((frame.length, frame.width, frame.area))
        if self._worst is None or frame.blemished > self._worst.blemished:
            self._worst = frame._replace(picture=frame.picture.copy())  # a source may reuse it

    def total(self) -> FruitMeasurement:
        """Return the fruit, with its median length and the width of its widest side."""
        if self._refused:
            return self._refused
        assert self._worst is not None
        lengths, widths, areas = np.transpose(self._sizes)
        return self._worst._replace(
            frames=len(self),
            length=float(np.median(lengths)),
            width=float(np.quantile(widths, 0.9, method="nearest")),
            area=float(np.quantile(areas, 0.9, method="nearest")),
            blemished=max(self._skin.blemished_area(), self._worst.blemished),
        )


class _Track:
    """Where a fruit was last seen, and how it was moving, to tell it from the next."""

    def __init__(self, view: View, frame: int, picture: Image) -> None:
        self._outline, self._frame = view.outline, frame
        self._background = background_colour(picture)
        self._velocity: complex | None = None  # in pixels per frame

    def follow(self, view: View, frame: int) -> bool:
        """Move on to this view and return True, if it can be of the same fruit."""
        length, frames = self._outline.length, frame - self._frame
        step = complex(*view.outline.centre) - complex(*self._outline.centre)
        # A belt may stop, but does not run back. A fruit first seen has no known speed.
        velocity = self._velocity or 0j
        allowed = _MAX_JUMP * length * (2 if self._velocity is None else 1)
        if frames > 1 and self._velocity is not None:
            allowed = _MAX_DRIFT * length
        has_jumped = min(abs(step - frames * velocity), abs(step)) > allowed
        is_fast = abs(velocity) > _MAX_DRIFT * length
        ran_back = is_fast and (step / velocity).real * abs(velocity) < -_MAX_DRIFT * length
        if has_jumped or ran_back or _lengths_differ(self._outline, view) or self._has_turned(view):
            return False
        self._outline, self._frame, self._velocity = view.outline, frame, step / frames
        return True

    def is_lit_alike(self, picture: Image) -> bool:
        """Return whether a view is really empty, as opposed to a flicker or a lost frame."""
        changes = np.subtract(background_colour(picture), self._background)
        return bool(np.abs(changes).max() <= _SAME_LIGHT)

    def _has_turned(self, view: View) -> bool:
        outlines = self._outline, view.outline
        cosine = abs(np.dot(self._outline.direction, view.outline.direction))
        is_oblong = all(outline.length > _MIN_OBLONG * outline.width for outline in outlines)
        return bool(is_oblong and cosine < np.cos(np.radians(_MAX_TURN)))


def _lengths_differ(earlier: Outline, view: View) -> bool:
    return abs(view.outline.length - earlier.length) > _MAX_LENGTH_CHANGE * earlier.length


def combine(pictures: Iterable[Image], skin: str) -> FruitMeasurement:
    """Measure one fruit from pictures in the order of its roll. Each must be measurable."""
    accumulator, earlier = FrameAccumulator(), None
    for picture in pictures:
        frame = measure_frame(picture, skin)
        if earlier and frame.view and _lengths_differ(earlier, frame.view):
            frame = FruitMeasurement(picture, refusal=refusals.CHANGED)
        accumulator.add(frame)
        if not frame.view:
            break
        earlier = frame.view.outline
    return accumulator.total()


class FruitTracker:
    """Takes frames as they come, and answers once for each fruit that passes.

    A fruit is answered when it has left, or when it has been seen whole `max_frames` times.
    """

    def __init__(self, max_frames: int = MAX_FRAMES) -> None:
        self._max_frames = max_frames
        # None while an answered fruit is still in view.
        self._accumulator: FrameAccumulator | None = FrameAccumulator()
        self._track: _Track | None = None
        self._frame = 0
        self._troubles: Counter[Reason] = Counter()
        self._examples: dict[Reason, FruitMeasurement] = {}
        self._unmeasured = self._empty = 0  # frames in a row
        self._seen_whole = False  # since the view was last empty

    def add(self, frame: FruitMeasurement) -> Iterator[FruitMeasurement]:
        self._empty = self._empty + 1 if frame.refusal == refusals.EMPTY else 0
        # A fruit that turns a rotten side to the camera has not left.
        whole = frame.refusal in (None, *refusals.OF_THE_SKIN)
        self._unmeasured = 0 if whole else self._unmeasured + 1
        self._frame += 1
        if frame.view and not (self._track and self._track.follow(frame.view, self._frame)):
            if self._track:  # the next fruit has come, with no empty view between them
                yield from self._gone()
            self._track = _Track(frame.view, self._frame, frame.picture)
        if whole:
            self._seen_whole = True
            yield from self._refused()
            if self._accumulator is not None:
                self._accumulator.add(frame)
                if len(self._accumulator) >= self._max_frames:
                    yield self._accumulator.total()
                    self._accumulator = None
        elif frame.refusal and not self._empty:
            self._troubles[frame.refusal] += 1
            self._examples[frame.refusal] = frame
        has_left = self._empty and self._track and self._track.is_lit_alike(frame.picture)
        if has_left or self._unmeasured == _GAP_FRAMES:
            yield from self._gone()
        if self._empty == _GAP_FRAMES:
            yield from self.finish()

    def finish(self) -> Iterator[FruitMeasurement]:
        yield from self._gone()
        yield from self._refused()
        self._seen_whole = False

    def _gone(self) -> Iterator[FruitMeasurement]:
        accumulator, self._accumulator, self._track = self._accumulator, FrameAccumulator(), None
        if accumulator:
            yield accumulator.total()

    def _refused(self) -> list[FruitMeasurement]:
        """Return any lasting refusal. A cut by the edge counts only if no frame was whole."""
        causes = [cause for cause, count in self._troubles.most_common() if count >= _GAP_FRAMES]
        faults = [cause for cause in causes if cause != refusals.CUT]
        self._troubles.clear()
        if not (faults or self._seen_whole):
            faults = causes
        return [self._examples[cause] for cause in faults[:1]]
