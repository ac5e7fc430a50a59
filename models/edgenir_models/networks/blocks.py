"""The blocks that every network is built from. Each serves spectra and scalograms alike."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from edgenir_converters.deep import keras

layers = keras.layers

Tensor: TypeAlias = Any  # batch x [scales x] points x channels
Size: TypeAlias = int | tuple[int, ...]

_STEM_SCALES = 4
_STEM_POINTS = {1: 128, 2: 64}  # by the number of dimensions
_MAX_FLATTENED_POINTS = 300


def _sized(kind: str, features: Tensor) -> Any:
    """The 1D or 2D form of a layer, whichever suits `features`."""
    return getattr(layers, f"{kind}{len(features.shape) - 2}D")


def convolve(features: Tensor, filters: int, kernel: Size, stride: Size = 1, **rest: Any) -> Tensor:
    return _sized("Conv", features)(filters, kernel, stride, "same", **rest)(features)


def normalize(features: Tensor, activation: str | None = None, gain: float = 1) -> Tensor:
    start = keras.initializers.Constant(gain)
    features = layers.BatchNormalization(momentum=0.9, gamma_initializer=start)(features)
    return layers.Activation(activation)(features) if activation else features


def unit(
    features: Tensor, filters: int, kernel: Size, stride: Size = 1, activation: str | None = "relu"
) -> Tensor:
    """Convolution, batch normalisation and activation."""
    return normalize(convolve(features, filters, kernel, stride, use_bias=False), activation)


def max_pool(features: Tensor, size: Size = 2, stride: Size | None = None) -> Tensor:
    return _sized("MaxPooling", features)(size, stride, "same")(features)


def average_pool(features: Tensor, size: Size = 2) -> Tensor:
    return _sized("AveragePooling", features)(size, padding="same")(features)


def wide_stride(inputs: Tensor, filters: int, min_kernel: int) -> Tensor:
    """Neighbouring scales and points are nearly alike, so the stride grows with the axis.

    The kernel spans the stride, and so skips no value.
    """
    *scales, points = inputs.shape[1:-1]
    stride = max(4, math.ceil(points / _STEM_POINTS[1 + len(scales)]))
    across = [max(1, count // _STEM_SCALES) for count in scales]
    kernel = (*across, max(min_kernel, stride + 3))
    return convolve(inputs, filters, kernel, (*across, stride), use_bias=False)


def stem(inputs: Tensor, filters: int, activation: str) -> Tensor:
    """Gives each position a gain and an offset of its own.

    A band means what it does by where it lies, which global pooling would otherwise forget.
    """
    features = normalize(wide_stride(inputs, filters, 7))
    mark = layers.BatchNormalization(
        momentum=0.9,
        beta_initializer=keras.initializers.RandomNormal(stddev=1),
        gamma_initializer=keras.initializers.Constant(0.5),
    )
    marked = layers.Reshape(features.shape[1:])(mark(layers.Flatten()(features)))
    return layers.Activation(activation)(marked)


def add_shortcut(features: Tensor, change: Tensor, stride: int = 1) -> Tensor:
    """Add a residual block's change to its input.

    The change starts small, so that a deep network starts out as a shallow one.
    """
    if stride > 1 or features.shape[-1] != change.shape[-1]:
        features = convolve(features, change.shape[-1], 1, stride)
    return layers.Add()([features, normalize(change, gain=0.2)])


def flatten(features: Tensor) -> Tensor:
    """Flatten the feature maps.

    A very long axis is averaged down first, which bounds the dense layer that follows.
    """
    *scales, points = features.shape[1:-1]
    if points > _MAX_FLATTENED_POINTS:
        size = math.ceil(points / _MAX_FLATTENED_POINTS)
        features = average_pool(features, (*[1] * len(scales), size))
    return layers.Flatten()(features)


def global_pool(features: Tensor) -> Tensor:
    return _sized("GlobalAveragePooling", features)()(features)


def dense(features: Tensor, widths: Sequence[int], activation: str, dropout: float = 0) -> Tensor:
    for width in widths:
        features = layers.Dense(width, activation)(features)
        if dropout:
            features = layers.Dropout(dropout)(features)
    return features
