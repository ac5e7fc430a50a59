"""Networks with shortcuts or parallel branches."""

from edgenir_models.networks.blocks import (
    Tensor,
    add_shortcut,
    convolve,
    dense,
    flatten,
    global_pool,
    layers,
    max_pool,
    normalize,
    stem,
    unit,
    wide_stride,
)

_CARDINALITY = 8
# Expansion, filters, repeats, stride and kernel. The filters are a quarter of the originals'.
_MOBILENET_V2 = (
    (1, 4, 1, 1, 3),
    (6, 6, 2, 2, 3),
    (6, 8, 3, 2, 3),
    (6, 16, 4, 2, 3),
    (6, 24, 3, 1, 3),
    (6, 40, 3, 2, 3),
    (6, 80, 1, 1, 3),
)
_EFFICIENTNET_B0 = (
    (1, 4, 1, 1, 3),
    (6, 6, 2, 2, 3),
    (6, 10, 2, 2, 5),
    (6, 20, 3, 2, 3),
    (6, 28, 3, 1, 5),
    (6, 48, 4, 2, 5),
    (6, 80, 1, 1, 3),
)


def resnet(inputs: Tensor) -> Tensor:
    features = stem(inputs, 16, "elu")
    for filters, stride in ((16, 1), (32, 2), (64, 2)):
        change = convolve(unit(features, filters, 3, stride, "elu"), filters, 3, use_bias=False)
        features = layers.ELU()(add_shortcut(features, change, stride))
    return dense(global_pool(features), (32,), "elu")


def resnext(inputs: Tensor) -> Tensor:
    """Parallel paths are the same as a grouped convolution, and every engine runs them."""
    features = stem(inputs, 32, "relu")
    for filters, stride in ((32, 1), (64, 2), (128, 2)):
        width = filters // 2 // _CARDINALITY
        paths = [
            convolve(convolve(features, width, 1, activation="relu"), width, 3, stride)
            for _ in range(_CARDINALITY)
        ]
        joined = normalize(layers.Concatenate()(paths), "relu")
        change = convolve(joined, filters, 1, use_bias=False)
        features = layers.ReLU()(add_shortcut(features, change, stride))
    return global_pool(features)


def googlenet(inputs: Tensor) -> Tensor:
    features = _inception(stem(inputs, 32, "relu"), 8)
    for filters in (16, 24):
        features = _inception(max_pool(features, 3, 2), filters)
    return layers.Dropout(0.2)(global_pool(features))


def deepspectra(inputs: Tensor) -> Tensor:
    features = _inception(normalize(wide_stride(inputs, 8, 7), "relu"), 4)
    return layers.Dropout(0.1)(normalize(layers.Dense(64)(flatten(features)), "leaky_relu"))


def _inception(features: Tensor, filters: int) -> Tensor:
    branches = [convolve(features, filters, 1), convolve(max_pool(features, 3, 1), filters, 1)]
    for kernel in (3, 5):
        reduced = convolve(features, filters, 1, activation="relu")
        branches.append(convolve(reduced, filters, kernel))
    return normalize(layers.Concatenate()(branches), "relu")


def mobilenet_v2(inputs: Tensor) -> Tensor:
    return _inverted_residuals(inputs, _MOBILENET_V2, "relu6", excite=False)


def efficientnet_b0(inputs: Tensor) -> Tensor:
    return _inverted_residuals(inputs, _EFFICIENTNET_B0, "silu", excite=True)


def _inverted_residuals(
    inputs: Tensor, stages: tuple[tuple[int, ...], ...], activation: str, excite: bool
) -> Tensor:
    features = stem(inputs, 8, activation)
    for expansion, filters, repeats, first_stride, kernel in stages:
        for repeat, stride in enumerate([first_stride, *[1] * (repeats - 1)]):
            wide, channels = features, features.shape[-1]
            if expansion > 1:
                wide = unit(wide, expansion * channels, 1, activation=activation)
            wide = layers.DepthwiseConv1D(kernel, stride, "same", use_bias=False)(wide)
            wide = normalize(wide, activation)
            if excite:
                wide = _squeeze_and_excite(wide, channels // 4)
            narrow = convolve(wide, filters, 1, use_bias=False)
            features = add_shortcut(features, narrow) if repeat else normalize(narrow)
    return global_pool(unit(features, 320, 1, activation=activation))


def _squeeze_and_excite(features: Tensor, width: int) -> Tensor:
    channels = features.shape[-1]
    squeezed = layers.Dense(width, "silu")(layers.GlobalAveragePooling1D()(features))
    gates = layers.Reshape((1, channels))(layers.Dense(channels, "sigmoid")(squeezed))
    return layers.Multiply()([features, gates])
