"""Opens a saved model. Nothing in the file is run, unless it is a pickle and that is allowed."""

import re
import warnings
from collections.abc import Callable
from inspect import isfunction
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from edgenir.modelfile.archive import MAX_BYTES
from edgenir_converters.importers.boosters import wrap_booster
from edgenir_devices.errors import EdgenirError, InputError, ModelError, needs_extra

_PICKLES = (".pkl", ".pickle", ".joblib", ".sav")
_TRUSTED_PACKAGES = ("sklearn", "chemotools", "xgboost")
_TRUSTED_TYPES = ("numpy.dtype",)  # an imputer keeps one
# A search keeps its scorer, and a selector its test. Other functions can write files or download.
_TRUSTED_FUNCTIONS = ("sklearn.metrics.", "sklearn.feature_selection.")
_KINDS = ".keras, .h5, a SavedModel folder, .onnx, .tflite, .skops, XGBoost's .json or .ubj"


class GraphFile(NamedTuple):
    format: str
    content: bytes


class SavedModel(NamedTuple):
    loaded: Any


def load_source(path: Path, allow_pickle: bool = False) -> Any:
    """Open a file as a Keras model, a fitted estimator, a `SavedModel` or a `GraphFile`."""
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB.")
    if suffix in _PICKLES and not allow_pickle:
        raise InputError(
            f"{path} is a pickle, and opening a pickle runs any code that is in it. If you trust "
            "it, add --allow-pickle-to-run-code. A file saved by skops needs no such trust."
        )
    load = _saved_model if path.is_dir() or path.name == "saved_model.pb" else _LOADERS.get(suffix)
    if load is None:
        advice = " Export it with torch.onnx.export." if suffix in (".pt", ".pth") else ""
        raise InputError(f"{path} is not one of {_KINDS}, or a pickle.{advice}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of versions; the answers are compared afterwards
            return load(path)
    except EdgenirError:
        raise
    except Exception as error:  # the libraries' errors share no narrower base
        raise ModelError(f"Cannot open {path}: {_cause(error, load is _keras)}") from error


def _cause(error: Exception, from_keras: bool) -> str:
    text = " ".join(str(error).split())
    if custom := re.findall(r"(?:Could not locate \w+|Unknown layer:) '([^']+)'", text):
        return (
            f"it uses the custom layer or function {custom[-1]}. Save it with model.export(FOLDER) "
            "and convert that folder, or pass the model itself to the Python API."
        )
    if "safe_mode" in text:
        return (
            "its Lambda layer holds Python code, which is never run from a file. Save it with "
            "model.export(FOLDER) and convert that folder."
        )
    if from_keras:
        return (
            f"it is damaged, holds only weights, or is beyond this Keras ({text[:200]}). Where "
            "it still loads, save it with model.export(FOLDER) and convert that folder."
        )
    return f"it is damaged, or not what its name says ({text[:200]}). Save it again."


def _keras(path: Path) -> Any:
    with needs_extra("deep", "A Keras file"):
        from edgenir_converters.importers.keras_files import load_keras

    return load_keras(path)


def _saved_model(path: Path) -> SavedModel:
    folder = path if path.is_dir() else path.parent
    if not (folder / "saved_model.pb").is_file():
        raise InputError(f"The folder {path} has no saved_model.pb, so it is not a SavedModel.")
    from edgenir_converters.deep import quiet, tf

    with quiet():
        return SavedModel(tf.saved_model.load(str(folder.resolve())))


def _onnx(path: Path) -> GraphFile:
    import onnx

    # Through onnx, which gathers weights that are stored beside the file.
    model = onnx.load(path, format="protobuf")
    if not model.graph.node:
        raise ValueError("it holds no graph")
    return GraphFile("onnx", model.SerializeToString())


def _tflite(path: Path) -> GraphFile:
    content = path.read_bytes()
    if content[4:8] != b"TFL3":
        raise ValueError("it does not start as TFLite files do")
    return GraphFile("tflite", content)


def _skops(path: Path) -> Any:
    import skops.io

    named = skops.io.get_untrusted_types(file=path)
    if strangers := [name for name in named if not _is_trusted(name)]:
        raise ModelError(
            f"{path} uses {', '.join(strangers[:5])}. Only the classes of "
            f"{', '.join(_TRUSTED_PACKAGES)} are opened from a file. Of a search, save only "
            "best_estimator_. Your own steps need the Python API, or a pickle."
        )
    return skops.io.load(path, trusted=named)


def _is_trusted(name: str) -> bool:
    if name in _TRUSTED_TYPES:
        return True
    if name.partition(".")[0] not in _TRUSTED_PACKAGES:
        return False
    try:
        found = resolve_name(name)
    except ImportError as error:
        raise ModelError(f"This model needs {error.name}. Install it with pip.") from error
    # A library's module also holds whatever it has imported.
    if isfunction(found):
        return found.__module__.startswith(_TRUSTED_FUNCTIONS)
    return isinstance(found, type) and found.__module__.partition(".")[0] in _TRUSTED_PACKAGES


def _xgboost(path: Path) -> Any:
    import xgboost

    if not path.read_bytes().lstrip().startswith(b"{"):  # given nothing, XGBoost ends the process
        raise ValueError("it does not start as XGBoost's files do")
    return wrap_booster(xgboost.Booster(model_file=bytearray(path.read_bytes())))


def _pickle(path: Path) -> Any:
    import joblib

    return joblib.load(path)


_LOADERS: dict[str, Callable[[Path], Any]] = {
    **dict.fromkeys((".keras", ".h5", ".hdf5"), _keras),
    **dict.fromkeys((".json", ".ubj"), _xgboost),
    **dict.fromkeys(_PICKLES, _pickle),
    ".onnx": _onnx,
    ".tflite": _tflite,
    ".skops": _skops,
}
