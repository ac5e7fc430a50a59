"""The Keras file kept beside a model, for work that needs gradients."""

from hashlib import sha256
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edgenir.model import Model
from edgenir_devices.errors import ModelError

SUFFIX = ".keras"
CHECKSUM_NOTE = "keras_checksum"
FEATURE_MAP = "feature_map"  # the layer that holds the last convolution's output, if there is one


def to_bytes(network: Any) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, f"network{SUFFIX}")
        network.save(path)
        return path.read_bytes()


def checksum(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]


def load_float_network(model: Model, path: str | PathLike[str]) -> Any:
    """The Keras network that the `Network` operator in `model`'s heads was made from.

    It takes the output of the operators before that one, with a last axis of length 1 added.
    It gives standardized numbers and class logits, for the operators after it.
    """
    wanted = model.manifest.origin.get(CHECKSUM_NOTE)
    if wanted is None:
        raise ModelError(f"{model.name} is no network from `edgenir train`: it has no Keras file.")
    advice = f"Use the {SUFFIX} file that `edgenir train` saved with the model, or train again."
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot open {path}: {error.strerror}. {advice}") from error
    if checksum(content) != wanted:
        raise ModelError(f"{path} is not the network that {model.name} was made from. {advice}")

    from edgenir_converters.deep import keras

    with TemporaryDirectory() as folder:  # Keras goes by the suffix, and the file may be renamed
        copy = Path(folder, f"network{SUFFIX}")
        copy.write_bytes(content)
        return keras.saving.load_model(copy, compile=False)
