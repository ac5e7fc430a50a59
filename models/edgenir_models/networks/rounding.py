"""Fine-tuning with int8 rounding in the loop, so that a network learns to bear it."""

from typing import Any

import numpy as np

from edgenir_converters.deep import keras, tf
from edgenir_converters.quantization.variants import integer_input_range
from edgenir_devices.signals import Floats
from edgenir_models.networks.augmentation import mix
from edgenir_models.networks.batches import BATCH
from edgenir_models.networks.fitting import Learner, falling_rates

layers = keras.layers

_HEADROOM = 1.25  # the converter's ranges cover more spectra than one batch
# In an int8 graph these vanish, or are fused with the layer before, or pass integers through.
_ROUNDING_NOTHING = (
    layers.BatchNormalization,
    layers.Concatenate,
    layers.Cropping1D,
    layers.Dropout,
    layers.Flatten,
    layers.Identity,
    layers.MaxPooling1D,
    layers.MaxPooling2D,
    layers.ReLU,
    layers.Reshape,
)


def tuned_for_int8(original: Any, inputs: Floats, rate: float, updates: int) -> Any:
    """A float copy whose rounded form gives, as nearly as it can, the original's answers.

    It learns on mixtures of `inputs`, which are also what the converter takes its ranges from.
    """
    copy = keras.models.clone_model(original)
    copy.set_weights(original.get_weights())
    rounded = keras.models.clone_model(
        copy, clone_function=lambda layer: layer, call_function=_call_on_rounded
    )
    kernels = [layer.kernel for layer in copy.layers if hasattr(layer, "kernel")]
    low, high = integer_input_range(inputs)
    step = (high - low) / 255

    def forward(batch: Any, training: bool) -> Any:
        with keras.StatelessScope([(kernel, _round_weights(kernel)) for kernel in kernels]):
            return rounded(step * tf.round(batch / step), training=False)

    learner = Learner(copy, lambda given, wanted: tf.reduce_mean((given - wanted) ** 2), forward)
    answer = tf.function(original, autograph=False)
    random, rows = np.random.default_rng(0), inputs.reshape(len(inputs), -1)
    for falling in falling_rates(rate, updates):
        mixed = mix(random.choice(rows, BATCH), rows, random).astype(np.float32)
        batch = mixed.reshape(BATCH, *original.input_shape[1:])
        learner.update(batch, answer(batch), falling, settled=True)
    return copy


def _round_weights(kernel: Any) -> Any:
    """By output channel, as the converter does. Gradients pass as if nothing were rounded."""
    depthwise = "depthwise" in kernel.path  # its channels are on the last axis but one
    axes = [0] if depthwise else list(range(len(kernel.shape) - 1))
    step = tf.maximum(tf.reduce_max(tf.abs(kernel), axes, keepdims=True), 1e-12) / 127
    return kernel + tf.stop_gradient(tf.round(kernel / step) * step - kernel)


def _call_on_rounded(layer: Any, *arguments: Any, **options: Any) -> Any:
    relu = getattr(layer, "activation", None) in (keras.activations.relu, keras.activations.relu6)
    fused = isinstance(layer, layers.Activation) and relu
    if not (fused or isinstance(layer, _ROUNDING_NOTHING)):
        rounder = layers.Lambda(_round_activations, output_shape=lambda shape: shape)
        arguments = keras.tree.map_structure(rounder, arguments)
    return layer(*arguments, **options)


def _round_activations(values: Any) -> Any:
    low, high = tf.minimum(tf.reduce_min(values), 0), tf.maximum(tf.reduce_max(values), 1e-6)
    bounds = [tf.stop_gradient(_HEADROOM * bound) for bound in (low, high)]
    return tf.quantization.fake_quant_with_min_max_vars(values, *bounds)
