"""Finds the importer for a source."""

from typing import Any

from edgenir.operators import Network
from edgenir_converters.importers.boosters import wrap_booster
from edgenir_converters.importers.estimators import import_estimator
from edgenir_converters.importers.imported import Imported
from edgenir_converters.importers.networks import import_graph_file, import_tensorflow
from edgenir_converters.importers.sources import GraphFile, SavedModel
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats


def import_source(source: Any, rows: Floats, axis: Floats, to: str | None) -> Imported:
    """Import a model of any library. `rows` are the calibration spectra as it takes them."""
    packages = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if isinstance(source, GraphFile):
        return import_graph_file(source, rows, to)
    if isinstance(source, SavedModel) or packages & {"keras", "tf_keras"}:
        return import_tensorflow(source, rows, to)
    if "xgboost" in packages and "sklearn" not in packages:
        source = wrap_booster(source)
    elif "sklearn" not in packages or not hasattr(source, "predict"):
        raise ModelError(
            f"A {type(source).__name__} is not a model that can be converted. Give a Keras model, "
            "or a fitted scikit-learn estimator or pipeline that predicts."
        )
    imported = import_estimator(source, rows, axis)
    operators = [operator for head in imported.heads for operator in head.chain]
    if to == "tflite" and any(isinstance(operator, Network) for operator in operators):
        raise ModelError(f"{imported.name} becomes an ONNX graph, not TFLite. Leave out --to.")
    return imported
