"""Tests an exported graph as its user will run it: on the bare runtime, with default settings."""

import numpy as np

from edgenir.inference.pipeline import OUTPUTS, T2, WIDENING
from edgenir.model import Model
from edgenir.modelfile.manifest import Manifest
from edgenir.operators import Snv, run
from edgenir_converters.export.trees import has_trees
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats
from edgenir_devices.stderr import native_stderr_silenced

_TRIAL_SCANS = 48
_TRIAL_SCANS_FOR_TREES = 1000  # a wrong branch shows on few scans
_WIDEST_TRIAL = 2.0  # in the calibration's standard deviations
_WAVES = 256
_WIDENING_TOLERANCE = 0.05
_CALCULATED_TOLERANCE = 0.5  # of its half-width; its inputs are held to their own tolerances


def verify_export(model: Model, graph_format: str, content: bytes) -> None:
    scans = _trial_scans(model.manifest)
    table, tolerance = model.pipeline.table(scans), model.manifest.probe.tolerance
    if calculator := model.calculator:
        table = calculator.many(table)
        margins = [t.interval.margin for t in model.targets if t.formula and t.interval]
        place = OUTPUTS - T2 + calculator.first
        tolerance = np.insert(tolerance, place, _CALCULATED_TOLERANCE * np.array(margins))
    wanted = table[T2:].T
    try:
        found = _run(graph_format, content, scans)
    except Exception as error:  # the engines' errors share no narrower base
        raise ModelError(f"The exported graph does not run ({error}).") from error
    readings = np.hstack([found["distance"], found["residual"], found["raw"]])
    wanted = wanted[:, : readings.shape[1]]
    gaps = np.abs(readings - wanted) / tolerance[: readings.shape[1]]
    widths = np.abs(found["widening"][:, 0] / table[WIDENING] - 1) / _WIDENING_TOLERANCE
    gaps = np.column_stack([gaps, widths])
    trusted = (wanted[:, : OUTPUTS - T2] <= 1).all(axis=1) & np.isfinite(wanted).all(axis=1)
    trusted |= np.arange(len(scans)) == 0  # the probe itself
    if not (worst := gaps[trusted].max()) <= 1:
        raise ModelError(
            f"As one {graph_format} graph in float32, the model's answers move {worst:.3g} times "
            "as far as its probe allows, so no file is written. An int8 network exports to its "
            "own format, and a kernel model needs more regularisation."
        )


def _trial_scans(manifest: Manifest) -> Floats:
    """The probe, and simulated scans that vary about it as the calibration's did."""
    probe, checks = manifest.probe.inputs[:1], manifest.checks
    front = manifest.front
    if checks.parts and not checks.weights.any():  # a joined model that leaves all to its parts
        part = checks.parts[0]
        front, checks = (*front, *part.selection, *part.front), part.checks
    front = (*front, Snv()) if checks.snv else front
    # The components describe prepared spectra. Small waves, sent through the front, lead back.
    orders = np.arange(min(_WAVES, probe.size))
    waves = 1e-6 * probe.std() * np.cos(np.outer(orders, np.linspace(0, np.pi, probe.size)))
    effects = run(front, probe + waves) - run(front, probe)
    seen = checks.weights > 0
    spreads = checks.components[seen] / np.sqrt(checks.weights[seen])[:, None]
    directions = spreads @ np.linalg.pinv(effects, 1e-4) @ waves
    trees = any(has_trees(head.chain) for head in manifest.heads)
    count = _TRIAL_SCANS_FOR_TREES if trees else _TRIAL_SCANS
    scores = np.random.default_rng(0).normal(size=(count, len(directions)))
    scans = probe + np.linspace(0, _WIDEST_TRIAL, count)[:, None] * scores @ directions
    rounded: Floats = scans.astype(np.float32).astype(np.float64)
    return rounded


def _run(graph_format: str, content: bytes, scans: Floats) -> dict[str, Floats]:
    """Each output, with a row for each scan."""
    rows = scans.astype(np.float32)[:, None]
    with native_stderr_silenced():
        if graph_format == "onnx":
            from edgenir.engines.onnx import onnxruntime

            session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
            names = [output.name for output in session.get_outputs()]
            answers = [
                dict(zip(names, session.run(names, {"spectrum": row}), strict=True)) for row in rows
            ]
        else:
            from ai_edge_litert.interpreter import Interpreter

            runner = Interpreter(model_content=content).get_signature_runner()
            answers = [runner(spectrum=row) for row in rows]
    return {name: np.vstack([answer[name] for answer in answers]) for name in answers[0]}
