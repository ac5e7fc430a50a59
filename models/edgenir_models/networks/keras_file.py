"""The Keras file kept beside a model, for work that needs gradients."""

from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edgenir.model import Model
from edgenir_devices.errors import ModelError

SUFFIX = ".keras"


def to_bytes(network: Any) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, f"network{SUFFIX}")
        network.save(path)
        return path.read_bytes()


def checksum(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]


def load_float_network(model: Model, content: bytes) -> Any:
    """Open the Keras network that the `Network` operator in `model`'s heads was made from.

    It takes the output of the operators before that one, with a last axis of length 1 added.
    It gives standardized numbers and class logits, for the operators after it.
    """
    if checksum(content) != model.manifest.origin.get("keras_checksum"):
        raise ModelError(
            f"That is not the network that {model.name} was made from. "
            f"Use the {SUFFIX} file that was saved with the model, or train again."
        )

    from edgenir_converters.deep import keras

    with TemporaryDirectory() as folder:  # Keras goes by the suffix, and the file may be renamed
        copy = Path(folder, f"network{SUFFIX}")
        copy.write_bytes(content)
        return keras.saving.load_model(copy, compile=False)
