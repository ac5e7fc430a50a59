"""From pictures to fruit in millimetres."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, takewhile
from pathlib import Path

from edgenir.formatting.text import storable
from edgenir.grading.fruit import SCALED, SEEN, Fruit
from edgenir.grading.vision import refusals, tracking
from edgenir.grading.vision.calibration import PixelScale, VolumeFit
from edgenir.grading.vision.colours import find_segmenter
from edgenir.grading.vision.tracking import MAX_FRAMES, FruitMeasurement, FruitTracker
from edgenir_devices import storage
from edgenir_devices.camera import CameraSource, sources
from edgenir_devices.camera.opencv import Image
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Reason

PIXEL_SCALE, VOLUME_FIT = "pixel-scale", "volume-fit"  # their names in the data folder

_NO_PIXEL_SCALE = Reason(
    "no-pixel-scale",
    "Size and defect area are not known, because there is no pixel scale. "
    "Give --mm-per-pixel, or fit it with `edgenir measure --known-length`.",
)
_BEYOND_VOLUME_FIT = Reason(
    "beyond-volume-fit",
    "The volume is not known, because the fruit is far from the sizes that it was fitted on. "
    "Grade it by hand, and add such fruit to `edgenir measure --fit-volume`.",
)


class FruitSizer:
    """Measures fruit in pictures. Without `mm_per_pixel` it uses the fitted pixel scale, if any."""

    def __init__(self, mm_per_pixel: float | None = None, skin: str = "any") -> None:
        find_segmenter(skin)
        if mm_per_pixel is not None and not 1e-4 <= mm_per_pixel <= 100:
            raise InputError(f"A pixel is 0.0001 to 100 mm, not {mm_per_pixel}.")
        self.skin = skin
        self.scale = (
            PixelScale(mm_per_pixel) if mm_per_pixel else storage.load_json(PIXEL_SCALE, PixelScale)
        )
        self._volume = storage.load_json(VOLUME_FIT, VolumeFit)

    @property
    def features(self) -> list[str]:
        """The features that it can measure, as it is calibrated."""
        sizes = [*SCALED, "volume_ml"] if self._volume else SCALED
        return ["defect_share", *(sizes if self.scale else ())]

    def measure(self, picture: Image, sample: str = "") -> Fruit:
        """Measure an 8-bit BGR picture. If that fails, the fruit has a `refusal`."""
        return self._fruit(tracking.measure_frame(picture, self.skin), sample)

    def combine(self, pictures: Iterable[Image]) -> Fruit:
        """Measure the one fruit that all the pictures show. It is refused if any of them is."""
        return self._fruit(tracking.combine(pictures, self.skin), "")

    def follow(self, frames: Iterable[Image], max_frames: int | None = None) -> Iterator[Fruit]:
        """Yield each fruit that passes through the frames of a video or camera, without a name."""
        tracker = FruitTracker(min(max_frames or MAX_FRAMES, MAX_FRAMES))
        for picture in frames:
            for sighting in tracker.add(tracking.measure_frame(picture, self.skin)):
                yield self._fruit(sighting, "")
        for sighting in tracker.finish():
            yield self._fruit(sighting, "")

    def watch(self, camera: CameraSource, max_frames: int | None = None) -> Iterator[Fruit]:
        """Yield each fruit that passes before a camera, or in a video that stands in for one."""
        for fruit in self.follow(sources.camera_frames(camera), max_frames):
            if isinstance(camera, Path):
                fruit = fruit._replace(file=storable(str(camera)), from_video=True)
            yield fruit

    def read(
        self, paths: Sequence[Path], one_fruit: bool = False, max_frames: int | None = None
    ) -> Iterator[Fruit]:
        """Yield a fruit for each picture, and for each that passes in a video.

        With `one_fruit`, the pictures are the frames of one rolling fruit. A damaged file among
        others is a refused fruit.
        """
        files = sources.expand(paths)
        if one_fruit:
            if len(files) > MAX_FRAMES or any(map(sources.is_video, files)):
                raise InputError(f"--one-fruit takes up to {MAX_FRAMES} pictures, and no video.")
            yield _from_file(
                self.combine(map(sources.read_picture, files)), files[0], files[0].stem
            )
            return
        for file, name in zip(files, _names(files), strict=True):
            try:
                if sources.is_video(file):
                    yield from self._in_video(file, name, max_frames)
                else:
                    yield _from_file(self.measure(sources.read_picture(file)), file, name)
            except InputError as error:
                if len(files) == 1:
                    raise
                unreadable = Reason("unreadable", storable(str(error)))
                yield _from_file(Fruit("", dict.fromkeys(SEEN), unreadable), file, name)

    def _in_video(self, file: Path, name: str, max_frames: int | None) -> Iterator[Fruit]:
        found = False
        for number, fruit in zip(count(1), self.follow(sources.video_frames(file), max_frames)):
            found = True
            yield _from_file(fruit, file, f"{name}-{number}")
        if not found:
            first = tracking.measure_frame(next(sources.video_frames(file)), self.skin)
            refused = first._replace(refusal=first.refusal or refusals.EMPTY)
            yield _from_file(self._fruit(refused, ""), file, name)

    def _fruit(self, sighting: FruitMeasurement, sample: str) -> Fruit:
        features: dict[str, float | None] = dict.fromkeys(SEEN)
        refusal = sighting.refusal or self._other_frame(sighting.picture)
        if not refusal:
            features["defect_share"] = round(min(sighting.blemished / sighting.area, 1), 4)
        if not refusal and self.scale:
            pixel = self.scale.mm_per_pixel
            length, width = sighting.length * pixel, sighting.width * pixel
            volume = self._volume.volume_ml(length, width) if self._volume else None
            features["length_mm"], features["width_mm"] = round(length, 2), round(width, 2)
            features["defect_cm2"] = round(sighting.blemished * pixel**2 / 100, 3)
            features["volume_ml"] = volume and round(volume, 1)
        gaps = {} if self.scale else dict.fromkeys(SCALED, _NO_PIXEL_SCALE)
        if self._volume and features["volume_ml"] is None:
            gaps["volume_ml"] = _BEYOND_VOLUME_FIT if self.scale else _NO_PIXEL_SCALE
        return Fruit(sample, features, refusal, "", sighting, time.monotonic(), gaps)

    def _other_frame(self, picture: Image) -> Reason | None:
        frame = frame_size(picture)
        if not (self.scale and self.scale.frame) or frame == list(self.scale.frame):
            return None
        return Reason(
            "other-picture-size",
            "The picture has {}x{} pixels, and the pixel scale was fitted on {}x{}. "
            "Fit it again, or give --mm-per-pixel.".format(*frame, *self.scale.frame),
        )


def frame_size(picture: Image) -> list[int]:
    return sorted(picture.shape[:2], reverse=True)


def _names(files: Sequence[Path]) -> list[str]:
    """Name each file by its stem, after as many folders as tell it from its namesakes."""
    folders = [file.parent.resolve() for file in files]
    by_stem = defaultdict(set)
    for file, folder in zip(files, folders, strict=True):
        by_stem[file.stem].add(folder.parts)
    shared = {stem: _shared_parts(each) for stem, each in by_stem.items()}
    return [
        "/".join([*folder.parts[shared[file.stem] :], file.stem])
        for file, folder in zip(files, folders, strict=True)
    ]


def _shared_parts(paths: Iterable[tuple[str, ...]]) -> int:
    are_same = (len(set(parts)) == 1 for parts in zip(*paths, strict=False))
    return sum(takewhile(bool, are_same))


def _from_file(fruit: Fruit, file: Path, name: str) -> Fruit:
    return fruit._replace(
        sample=storable(name), file=storable(str(file)), from_video=sources.is_video(file)
    )
