"""The plots that show how a model did on its data."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from edgenir.inference.batch import half_widths
from edgenir.modelfile.manifest import Target
from edgenir_converters.building.dataset import Dataset
from edgenir_devices.signals import UNKNOWN, Floats
from edgenir_models.reports.canvas import BLUE, GREY, ORANGE, dots, label, spectral_axis

_MAX_LINES = 60
_MAX_POINTS = 600
_MAX_KEYS = 10


def spectra(axes: Axes, data: Dataset, coloured: bool) -> None:
    """An even spread over the first reference value, shuffled so that no class hides another."""
    target, references = data.targets[0], data.references[:, 0]
    places = np.linspace(0, len(data) - 1, min(len(data), _MAX_LINES)).astype(int)
    rows = np.random.default_rng(0).permutation(np.argsort(references, kind="stable")[places])
    stride = 1 + len(data.spectra.axis) // _MAX_POINTS
    curves = [np.column_stack([data.spectra.axis, row])[::stride] for row in data.X[rows]]
    lines = LineCollection(curves, linewidths=0.7, alpha=0.8, colors=BLUE, rasterized=True)
    if coloured and 0 < len(target.classes) <= _MAX_KEYS:
        palette = colormaps["tab10"](range(len(target.classes)))
        lines.set_color(palette[references[rows].astype(int)].tolist())
        keys = [Line2D([], [], color=colour) for colour in palette]
        axes.legend(keys, [label(name, 20) for name in target.classes], loc="upper left", ncols=2)
    elif coloured and not target.classes:
        scale = ScalarMappable(Normalize(references.min(), references.max()), "viridis")
        lines.set_color(scale.to_rgba(references[rows]).tolist())
        axes.figure.colorbar(scale, ax=axes, label=_named(target), fraction=0.07, pad=0.02)
    axes.add_collection(lines)
    axes.autoscale_view()
    axes.set_ylabel(
        "Signal" if data.spectra.signal == UNKNOWN else data.spectra.signal.capitalize()
    )
    spectral_axis(axes, data.spectra)


def predictions(axes: Axes, target: Target, reference: Floats, predicted: Floats) -> None:
    ends = np.array([reference.min(), reference.max()])
    levels = np.linspace(ends[0], ends[1])
    widths = half_widths(target, levels, np.ones(len(levels)))
    axes.fill_between(levels, levels - widths, levels + widths, color=BLUE, alpha=0.12, linewidth=0)
    axes.plot(ends, ends, color=GREY, linewidth=0.9)
    dots(axes, reference, predicted)
    for bound in (target.limit.low, target.limit.high) if target.limit else ():
        if bound is not None and ends[0] <= bound <= ends[1]:
            axes.axhline(bound, color=ORANGE, linestyle="--", linewidth=0.9)
    axes.set_xlabel(f"Reference {_named(target)}")
    axes.set_ylabel(f"Predicted {_named(target)}")


def residuals(axes: Axes, target: Target, reference: Floats, predicted: Floats) -> None:
    levels = np.linspace(reference.min(), reference.max())
    widths = half_widths(target, levels, np.ones(len(levels)))
    axes.fill_between(levels, -widths, widths, color=BLUE, alpha=0.12, linewidth=0)
    axes.axhline(0, color=GREY, linewidth=0.9)
    dots(axes, reference, predicted - reference)
    axes.set_xlabel(f"Reference {_named(target)}")
    axes.set_ylabel("Predicted \N{MINUS SIGN} reference")


def checks(axes: Axes, distance: Floats, residual: Floats) -> None:
    beyond = (distance > 1) | (residual > 1)
    dots(axes, distance[~beyond], residual[~beyond])
    dots(axes, distance[beyond], residual[beyond], ORANGE)
    axes.axvline(1, color=ORANGE, linestyle="--", linewidth=0.9)
    axes.axhline(1, color=ORANGE, linestyle="--", linewidth=0.9)
    axes.set(xlabel="Distance, T², over its limit", ylabel="Residual, Q, over its limit")
    axes.set_xscale("log")
    axes.set_yscale("log")
    axes.minorticks_off()
    for side in (axes.xaxis, axes.yaxis):
        side.set_major_formatter("{x:g}")


def distances(axes: Axes, values: Floats, name: str) -> None:
    axes.hist(values[np.isfinite(values)], 30, color=BLUE)
    axes.axvline(1, color=ORANGE, linestyle="--", linewidth=0.9)
    axes.set(xlabel=f"{name}, over its limit", ylabel="Scans")


def fold_spread(
    axes: Axes, names: Sequence[str], by_fold: Floats, overall: Floats, figure: str
) -> None:
    """A row of dots for each name, with a bar at its figure for all scans."""
    rows = np.arange(len(names), dtype=float)
    dots(axes, by_fold.ravel(), np.repeat(rows, by_fold.shape[1]))
    axes.vlines(overall, rows - 0.3, rows + 0.3, color=ORANGE, linewidth=2)
    axes.set_yticks(rows, [label(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_xlabel(figure)


def _named(target: Target) -> str:
    name = label(target.name, 24)
    return f"{name} ({label(target.unit, 10)})" if target.unit else name
