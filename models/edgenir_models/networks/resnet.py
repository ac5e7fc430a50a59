"""A lightweight ResNet on the scalogram: a stem, then blocks of 16, 32 and 64 filters."""

from typing import Any

from edgenir_converters.deep import keras

layers = keras.layers

# Neighbouring scales are nearly alike, and so are a long axis's neighbouring points, so the
# stem strides down to about this size. Its kernel spans the stride and skips no coefficient.
_STEM_SCALES, _STEM_POINTS = 8, 128


def resnet_2d(shape: tuple[int, ...], outputs: int) -> Any:
    scales, points = shape
    strides = (max(1, scales // _STEM_SCALES), max(2, points // _STEM_POINTS))
    image = keras.Input((scales, points, 1))
    features = layers.ELU()(_convolve(image, 16, (strides[0], strides[1] + 3), strides))
    for filters, stride in ((16, 1), (32, 2), (64, 2)):
        features = _residual_block(features, filters, stride)
    features = layers.Dense(32, activation="elu")(layers.GlobalAveragePooling2D()(features))
    return keras.Model(image, layers.Dense(outputs)(features))


def _convolve(features: Any, filters: int, kernel: Any, strides: Any) -> Any:
    features = layers.Conv2D(filters, kernel, strides, "same", use_bias=False)(features)
    return layers.BatchNormalization(momentum=0.9)(features)


def _residual_block(features: Any, filters: int, stride: int) -> Any:
    change = _convolve(layers.ELU()(_convolve(features, filters, 3, stride)), filters, 3, 1)
    if stride > 1 or features.shape[-1] != filters:
        features = layers.Conv2D(filters, 1, stride, "same")(features)
    return layers.ELU()(layers.Add()([features, change]))
