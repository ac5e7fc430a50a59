"""Moves a network's first convolution into the CWT before it, where that saves work."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgenir.operators import Operator, Scalogram, StridedScalogram
from edgenir_converters.deep import keras

_MIN_STRIDE = 4


def fuse_cwt_conv(before: Sequence[Operator], network: Any) -> tuple[tuple[Operator, ...], Any]:
    """Move a Keras network's first convolution into the CWT before it, where that is possible.

    `before` feeds `network`. Both are returned, and together give the same answers.
    """
    cwt, first = before[-1], network.layers[1]
    if not (isinstance(cwt, Scalogram) and _reads_bands(first, len(cwt.bank))):
        return tuple(before), network
    kernel = np.array(first.kernel)[:, :, 0]
    rest = keras.Model(first.output, network.output, name="rest")
    return (*before[:-1], StridedScalogram(cwt, kernel, first.strides[1])), rest


def _reads_bands(layer: Any, scales: int) -> bool:
    """Whether it is a bare, widely strided convolution that reads each scale once."""
    return bool(
        isinstance(layer, keras.layers.Conv2D)
        and layer.padding == "same"
        and not layer.use_bias
        and layer.activation is keras.activations.linear
        and layer.kernel_size[0] == layer.strides[0]
        and scales % layer.strides[0] == 0
        and layer.strides[1] >= _MIN_STRIDE
    )
