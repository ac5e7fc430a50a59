"""The plots of an explanation."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.explanation.attribution import THRESHOLD, above_threshold
from edgenir_models.explanation.bands import Band
from edgenir_models.reports.canvas import BLUE, GREY, ORANGE, label, spectral_axis, unit_text

_TOP_WAVELENGTHS = 10
_SWARM_BINS = 40


def curve(axes: Axes, spectra: Spectra, values: Floats, bands: Sequence[Band], name: str) -> None:
    """Over the mean spectrum, which has no scale of its own here."""
    order = np.argsort(spectra.axis)
    axis, values, mean = spectra.axis[order], values[order], spectra.values.mean(axis=0)[order]
    above = axes.get_xaxis_transform()
    backdrop = 0.05 + 0.9 * (mean - mean.min()) / (np.ptp(mean) or 1)
    axes.plot(axis, backdrop, color=GREY, alpha=0.6, linewidth=0.9, transform=above, scaley=False)
    axes.fill_between(axis, values, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(axis, values, color=BLUE, linewidth=1.3 if len(axis) < 400 else 0.7)
    for band in bands:
        axes.axvspan(band.low, band.high, color=ORANGE, alpha=0.1, linewidth=0)
        axes.text(band.peak, 1.02, f"{band.peak:.0f}", transform=above, ha="center", size=8)
    if values.min() >= 0:
        axes.set_ylim(bottom=0)
    axes.set_ylabel(label(name, 32))
    spectral_axis(axes, spectra)


def mark_threshold(axes: Axes, spectra: Spectra, coefficients: Floats) -> None:
    for sign in (-1, 1):
        mark_level(axes, sign * THRESHOLD * np.abs(coefficients).max())
    large = above_threshold(coefficients)
    axes.plot(spectra.axis[large], coefficients[large], "o", color=ORANGE, markersize=3.5, mew=0)


def mark_level(axes: Axes, level: float) -> None:
    axes.axhline(level, color=ORANGE, linestyle="--", linewidth=0.9)


def heat_map(axes: Axes, spectra: Spectra, heat: Floats, name: str) -> None:
    """Draw `heat`, which has a row for each scale or each spectrum."""
    order = np.argsort(spectra.axis)
    rows = np.arange(1, len(heat) + 1)
    axes.pcolormesh(
        spectra.axis[order], rows, heat[:, order], cmap="viridis", vmin=0, rasterized=True
    )
    axes.set_ylabel(name)
    spectral_axis(axes, spectra)


def shap_bars(axes: Axes, spectra: Spectra, values: Floats, unit: str) -> None:
    sizes = np.abs(values).mean(axis=0)[_ranked(axes, spectra, values)]
    axes.barh(range(len(sizes)), sizes, 0.65, color=BLUE)
    axes.set_xlabel(f"Mean |SHAP value| ({label(unit, 24)})")
    axes.locator_params(axis="x", nbins=4)


def shap_beeswarm(axes: Axes, spectra: Spectra, values: Floats, unit: str) -> None:
    top = _ranked(axes, spectra, values)
    width = float(np.ptp(values[:, top])) / _SWARM_BINS or 1
    heights = np.column_stack([row + _swarm(values[:, at], width) for row, at in enumerate(top)])
    ranks = stats.rankdata(spectra.values[:, top], axis=0)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.scatter(values[:, top], heights, 11, ranks, cmap="coolwarm", linewidths=0, rasterized=True)
    axes.set_xlabel(f"SHAP value ({label(unit, 24)})")
    axes.locator_params(axis="x", nbins=4)


def _ranked(axes: Axes, spectra: Spectra, values: Floats) -> list[int]:
    """The weightiest wavelengths, which it names down the side."""
    top: list[int] = np.argsort(-np.abs(values).mean(axis=0))[:_TOP_WAVELENGTHS].tolist()
    names = [f"{spectra.axis[at]:.5g} {unit_text(spectra.axis_unit)}" for at in top]
    axes.set_yticks(range(len(top)), names)
    axes.set_ylim(len(top) - 0.4, -0.6)
    return top


def _swarm(values: Floats, width: float) -> Floats:
    """Offsets that stack the dots of like value on alternate sides of their line."""
    bins = np.round(values / width)
    turns = np.array([np.sum(bins[:at] == own) for at, own in enumerate(bins)])
    offsets: Floats = np.ceil(turns / 2) * (-1.0) ** turns
    return offsets * min(0.12, 0.4 / max(np.abs(offsets).max(), 1))
