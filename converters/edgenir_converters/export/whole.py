"""Preprocessing, heads and checks in one graph, tested against the model before it is written."""

import json
from os import PathLike
from pathlib import Path

import numpy as np

from edgenir.description import describe
from edgenir.engines import GRAPH_FORMATS
from edgenir.inference.calculated import Calculator, evaluate
from edgenir.inference.projection import widening
from edgenir.model import Model
from edgenir.modelfile.manifest import Checks, FeatureInput, PartChecks
from edgenir.operators import Network, Snv
from edgenir_converters.arguments import require_model
from edgenir_converters.building.assembly import for_instrument
from edgenir_converters.export.emitters import emit_chain, mean, pca_distances
from edgenir_converters.export.gating import gated_outputs
from edgenir_converters.export.onnx_builder import OnnxBuilder
from edgenir_converters.export.tensors import Rows, where
from edgenir_converters.export.tflite_builder import TfliteBuilder
from edgenir_converters.export.trees import emit_trees, has_trees
from edgenir_converters.export.verification import verify_export
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.storage import write_atomically


def export(model: Model, path: str | PathLike[str], instrument: str | None = None) -> None:
    """Write a graph. The file's suffix, .onnx or .tflite, chooses the format.

    A graph holds one correction, so a model that was updated for several needs `instrument`.
    """
    content = graph_for(model, path, instrument)
    write_atomically(Path(path), content)


def graph_for(model: Model, path: str | PathLike[str], instrument: str | None = None) -> bytes:
    """Return the verified graph that `export` would write to `path`."""
    require_model(model, "export")
    checksum, model = model.checksum, for_instrument(model, instrument)
    graph_format = Path(path).suffix.lower().removeprefix(".")
    if graph_format not in GRAPH_FORMATS:
        raise InputError(f"The file's name must end in .onnx or .tflite, and it is {path}.")
    manifest = model.manifest
    operators = [operator for head in manifest.heads for operator in head.chain]
    networks = [operator for operator in operators if isinstance(operator, Network)]
    make_builder = OnnxBuilder if graph_format == "onnx" else TfliteBuilder
    builder = make_builder(manifest.probe.inputs.shape[1], networks)
    content = builder.finish(
        _outputs(model, builder.input), {**_metadata(model), "model_checksum": checksum}
    )
    verify_export(model, graph_format, content)
    return content


def _outputs(model: Model, spectra: Rows) -> dict[str, Rows]:
    manifest = model.manifest
    named = isinstance(manifest.input, FeatureInput)
    probe = manifest.probe.inputs[0].astype(np.float32).astype(np.float64)
    change, typical = emit_chain(manifest.front, spectra.change_from(probe), probe)
    columns = np.eye(model.pipeline.width)
    parts, usual = [], np.zeros(len(columns))
    for head in manifest.heads:
        if has_trees(head.chain):
            head_change, head_usual = emit_trees([*manifest.front, *head.chain], spectra, probe)
        else:
            head_change, head_usual = emit_chain(head.chain, change, typical)
        placing = head.weight * columns[list(head.columns)]
        parts.append(head_change @ placing)
        usual += head_usual @ placing
    outputs = sum(parts[1:], parts[0]) + usual
    if model.calculator:
        outputs = _with_calculated(model.calculator, outputs)
    checks = _checks(manifest.checks, change, typical)
    checks["signal"] = 0 * mean(spectra) if named else _signal(manifest.checks, spectra)
    for part in manifest.checks.parts:
        own = _part_checks(part, change, typical, manifest.checks.max_widening)
        checks = {name: np.maximum(checks[name], own[name]) for name in checks}
    gated = gated_outputs(model, outputs, checks)
    wider = checks.pop("widening")  # an app may read the first four by their place
    return {"predictions": gated.pop("predictions"), **checks, **gated, "widening": wider}


def _with_calculated(calculator: Calculator, outputs: Rows) -> Rows:
    builder = outputs.builder
    columns = [builder.take(outputs, [at]) for at in range(outputs.shape[0])]
    values = [evaluate(each, [columns[at] for at in own]) for each, own in calculator.formulas]
    return builder.join([*columns[: calculator.first], *values, *columns[calculator.first :]])


def _checks(checks: Checks, change: Rows, typical: Floats) -> dict[str, Rows]:
    change, typical = emit_chain([Snv()] if checks.snv else [], change, typical)
    t2, q = pca_distances(change + (typical - checks.centre), checks.components, checks.weights)
    found = {"distance": t2 / checks.t2_limit, "residual": q / checks.q_limit}
    if (monitor := checks.monitor) is None:
        return {**found, "widening": 0 * t2 + 1}
    sketch = change @ monitor.directions.T + monitor.directions @ typical
    read = change @ monitor.guards.T + (monitor.guards @ typical + monitor.offsets)
    guards = [read.builder.take(read, [at]) for at in range(len(monitor.guards))]
    return {**found, "widening": widening(monitor, (sketch * sketch).reduced("sum"), guards)}


def _part_checks(
    part: PartChecks, change: Rows, typical: Floats, max_widening: float
) -> dict[str, Rows]:
    """The same readings as `JoinedProjection` takes from one part of a joined model."""
    change, typical = emit_chain(part.selection, change, typical)
    found = _checks(part.checks, *emit_chain(part.front, change, typical))
    wider = found["widening"]
    found["widening"] = where(wider <= part.checks.max_widening, wider, wider + max_widening)
    return {**found, "signal": _signal(part.checks, change.restored(typical))}


def _signal(checks: Checks, spectra: Rows) -> Rows:
    """Above 1 for a scan that is flat or far out of scale."""
    centred = spectra - mean(spectra)
    power = mean(spectra * spectra)
    out_of_scale = np.maximum(power / checks.max_power, checks.min_power / power)
    return np.maximum(out_of_scale, checks.min_variance / mean(centred * centred))


def _metadata(model: Model) -> dict[str, str]:
    card, wanted = describe(model), model.manifest.input
    if isinstance(wanted, FeatureInput):
        inputs = {"features": json.dumps(wanted.names)}
    else:
        axis, axis_unit, signal = wanted
        inputs = {"axis": json.dumps(axis.tolist()), "axis_unit": axis_unit, "signal": signal}
    return {
        "model": model.name,
        **inputs,
        "targets": json.dumps(card["targets"]),
        "instruments": json.dumps(card["instruments"]),
    }
