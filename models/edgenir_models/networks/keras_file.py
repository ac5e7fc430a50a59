"""The Keras file kept beside a model, for work that needs gradients."""

import io
import json
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile, ZipInfo

from edgenir.model import Model
from edgenir_devices.errors import ModelError

SUFFIX = ".keras"


def to_bytes(network: Any) -> bytes:
    """Return the file's bytes, which are the same whenever the network is."""
    buffer = io.BytesIO()
    with TemporaryDirectory() as folder, ZipFile(buffer, "w") as archive:
        network.save(folder, zipped=False)
        for path in sorted(filter(Path.is_file, Path(folder).iterdir())):
            content = path.read_bytes()
            if path.suffix == ".json":
                content = json.dumps(json.loads(content, object_hook=_repeatable)).encode()
            archive.writestr(ZipInfo(path.name), content)
    return buffer.getvalue()


def _repeatable(entries: dict[str, Any]) -> dict[str, Any]:
    """Drop the time and the memory addresses that Keras notes. It loads without them."""
    return {key: entries[key] for key in entries if key not in ("date_saved", "shared_object_id")}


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
