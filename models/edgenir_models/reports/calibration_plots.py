"""The plots that show how a model did on its data."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from edgenir.inference.batch import half_widths
from edgenir.modelfile.manifest import Target
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.preprocessing import fit_steps, parse_steps
from edgenir_devices.signals import UNKNOWN, Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.methods.examples import examples_of, features_of
from edgenir_models.methods.pls import component_path
from edgenir_models.reports.canvas import BLUE, GREY, ORANGE, dots, label, spectral_axis

_MAX_LINES = 60
_MAX_POINTS = 600
_MAX_KEYS = 10
_MAX_NAMED = 6
_MAX_SCANS = 2000
_MIN_COMPONENTS = 20
_FAR_SCORE = 3.0  # standard deviations
_ROOM = (0.15, 0.05)  # that a name takes, as shares of the plot's width and height


def spectra(axes: Axes, data: Dataset, coloured: bool) -> None:
    """An even spread over the first reference value, shuffled so that no class hides another."""
    data = data.only(0).labelled()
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


def residuals(
    axes: Axes, target: Target, reference: Floats, predicted: Floats, names: Sequence[str] = ()
) -> None:
    levels = np.linspace(reference.min(), reference.max())
    widths = half_widths(target, levels, np.ones(len(levels)))
    axes.fill_between(levels, -widths, widths, color=BLUE, alpha=0.12, linewidth=0)
    axes.axhline(0, color=GREY, linewidth=0.9)
    errors = predicted - reference
    dots(axes, reference, errors)
    excess = np.abs(errors) / half_widths(target, predicted, np.ones(len(errors)))
    _name_farthest(axes, reference, errors, excess, names)
    axes.set_xlabel(f"Reference {_named(target)}")
    axes.set_ylabel("Predicted \N{MINUS SIGN} reference")


def checks(axes: Axes, distance: Floats, residual: Floats, names: Sequence[str]) -> None:
    beyond = (distance > 1) | (residual > 1)
    dots(axes, distance[~beyond], residual[~beyond])
    dots(axes, distance[beyond], residual[beyond], ORANGE)
    axes.axvline(1, color=ORANGE, linestyle="--", linewidth=0.9)
    axes.axhline(1, color=ORANGE, linestyle="--", linewidth=0.9)
    axes.set(xlabel="Distance, T², over its limit", ylabel="Residual, Q, over its limit")
    axes.set_xscale("log")
    axes.set_yscale("log")
    axes.set_xlim(left=min(axes.get_xlim()[0], 0.1))  # so that each side has two ticks
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0.1))
    # The nearest to a limit are worth a look even if they pass.
    _name_farthest(axes, distance, residual, 2 * np.maximum(distance, residual), names)
    axes.minorticks_off()
    for side in (axes.xaxis, axes.yaxis):
        side.set_major_formatter("{x:g}")


def error_by_components(
    axes: Axes, data: Dataset, steps: str, chosen: int | None, seed: int
) -> None:
    """The RMSE of PLS on the rows that it was fitted on, and on those held out."""
    data = data[np.arange(0, len(data), 1 + len(data) // _MAX_SCANS)]
    features = features_of(fit_steps(parse_steps(steps), data.spectra), data.X)
    examples = examples_of(data, 0, features, seed)
    y, folds = examples.y, examples.folds()
    count = max(_MIN_COMPONENTS, (chosen or 0) + 5)
    count = max(1, min(count, features.shape[1], min(len(fit) for fit, _ in folds) - 1))
    held_out = np.empty((len(y), count * y.shape[1]))
    for fit, held in folds:
        held_out[held] = component_path(features[fit], y[fit], count)(features[held])
    fitted, counts = component_path(features, y, count)(features), np.arange(1, count + 1)
    for outputs, name, colour in ((fitted, "fitted on", GREY), (held_out, "held out", BLUE)):
        errors = outputs.reshape(len(y), count, -1) - y[:, None]
        rmse = np.sqrt(np.mean(errors**2, axis=(0, 2)))
        axes.plot(counts, rmse, "o-", color=colour, markersize=3, label=name)
    if chosen and chosen <= count:
        axes.plot(chosen, rmse[chosen - 1], "o", color=ORANGE, markersize=11, fillstyle="none")
    axes.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.98), borderaxespad=0)
    axes.set_ylim(0, 1.1 * min(rmse.max(), 2 * rmse[0]))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="PLS components", ylabel=f"RMSE, {_named(data.targets[0])}")


def scores(axes: Axes, data: Dataset, scores: Floats, shares: Floats) -> None:
    across, up = scores[:, 0], scores[:, 1]
    target, references = data.targets[0], data.references[:, 0]
    if target.screen or len(target.classes) > _MAX_KEYS:
        dots(axes, across, up)
    elif target.classes:
        for at, name in enumerate(target.classes):
            dots(axes, across[references == at], up[references == at], f"C{at}")
            axes.lines[-1].set_label(f" {label(name, 20)}")
        axes.legend(fontsize=7)
    else:
        known = np.isfinite(references)
        dots(axes, across[~known], up[~known], GREY)
        drawn = axes.scatter(across, up, 18, references, linewidths=0, rasterized=True)
        axes.figure.colorbar(drawn, ax=axes, label=_named(target), fraction=0.14, pad=0.02)
    reach = np.hypot(across / across.std(), up / up.std()) / _FAR_SCORE
    _name_farthest(axes, across, up, reach, [data.name_of(row) for row in range(len(data))])
    axes.set_xlabel(f"Component 1, {100 * shares[0]:.1f} %")
    axes.set_ylabel(f"Component 2, {100 * shares[1]:.1f} %")


def loadings(axes: Axes, spectra: Spectra, axis: Floats, loadings: Floats) -> None:
    axes.axhline(0, color=GREY, linewidth=0.6)
    for number, (shape, colour) in enumerate(zip(loadings, (BLUE, ORANGE, GREY), strict=False), 1):
        axes.plot(axis, shape, color=colour, label=str(number))
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 0.98), borderaxespad=0)
    axes.set_ylabel("Loading")
    spectral_axis(axes, spectra)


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


def _name_farthest(
    axes: Axes, across: Floats, up: Floats, excess: Floats, names: Sequence[str]
) -> None:
    """Name the samples whose `excess` is most over 1, where there is room."""
    axes.autoscale_view()
    to_axes = axes.transData + axes.transAxes.inverted()
    placed: dict[str, Floats] = {}
    for row in np.argsort(-excess)[: np.sum(excess > 1) if names else 0]:
        place = to_axes.transform((across[row], up[row]))
        if names[row] in placed or any((abs(place - at) < _ROOM).all() for at in placed.values()):
            continue
        placed[names[row]] = place
        left = place[0] > 0.75
        axes.annotate(
            label(names[row], 16),
            (across[row], up[row]),
            (-4 if left else 4, 2),
            textcoords="offset points",
            ha="right" if left else "left",
            fontsize=7,
        )
        if len(placed) == _MAX_NAMED:
            break


def _named(target: Target) -> str:
    name = label(target.name, 24)
    return f"{name} ({label(target.unit, 10)})" if target.unit else name
