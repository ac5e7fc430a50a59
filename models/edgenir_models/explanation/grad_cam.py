"""Grad-CAM: where in its feature maps a convolutional network finds what raises an output."""

from typing import Any

import numpy as np
from scipy import ndimage

from edgenir.operators import Network
from edgenir_devices.signals import Floats
from edgenir_models.explanation.float_model import onto_input
from edgenir_models.explanation.pullbacks import inputs_along, pull_back
from edgenir_models.explanation.study import DoesNotApplyError, Finding, Output, Study


def grad_cam(study: Study, output: Output) -> Finding:
    heads = [branch.head for branch in study.function.branches]
    heads = [head for head in heads if output.column in head.columns]
    found = [
        (head, at) for head in heads for at, step in enumerate(head.chain) if step.kind == "keras"
    ]
    if not found:
        graphs = any(isinstance(step, Network) for head in heads for step in head.chain)
        raise DoesNotApplyError(
            "It looks inside a Keras network, and this model holds only a compiled graph. "
            "If that was made from one, name the file with --keras."
            if graphs
            else "It looks inside a convolutional network, and this is not one."
        )
    head, at = found[0]
    network: Any = head.chain[at]
    stages = inputs_along(head.chain, study.rows)
    wanted = np.tile(np.equal(head.columns, output.column), (len(study.rows), 1)).astype(float)
    gradient = pull_back(head.chain[at + 1 :], stages[at + 1 :], wanted)
    shape = np.atleast_2d(stages[at][0]).shape
    maps = network.feature_maps(stages[at], gradient)
    if not maps:
        raise DoesNotApplyError(
            "It needs a convolution, and this network has none at its top level."
        )
    heat = sum(_stretched(_heat(values, slopes), shape) for values, slopes in maps)
    heat = onto_input(np.asarray(heat), head.chain[:at], study.data.axis)
    if not heat.max() > 0:
        raise DoesNotApplyError("No feature of the network raises this output for these spectra.")
    heat /= heat.max()
    blur = 2 * np.ptp(study.data.axis) / maps[0][0].shape[-2]
    note = (
        f"The mean of {len(study.rows)} maps. The layer's grid is coarse, so a peak may be "
        f"{blur:.0f} {study.data.axis_unit} from its band."
    )
    if len(heads) > 1:
        note += " It covers the network alone, and not the models that are averaged with it."
    return Finding(heat.max(axis=0), note, heat if len(heat) > 1 else None)


def _heat(values: Floats, slopes: Floats) -> Floats:
    """Both are spectra by positions by channels, with scales before positions for a scalogram.

    Features count from their mean, since what all spectra share explains no difference. Each is
    weighted by the gradient at its own position. Before global pooling that is Grad-CAM's mean
    gradient, and before a dense layer the mean would lose where the network looks.
    """
    raised = np.sum(slopes * (values - values.mean(axis=0)), axis=-1)
    for axis in range(1, raised.ndim):  # a stride further on favours every second position
        raised = ndimage.convolve1d(raised, [0.25, 0.5, 0.25], axis)
    return np.atleast_2d(np.maximum(raised, 0).mean(axis=0))


def _stretched(heat: Floats, shape: tuple[int, ...]) -> Floats:
    factors = np.divide(shape, heat.shape)
    stretched: Floats = ndimage.zoom(heat, factors, order=1, mode="nearest", grid_mode=True)
    return stretched
