"""The training loop."""

import math
from typing import Any

import numpy as np

from edgenir_converters.deep import keras, tf
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import Settings

_BATCH = 32
_USUAL_UPDATES = 2000
_PEAK_RATE = 4e-3


def fit_weights(network: Any, inputs: Floats, targets: Floats, settings: Settings) -> int:
    """Trains in place and returns the epochs run.

    The rate falls to zero on a fixed schedule, so no held-out sample is spent on when to stop.
    """
    updates_per_epoch = math.ceil(len(inputs) / _BATCH)
    epochs = settings.epochs or max(30, _USUAL_UPDATES // updates_per_epoch)
    updates = epochs * updates_per_epoch
    warmup = updates // 20
    rate = keras.optimizers.schedules.CosineDecay(
        _PEAK_RATE / 40, updates - warmup, warmup_target=_PEAK_RATE, warmup_steps=max(1, warmup)
    )
    optimizer = keras.optimizers.AdamW(rate, weight_decay=0.02)
    optimizer.build(network.trainable_variables)

    @tf.function  # type: ignore[untyped-decorator]
    def update(batch: Any, wanted: Any) -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(network(batch, training=True) - wanted))
        optimizer.apply(tape.gradient(loss, network.trainable_variables))

    random = np.random.default_rng(settings.seed)
    inputs = inputs.astype(np.float32, copy=False).reshape(-1, *network.input_shape[1:])
    targets = targets.astype(np.float32)
    for epoch in range(epochs):
        settings.progress("Training", epoch, epochs)
        # Wrapping round keeps every batch full, which batch normalisation needs.
        for rows in np.resize(random.permutation(len(inputs)), (updates_per_epoch, _BATCH)):
            update(inputs[rows], targets[rows])
    return epochs
