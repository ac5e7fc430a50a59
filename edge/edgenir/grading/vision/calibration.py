"""The size of a pixel and the volume regression, fitted on the user's own measurements."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats

FEWEST_VOLUMES = 6
_MAX_DISAGREEMENT = 0.05
_EXTRAPOLATION = 0.25  # of the fitted range, on either side


class PixelScale(NamedTuple):
    """A pixel's size. Given `frame`, long side first, it holds only for pictures of that size."""

    mm_per_pixel: float
    frame: Sequence[int] = ()
    rmse_mm: float = 0.0

    @classmethod
    def fit(cls, pixels: Floats, millimetres: Floats, frame: Sequence[int]) -> "PixelScale":
        """Fit the scale by least squares through zero."""
        factor = float(pixels @ millimetres / (pixels @ pixels))
        errors = factor * pixels - millimetres
        worst = np.abs(errors / millimetres).argmax()
        if abs(errors[worst]) > _MAX_DISAGREEMENT * millimetres[worst]:
            raise InputError(
                f"The known sizes disagree: the one given as {millimetres[worst]:g} mm measures "
                f"{factor * pixels[worst]:.1f} mm, and 5 % is allowed. Check it, and keep every "
                "object at one distance from the camera."
            )
        return cls(factor, frame, float(np.sqrt(np.mean(errors**2))))


class VolumeFit(NamedTuple):
    """Volume in mL is b0 + b1 x length + b2 x width, in mm. `rmse_ml` is by leave-one-out."""

    coefficients: Sequence[float]
    lengths_mm: Sequence[float]
    widths_mm: Sequence[float]
    fruit: int
    rmse_ml: float

    @classmethod
    def fit(cls, lengths: Floats, widths: Floats, volumes: Floats) -> "VolumeFit":
        design = np.column_stack([np.ones(len(volumes)), lengths, widths])
        if len(np.unique(design, axis=0)) < FEWEST_VOLUMES:
            raise InputError(
                f"A volume fit takes the length, width and volume of at least {FEWEST_VOLUMES} "
                f"fruit of different sizes. The table has {len(np.unique(design, axis=0))}."
            )
        inverse = np.linalg.pinv(design)
        coefficients = inverse @ volumes
        leverages = np.einsum("ij,ji->i", design, inverse)
        errors = (design @ coefficients - volumes) / np.maximum(1 - leverages, 1e-6)
        rmse = float(np.sqrt(np.mean(errors**2)))
        if not rmse < volumes.std():
            raise InputError(
                f"Length and width do not predict these volumes: the error is {rmse:.0f} mL. "
                "Check the table for slips, and measure both small and large fruit."
            )
        ranges = [(float(sizes.min()), float(sizes.max())) for sizes in (lengths, widths)]
        return cls(coefficients.tolist(), ranges[0], ranges[1], len(volumes), rmse)

    def volume_ml(self, length: float, width: float) -> float | None:
        """Return the volume, or None well outside the fitted sizes, where a line is no guide."""
        for size, (low, high) in ((length, self.lengths_mm), (width, self.widths_mm)):
            margin = _EXTRAPOLATION * (high - low)
            if not low - margin <= size <= high + margin:
                return None
        offset, per_length, per_width = self.coefficients
        volume = offset + per_length * length + per_width * width
        return volume if volume > 0 else None
