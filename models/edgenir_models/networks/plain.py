"""Networks that stack their layers and flatten the result."""

from itertools import pairwise

import numpy as np

from edgenir_models.networks.blocks import (
    Tensor,
    average_pool,
    convolve,
    dense,
    flatten,
    layers,
    max_pool,
    normalize,
    unit,
    wide_stride,
)


def dnn(inputs: Tensor) -> Tensor:
    return dense(layers.Flatten()(inputs), (64, 64), "relu")


def cnn(inputs: Tensor) -> Tensor:
    features = normalize(wide_stride(inputs, 16, 11), "relu")
    return dense(flatten(unit(features, 16, 5, 2)), (32,), "relu")


def cnn_puree(inputs: Tensor) -> Tensor:
    features = normalize(convolve(inputs, 96, 11, 4, activation="relu"))
    return dense(flatten(max_pool(features, 3, 2)), (512,), "relu", dropout=0.5)


def cnn_coconut(inputs: Tensor) -> Tensor:
    return dense(flatten(convolve(inputs, 1, 5, activation="elu")), (36, 18, 12), "elu")


def cnn_sap(inputs: Tensor) -> Tensor:
    kernel, pool = (5, 2) if len(inputs.shape) == 3 else ((3, 5), 4)
    features = inputs
    for filters in (8, 16):
        features = max_pool(convolve(features, filters, kernel, activation="elu"), pool)
    return dense(flatten(features), (64, 32, 16), "elu")


def cnn_rice(inputs: Tensor) -> Tensor:
    features = max_pool(convolve(inputs, 64, 3, activation="relu"))
    return flatten(convolve(features, 128, 3, activation="relu"))


def alexnet(
    inputs: Tensor, filters: tuple[int, ...] = (96, 256, 384, 384, 256), width: int = 256
) -> Tensor:
    first, second, *others = filters
    features = max_pool(normalize(wide_stride(inputs, first, 11), "relu"), 3, 2)
    features = max_pool(unit(features, second, 5), 3, 2)
    for count in others:
        features = unit(features, count, 3)
    return dense(flatten(max_pool(features, 3, 2)), (width, width), "elu", dropout=0.42)


def s_alexnet(inputs: Tensor) -> Tensor:
    return alexnet(inputs, (16, 32, 48, 48, 32), width=64)


def spectra_vgg(inputs: Tensor) -> Tensor:
    features = inputs
    for filters in (8, 16, 32, 32):
        features = max_pool(unit(unit(features, filters, 3), filters, 3))
    return dense(flatten(features), (64, 32), "relu", dropout=0.1)


def multi_block(
    inputs: Tensor,
    blocks: int = 8,
    first_filters: int = 32,
    second_filters: int = 16,
    first_kernel: int = 5,
    second_kernel: int = 5,
    width: int = 16,
    dropout: float = 0.2,
) -> Tensor:
    """Each stretch of the axis has convolutions of its own."""
    points = inputs.shape[1]
    edges = np.unique(np.linspace(0, points, blocks + 1).astype(int)).tolist()
    maps = []
    for start, stop in pairwise(edges):
        features = layers.Cropping1D((start, points - stop))(inputs)
        features = max_pool(convolve(features, first_filters, first_kernel, activation="relu"))
        features = convolve(features, second_filters, second_kernel, activation="relu")
        maps.append(average_pool(features))
    features = layers.Dropout(dropout)(flatten(layers.Concatenate(axis=1)(maps)))
    for halvings in range(3):
        features = normalize(layers.Dense(width >> halvings)(features), "relu")
    return features


def single_block(inputs: Tensor, **sizes: int) -> Tensor:
    return multi_block(inputs, blocks=1, **sizes)
