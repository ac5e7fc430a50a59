"""Fits the pixel scale and the volume regression, and keeps them for later runs."""

from pathlib import Path

import numpy as np

from edgenir.grading.sizing import PIXEL_SCALE, VOLUME_FIT, frame_size
from edgenir.grading.vision.calibration import PixelScale, VolumeFit
from edgenir.grading.vision.view import outline_of
from edgenir_devices import storage
from edgenir_devices.camera.sources import read_picture
from edgenir_devices.errors import InputError
from edgenir_devices.features import read_features
from edgenir_devices.readers import find_column
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Reason


def fit_scale(files: list[Path], sizes_mm: Floats, skin: str = "any") -> PixelScale:
    """Fit the pixel scale to each pictured object's length and width. NaN is not known."""
    known = ~np.isnan(sizes_mm)
    if not known.any() or not (np.isfinite(sizes_mm) & (sizes_mm > 0))[known].all():
        raise InputError("Give at least one known size, in mm and above 0.")
    pixels, frames = [], []
    for file in files:
        picture = read_picture(file)
        outline = outline_of(picture, skin)
        if isinstance(outline, Reason):
            raise InputError(f"Cannot measure the object in {file}. {outline.text}")
        pixels.append((outline.length, outline.width))
        frames.append(frame_size(picture))
        if frames[-1] != frames[0]:
            raise InputError(f"{file} has another size than {files[0]}. Use one camera setting.")
    scale = PixelScale.fit(np.array(pixels)[known], sizes_mm[known], frames[0])
    storage.save_json(PIXEL_SCALE, scale)
    return scale


def fit_scale_from_table(path: Path, skin: str = "any") -> PixelScale:
    """Fit the pixel scale to a table of `file` and sizes. Files are found from its folder."""
    table = read_features(path)
    header = find_column(table.columns, "file")
    if header is None:
        raise InputError(f"{path} needs the columns file and length_mm, and may have width_mm.")
    sizes = [table.get(name) for name in ("length_mm", "width_mm")]
    sizes_mm = np.column_stack([np.full(len(table), np.nan) if s is None else s for s in sizes])
    return fit_scale([path.parent / name for name in table.columns[header]], sizes_mm, skin)


def fit_volume(path: Path) -> VolumeFit:
    """Fit the volume to the rows of a table that have a length, a width and a volume."""
    rows = read_features(path).matrix(["length_mm", "width_mm", "volume_ml"])
    if (rows <= 0).any():
        raise InputError(
            f"Row {(rows <= 0).any(axis=1).argmax() + 1} of {path} has a size of 0 or less."
        )
    fit = VolumeFit.fit(*rows[~np.isnan(rows).any(axis=1)].T)
    storage.save_json(VOLUME_FIT, fit)
    return fit
