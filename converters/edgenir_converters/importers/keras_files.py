"""Opens Keras files with the Keras that wrote them, and never runs code from one.

Keras 3 has a safe mode. That of Keras 2 lets a file name any module or TensorFlow function, and
does not cover `.h5` files, so their configuration is checked here before they are opened.
"""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from edgenir.modelfile.archive import MAX_BYTES
from edgenir_converters.deep import keras, quiet
from edgenir_devices.errors import ModelError, needs_extra

_PACKAGES = ("keras", "tf_keras", "tensorflow", "builtins")
_STRUCTURES = {
    *("Sequential", "Functional", "Model", "Policy", "TensorShape", "slice"),
    *("__tuple__", "__ellipsis__", "__tensor__", "__numpy__", "__slice__", "__keras_tensor__"),
}
_READS_FILES = {"TextVectorization", "StringLookup", "IntegerLookup"}
# What `x + y` or `tf.reshape(x, ...)` between layers may be saved as.
_FUNCTION_GROUPS = ("__operators__.", "math.", "nn.", "linalg.", "signal.")
_FUNCTIONS = {
    *("cast", "clip_by_value", "concat", "convert_to_tensor", "einsum", "expand_dims", "gather"),
    *("identity", "ones_like", "pad", "repeat", "reshape", "reverse", "shape", "split"),
    *("squeeze", "stack", "tile", "transpose", "unstack", "where", "zeros_like"),
}
# The same, before TensorFlow 2.4.
_OPERATIONS = {
    *("Abs", "Add", "AddV2", "BatchMatMulV2", "BiasAdd", "Cast", "ConcatV2", "Exp", "ExpandDims"),
    *("Log", "MatMul", "Max", "Maximum", "Mean", "Min", "Minimum", "Mul", "Neg", "Pack", "Pad"),
    *("Pow", "RealDiv", "Relu", "Reshape", "Rsqrt", "Shape", "Sigmoid", "Softmax", "Split"),
    *("Sqrt", "Square", "Squeeze", "StridedSlice", "Sub", "Sum", "Tanh", "Transpose"),
}


def load_keras(path: Path) -> Any:
    """Return the model in a `.keras` or `.h5` file of Keras 2 or 3."""
    # An absolute path, so that Keras cannot take it for an address.
    address = str(path.resolve())
    config = _keras_2_config(path)
    if config is None:
        with quiet():
            return keras.saving.load_model(address, compile=False, safe_mode=True)
    with needs_extra("deep", "A Keras 2 file"), quiet():
        import tf_keras
    config.pop("compile_config", None)  # the loss and the optimizer are not loaded
    for entry in _entries(config):
        if problem := _code_in(entry, tf_keras):
            raise ModelError(
                f"Cannot open {path}: {problem}. Save it from Keras 2 with model.save(FOLDER) and "
                "convert that folder, or pass the model itself to the Python API."
            )
    with quiet():
        return tf_keras.models.load_model(address, compile=False)


def _keras_2_config(path: Path) -> dict[str, Any] | None:
    """Return the model's configuration, or None if Keras 3 wrote the file."""
    weights: Path | io.BytesIO = path
    if h5py.is_hdf5(path):
        if zipfile.is_zipfile(path):  # Keras would open the part that was not checked
            raise ValueError("it is both an HDF5 file and an archive")
        with h5py.File(path) as file:
            version, text = file.attrs.get("keras_version", "2"), file.attrs["model_config"]
    else:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES >> 20} MiB")
            version = json.loads(archive.read("metadata.json"))["keras_version"]
            if not version.startswith("2"):
                return None
            text = archive.read("config.json")
            weights = io.BytesIO(archive.read("model.weights.h5"))
    if version[:1] in ("3", b"3"):
        return None
    _require_own_weights(weights)
    return dict(json.loads(text))


def _require_own_weights(weights: Path | io.BytesIO) -> None:
    """HDF5 can take a dataset from another file of this computer."""
    with h5py.File(weights) as file:

        def is_foreign(name: str, link: Any) -> bool | None:
            if not isinstance(link, h5py.HardLink):
                return True
            node = file[name]
            return (isinstance(node, h5py.Dataset) and (node.external or node.is_virtual)) or None

        if file.visititems_links(is_foreign):
            raise ValueError("its weights are kept in other files")


def _entries(config: Any) -> Iterator[dict[str, Any]]:
    """Yield every dictionary that names a class or a function for Keras to find."""
    if isinstance(config, dict):
        if "class_name" in config:
            yield config
        config = list(config.values())
    if isinstance(config, list):
        for item in config:
            yield from _entries(item)


def _code_in(entry: dict[str, Any], keras_2: Any) -> str | None:
    """Say what an entry asks for, if that is more than Keras's own layers and arithmetic."""
    name, config = entry["class_name"], entry.get("config")
    if name in ("Lambda", "__lambda__"):
        return "its Lambda layer holds Python code, which is never run from a file"
    if name == "function":
        name, known = config, callable(getattr(keras_2.activations, str(config), None))
        known &= name not in ("get", "serialize", "deserialize")
    elif name in ("TFOpLambda", "SlicingOpLambda"):
        name = entry["config"]["function"].removeprefix("compat.v1.")
        known = name in _FUNCTIONS or name.startswith(_FUNCTION_GROUPS)
    elif name == "TensorFlowOpLayer":
        name = entry["config"]["node_def"]["op"]
        known = name in _OPERATIONS
    else:
        homes = (keras_2.layers, keras_2.initializers, keras_2.regularizers, keras_2.constraints)
        known = name in _STRUCTURES or any(
            isinstance(getattr(home, name, None), type) for home in homes
        )
        known &= name not in _READS_FILES
    if known and (entry.get("module") or "keras").partition(".")[0] in _PACKAGES:
        return None
    return f"it uses the custom layer or function {name}"
