"""Each network method's layers and learning rate."""

from collections.abc import Callable
from typing import Any, NamedTuple

from edgenir_converters.deep import keras
from edgenir_models.networks import branched, plain
from edgenir_models.networks.blocks import Tensor


class Architecture(NamedTuple):
    """`body` is everything but the output layer. Wide layers need a lower `rate`."""

    body: Callable[..., Tensor]
    rate: float = 4e-3

    def build(self, shape: tuple[int, ...], outputs: int, **sizes: Any) -> Any:
        """Build a network that starts out by answering the mean."""
        inputs = keras.Input((*shape, 1))
        answer = keras.layers.Dense(outputs, kernel_initializer="zeros")
        network = keras.Model(inputs, answer(self.body(inputs, **sizes)), name="network")
        # Keras numbers layers through the process, and TensorFlow adds up branches by their names.
        for number, layer in enumerate(network.layers):
            layer.name = f"layer_{number:03}"
        return network


ARCHITECTURES = {
    "cnn": Architecture(plain.cnn),
    "cnn-puree": Architecture(plain.cnn_puree, 1e-3),
    "cnn-coconut": Architecture(plain.cnn_coconut, 5e-3),
    "cnn-sap": Architecture(plain.cnn_sap),
    "cnn-rice": Architecture(plain.cnn_rice, 2e-3),
    "dnn": Architecture(plain.dnn),
    "alexnet": Architecture(plain.alexnet, 5e-4),
    "s-alexnet": Architecture(plain.s_alexnet, 2e-3),
    "resnet": Architecture(branched.resnet),
    "googlenet": Architecture(branched.googlenet),
    "mobilenet-v2": Architecture(branched.mobilenet_v2, 2e-3),
    "efficientnet-b0": Architecture(branched.efficientnet_b0, 2e-3),
    "resnext": Architecture(branched.resnext),
    "deepspectra": Architecture(branched.deepspectra),
    "spectra-vgg": Architecture(plain.spectra_vgg, 2e-3),
    "multi-block": Architecture(plain.multi_block),
    "single-block": Architecture(plain.single_block),
    "cnn-2d": Architecture(plain.cnn_sap, 2e-3),
    "alexnet-2d": Architecture(plain.alexnet, 5e-4),
    "resnet-2d": Architecture(branched.resnet),
}
