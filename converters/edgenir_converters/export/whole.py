"""Preprocessing, heads and checks in one graph, tested against the model before it is written."""

import json
from os import PathLike
from pathlib import Path

import numpy as np

from edgenir.description import describe
from edgenir.engines import GRAPH_FORMATS
from edgenir.files import write_atomically
from edgenir.inference.pipeline import DISTANCE, OUTPUTS
from edgenir.model import Model
from edgenir.modelfile.manifest import Checks, Manifest
from edgenir.operators import Network, Snv
from edgenir_converters.export.emitters import Rows, emit_chain, mean
from edgenir_converters.export.onnx_builder import OnnxBuilder
from edgenir_converters.export.running import run_exported
from edgenir_converters.export.tflite_builder import TfliteBuilder
from edgenir_devices.errors import InputError, ModelError
from edgenir_devices.signals import Floats

_TRIAL_SCANS = 32


def export(model: Model, path: str | PathLike[str]) -> None:
    """The file's suffix, .onnx or .tflite, chooses the format."""
    graph_format = Path(path).suffix.lower().removeprefix(".")
    if graph_format not in GRAPH_FORMATS:
        raise InputError(f"The file's name must end in .onnx or .tflite, and it is {path}.")
    manifest = model.manifest
    operators = [operator for head in manifest.heads for operator in head.chain]
    networks = [operator for operator in operators if isinstance(operator, Network)]
    make_builder = OnnxBuilder if graph_format == "onnx" else TfliteBuilder
    builder = make_builder(len(manifest.input.axis), networks)
    content = builder.finish(_outputs(model, builder.input), _metadata(model))
    _verify(model, graph_format, content)
    write_atomically(Path(path), content)


def _outputs(model: Model, spectra: Rows) -> dict[str, Rows]:
    manifest = model.manifest
    typical = manifest.probe.inputs[0].astype(np.float32).astype(np.float64)
    change, typical = emit_chain(manifest.front, spectra - typical, typical)
    columns = np.eye(model.pipeline.width)
    parts, usual = [], np.zeros(len(columns))
    for head in manifest.heads:
        head_change, head_usual = emit_chain(head.chain, change, typical)
        placing = head.weight * columns[list(head.columns)]
        parts.append(head_change @ placing)
        usual += head_usual @ placing
    return {
        "predictions": sum(parts[1:], parts[0]) + usual,
        **_distances(manifest.checks, change, typical),
        "signal": _signal(manifest.checks, spectra),
    }


def _distances(checks: Checks, change: Rows, typical: Floats) -> dict[str, Rows]:
    change, typical = emit_chain([Snv()] if checks.snv else [], change, typical)
    centred = change + (typical - checks.centre)
    scores = centred @ checks.components.T
    rest = centred - scores @ checks.components
    return {
        "distance": (scores * scores) @ (checks.weights[:, None] / checks.distance_limit),
        "residual": (rest * rest).reduced("sum") / checks.residual_limit,
    }


def _signal(checks: Checks, spectra: Rows) -> Rows:
    """Above 1 for a scan that is flat or far out of scale."""
    centred = spectra - mean(spectra)
    too_large = mean(spectra * spectra) / checks.most_power
    return np.maximum(too_large, checks.least_variance / mean(centred * centred))


def _metadata(model: Model) -> dict[str, str]:
    axis, axis_unit, signal = model.manifest.input
    card = describe(model)
    return {
        "model": model.name,
        "model_checksum": model.checksum,
        "axis": json.dumps(axis.tolist()),
        "axis_unit": axis_unit,
        "signal": signal,
        "targets": json.dumps(card["targets"]),
        "instruments": json.dumps(card["instruments"]),
    }


def _verify(model: Model, graph_format: str, content: bytes) -> None:
    scans = _trial_scans(model.manifest)
    wanted = model.pipeline.table(scans)[DISTANCE:].T
    try:
        found = run_exported(graph_format, content, scans)
    except Exception as error:  # the engines' errors share no narrower base
        raise ModelError(f"The exported graph does not run ({error}).") from error
    readings = np.hstack([found["distance"], found["residual"], found["predictions"]])
    allowed = np.tile(model.manifest.probe.tolerance, (len(scans), 1))
    checks = slice(OUTPUTS - DISTANCE)
    allowed[:, checks] *= np.maximum(1, wanted[:, checks])
    gaps = np.abs(readings - wanted)
    sound = np.isfinite(wanted).all(axis=1)
    if not (gaps <= allowed)[sound].all():
        worst = (gaps / allowed)[sound].max()
        raise ModelError(
            f"As one float32 {graph_format} graph, the model's answers move {worst:.3g} times as "
            "far as its probe allows, so no file is written. If it holds an int8 network, export "
            "to that network's own format, or build it with --precision int8-weights."
        )


def _trial_scans(manifest: Manifest) -> Floats:
    """The probe, and simulated scans that vary about it as the calibration's did."""
    probe, checks = manifest.probe.inputs[:1], manifest.checks
    random = np.random.default_rng(0)
    seen = checks.weights > 0
    if checks.components.shape[1] == probe.size and not manifest.front:
        scores = random.normal(size=(_TRIAL_SCANS, seen.sum())) / np.sqrt(checks.weights[seen])
        changes = scores @ checks.components[seen] * (probe.std() if checks.snv else 1)
    else:  # the components describe prepared spectra, and cannot be led back to scans
        waves = np.cos(np.outer(np.arange(8), np.linspace(0, np.pi, probe.size)))
        changes = 1e-3 * probe.std() * random.normal(size=(_TRIAL_SCANS, len(waves))) @ waves
    scans: Floats = np.vstack([probe, probe + changes]).astype(np.float32).astype(np.float64)
    return scans
