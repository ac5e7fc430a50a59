"""Fine-tuning with int8 rounding in the loop, so that a network learns to bear it."""

from typing import Any

import numpy as np

from edgenir_converters.deep import keras, tf
from edgenir_models.networks.fitting import Learner, Training, falling_rates

_UPDATES = 400
_RATE_SHARE = 0.1  # of the training's
_HEADROOM = 1.25  # the converter's ranges cover more spectra than one batch


def tuned_for_int8(training: Training, *, activations: bool) -> Any:
    """A float copy whose rounded form gives, as nearly as it can, the original's answers."""
    original = training.network
    copy = keras.models.clone_model(original)
    copy.set_weights(original.get_weights())
    rounded = copy
    if activations:
        body = keras.Model(copy.input, copy.layers[-1].input)
        body = keras.models.clone_model(
            body, clone_function=lambda layer: layer, call_function=_call_on_rounded
        )
        rounded = keras.Model(body.input, copy.layers[-1](body.output))
    kernels = [layer.kernel for layer in copy.layers[:-1] if hasattr(layer, "kernel")]

    def forward(batch: Any, training: bool) -> Any:
        with keras.StatelessScope([(kernel, _round_weights(kernel)) for kernel in kernels]):
            return rounded(batch, training=False)

    learner = Learner(copy, lambda given, wanted: tf.reduce_mean((given - wanted) ** 2), forward)
    answer = tf.function(original, autograph=False)
    batches = training.lessons.endless(np.random.default_rng(0))
    updates = min(_UPDATES, training.epochs * training.lessons.batches_per_epoch)
    for rate in falling_rates(_RATE_SHARE * training.rate, updates):
        batch, _ = next(batches)
        learner.update(batch, answer(batch), rate, settled=True)
    # Left on the int8 grid, the weights lose nothing more in conversion.
    for kernel in kernels:
        kernel.assign(_round_weights(kernel))
    return copy


def _round_weights(kernel: Any) -> Any:
    """By output channel, as the converter does. Gradients pass as if nothing were rounded."""
    depthwise = "depthwise" in kernel.path  # its channels are on the last axis but one
    axes = [0] if depthwise else list(range(len(kernel.shape) - 1))
    step = tf.maximum(tf.reduce_max(tf.abs(kernel), axes, keepdims=True), 1e-12) / 127
    return kernel + tf.stop_gradient(tf.round(kernel / step) * step - kernel)


def _call_on_rounded(layer: Any, *arguments: Any, **options: Any) -> Any:
    """The converter fuses normalisation and ReLU with the layer before, so they round nothing."""
    relu = getattr(layer, "activation", None) in (keras.activations.relu, keras.activations.relu6)
    fused = isinstance(layer, keras.layers.BatchNormalization | keras.layers.ReLU) or (
        isinstance(layer, keras.layers.Activation) and relu
    )
    if not fused:
        rounder = keras.layers.Lambda(_round_activations, output_shape=lambda shape: shape)
        arguments = keras.tree.map_structure(rounder, arguments)
    return layer(*arguments, **options)


def _round_activations(values: Any) -> Any:
    low, high = tf.minimum(tf.reduce_min(values), 0), tf.maximum(tf.reduce_max(values), 1e-6)
    bounds = [tf.stop_gradient(_HEADROOM * bound) for bound in (low, high)]
    return tf.quantization.fake_quant_with_min_max_vars(values, *bounds)
