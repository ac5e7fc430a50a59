"""Puts fitted heads, checks and targets together as a verified model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgenir import operators as op
from edgenir.inference.pipeline import T2, Pipeline
from edgenir.model import Model
from edgenir.modelfile.manifest import Head, Manifest, Probe, SpectrumInput, Target
from edgenir.operators import (
    Network,
    Operator,
    Snv,
    run,
)
from edgenir.version import __version__
from edgenir_converters.building.checks import fit_checks
from edgenir_converters.building.corruption import tighten_q_limit
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.folding import fold
from edgenir_devices.signals import Floats

_KEEP_A_SPECTRUM = (
    *(op.Resample, op.Filter, op.Affine, op.Detrend, op.AsymmetricBaseline),
    *(op.Snv, op.ConvertSignal, op.Divide, op.MinMax, op.Normalize),
)
_CHECK_TOLERANCE = 0.01  # of a check's limit
# These are shares of the model's error.
_FLOAT_TOLERANCE = 0.01
_INTEGER_TOLERANCE = 0.25  # integer kernels round differently by processor
_TOLERANCES = {
    **dict.fromkeys(("float32", "float16", "int8-weights"), _FLOAT_TOLERANCE),
    "int8": 0.7,  # one step of the coarsest output that can pass the precision gate
}


def run_heads(heads: Sequence[Head], rows: Floats) -> Floats:
    """The model's outputs, without its checks."""
    outputs = np.zeros((len(rows), 1 + max(max(head.columns) for head in heads)))
    for head in heads:
        outputs[:, head.columns] += head.weight * run(head.chain, rows)
    return outputs


def build_model(
    name: str,
    data: Dataset,
    heads: Sequence[Head],
    targets: tuple[Target, ...],
    origin: Mapping[str, Any],
) -> Model:
    """Each head's chain starts from `data`'s spectra, which are also the checks' calibration."""
    spectra = data.spectra
    front = _shared_front([head.chain for head in heads])
    prepared = run(front, spectra.values)
    example = prepared[:1]
    folded = tuple(head._replace(chain=fold(head.chain[len(front) :], example)) for head in heads)
    snv = all(isinstance(head.chain[0], Snv) for head in folded)
    checks = fit_checks(
        spectra.values, prepared, data.groups, snv, lambda rows: run_heads(folded, rows)
    )
    checks = tighten_q_limit(checks, front, spectra.values)
    return Model.of(
        Manifest(
            name=name,
            input=SpectrumInput(spectra.axis, spectra.axis_unit, spectra.signal),
            front=front,
            checks=checks,
            heads=folded,
            targets=targets,
            probe=make_probe(Pipeline(front, checks, folded), folded, targets, spectra.values),
            instruments=tuple(sorted({name.strip() for name in spectra.instruments or ()} - {""})),
            origin={**origin, "made_by": f"edgenir {__version__}"},
        )
    )


def _shared_front(chains: Sequence[tuple[Operator, ...]]) -> tuple[Operator, ...]:
    """What all heads do first, up to the last operator that the checks could not ride through."""
    front: list[Operator] = []
    for first, *others in zip(*chains, strict=False):
        if not isinstance(first, _KEEP_A_SPECTRUM) or any(other is not first for other in others):
            break
        front.append(first)
    front = front[: min(map(len, chains)) - 1]
    while front and front[-1].linear:
        front.pop()
    if front and isinstance(front[-1], Snv):
        front.pop()
    return tuple(front)


def make_probe(
    pipeline: Pipeline, heads: Sequence[Head], targets: Sequence[Target], scans: Floats
) -> Probe:
    """The probe is a mean of scans, so that a model file gives away no single sample."""
    inputs = scans.mean(axis=0, keepdims=True)
    if not np.isfinite(pipeline.table(inputs)).all():
        inputs = np.median(scans, axis=0, keepdims=True)
    expected = pipeline.table(inputs)[T2:].T
    networks = [each for head in heads for each in head.chain if isinstance(each, Network)]
    shares = [_TOLERANCES.get(network.precision, _INTEGER_TOLERANCE) for network in networks]
    share = max(shares, default=_FLOAT_TOLERANCE)
    tolerance = [_CHECK_TOLERANCE * max(1, check) for check in expected[0, :2]]
    for target in targets:
        tolerance += [share * _typical_error(target)] * target.width
    return Probe(inputs, expected, np.array(tolerance) + 1e-6 * np.abs(expected[0]))


def _typical_error(target: Target) -> float:
    if target.calibrated is None:
        return 0.2  # of a probability, or of a screen's limit
    low, high = target.calibrated
    return max(target.metrics.get("rmse") or (high - low) / 50, 1e-6 * (high - low))
