"""The training loop: explore until a watched part stops improving, then settle on everything."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import group_kfold
from edgenir_converters.deep import keras, tf
from edgenir_converters.preprocessing import Step
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import Settings
from edgenir_models.networks.architectures import ARCHITECTURES
from edgenir_models.networks.batches import BatchGenerator
from edgenir_models.networks.inputs import Inputs, fit_inputs
from edgenir_models.networks.outputs import Outputs

_USUAL_UPDATES = 2400
_USUAL_EPOCHS = (30, 1000)  # the fewest and most
_EXPLORING = 3  # one epoch in so many
_WARM_UPDATES = 20
_MIN_PATIENCE = 10
_WATCHED = (8, 300)  # one sample in so many, but only about so many scans


class Recipe(NamedTuple):
    """`choices` are a search's: `rate`, and sizes that the architecture takes."""

    method: str
    steps: list[Step]
    augmentation: tuple[str, ...]
    choices: Mapping[str, Any] = {}


class Learner:
    """Changes a network's weights in place."""

    def __init__(self, network: Any, loss: Callable[[Any, Any], Any]) -> None:
        self._network, self._loss = network, loss
        self._variables = network.trainable_variables
        self._optimizer = keras.optimizers.AdamW(weight_decay=0.02, global_clipnorm=1.0)
        # One long vector is optimized much faster than hundreds of small arrays.
        self._sizes = [math.prod(variable.shape) for variable in self._variables]
        self._vector = keras.Variable(np.zeros(sum(self._sizes), np.float32))
        self._optimizer.build([self._vector])
        self._update = tf.function(self._learn, autograph=False)
        shapes = [tf.TensorSpec(network.input_shape), tf.TensorSpec(network.output_shape)]
        self._measure = tf.function(self._batch_loss, shapes, autograph=False)

    def update(self, batch: Floats, wanted: Floats, rate: float, *, settled: bool) -> None:
        """Once `settled`, the network runs as on the device: fixed statistics, and no dropout."""
        self._update(batch, wanted, np.array(rate, np.float32), not settled)

    def loss(self, batches: BatchGenerator) -> float:
        losses = [(self._measure(*batch), len(batch[0])) for batch in batches.unaugmented()]
        return float(np.average([loss for loss, _ in losses], weights=[n for _, n in losses]))

    def _batch_loss(self, batch: Any, wanted: Any, training: bool = False) -> Any:
        return self._loss(self._network(batch, training=training), wanted)

    def _learn(self, batch: Any, wanted: Any, rate: Any, training: bool) -> None:
        with tf.GradientTape() as tape:
            loss = self._batch_loss(batch, wanted, training)
        gradient = _joined(tape.gradient(loss, self._variables))
        self._vector.assign(_joined(self._variables))
        self._optimizer.learning_rate = rate
        self._optimizer.apply([gradient])
        for variable, part in zip(
            self._variables, tf.split(self._vector, self._sizes), strict=True
        ):
            variable.assign(tf.reshape(part, variable.shape))


def _joined(arrays: list[Any]) -> Any:
    return tf.concat([tf.reshape(array, [-1]) for array in arrays], axis=0)


class Training:
    """One network, trained on `data` as it is made."""

    def __init__(self, data: Dataset, outputs: Outputs, recipe: Recipe, settings: Settings) -> None:
        self._started = time.monotonic()
        self._data, self._recipe, self._settings = data, recipe, settings
        self._random = np.random.default_rng(settings.seed)
        self.outputs = outputs
        self.inputs: Inputs = fit_inputs(recipe.steps, data.spectra)
        self.batches = self._lessons_on(data)

        architecture, sizes = ARCHITECTURES[recipe.method], dict(recipe.choices)
        self.rate: float = sizes.pop("rate", architecture.rate)
        keras.utils.set_random_seed(settings.seed)
        shape = next(self.batches.unaugmented())[0].shape[1:-1]
        self.network = architecture.build(shape, outputs.width, **sizes)
        self._learner = Learner(self.network, outputs.loss)

        usual = int(np.clip(_USUAL_UPDATES // self.batches.batches_per_epoch, *_USUAL_EPOCHS))
        self.max_epochs: int = settings.epochs or usual
        self.epochs = 0
        patience = max(_MIN_PATIENCE, usual // _EXPLORING // 2)
        kept = self._explore(math.ceil(self.max_epochs / _EXPLORING), patience)
        self._settle(min((_EXPLORING - 1) * kept, self.max_epochs - self.epochs))
        if not all(np.isfinite(weights).all() for weights in self.network.get_weights()):
            raise ModelError(f"Training {recipe.method} diverged. Try another --seed or --steps.")

    def loss(self, data: Dataset) -> float:
        return self._learner.loss(BatchGenerator(data, self.inputs, self.outputs))

    def _lessons_on(self, data: Dataset) -> BatchGenerator:
        return BatchGenerator(data, self.inputs, self.outputs, self._recipe.augmentation)

    def _explore(self, epochs: int, patience: int) -> int:
        """Trains at the full rate, and returns the epoch whose weights the network is left with."""
        data, (one_in, max_scans) = self._data, _WATCHED
        folds = max(one_in, len(data) // max_scans)
        rest, watched = group_kfold(data.groups, folds, 0, data.references[:, 0])[0]
        batches = self._lessons_on(data[rest])
        watch = BatchGenerator(data[watched], self.inputs, self.outputs)
        best_loss, best_epoch, best_weights = math.inf, 0, self.network.get_weights()
        updates = 0
        while self.epochs < epochs:
            for batch in batches.epoch(self._random):
                updates += 1
                rate = self.rate * min(1, updates / _WARM_UPDATES)
                self._learner.update(*batch, rate, settled=False)
            self._count_epoch()
            if (loss := self._learner.loss(watch)) < best_loss:
                best_loss, best_epoch, best_weights = loss, self.epochs, self.network.get_weights()
            elif self.epochs - best_epoch >= max(patience, best_epoch):
                self.network.set_weights(best_weights)
                return best_epoch
            if time.monotonic() - self._started > (self._settings.budget or math.inf) / _EXPLORING:
                break
        return self.epochs

    def _settle(self, epochs: int) -> None:
        """The rate falls to zero, while the watched samples are learned from too."""
        rates = iter(falling_rates(self.rate, epochs * self.batches.batches_per_epoch))
        for _ in range(epochs):
            for batch in self.batches.epoch(self._random):
                self._learner.update(*batch, next(rates), settled=True)
            self._count_epoch()

    def _count_epoch(self) -> None:
        self.epochs += 1
        self._settings.progress("Training", self.epochs, self.max_epochs)


def falling_rates(peak: float, updates: int) -> list[float]:
    """Half a cosine, after a short rise."""
    return [
        peak * min(1, (done + 1) / _WARM_UPDATES) * (1 + math.cos(math.pi * done / updates)) / 2
        for done in range(updates)
    ]
