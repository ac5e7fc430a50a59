"""Puts fitted heads, checks and targets together as a verified model."""

from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from edgenir.inference.pipeline import T2, Pipeline
from edgenir.model import Model
from edgenir.modelfile.facts import Provenance
from edgenir.modelfile.manifest import (
    Checks,
    FeatureInput,
    Head,
    Manifest,
    Probe,
    SpectrumInput,
    Target,
)
from edgenir.operators import Affine, Detrend, Network, Operator, Snv, run
from edgenir.version import __version__
from edgenir_converters.building.checks import fit_checks
from edgenir_converters.building.columns import Table
from edgenir_converters.building.corruption import tighten_q_limit
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.feature_checks import fit_feature_checks
from edgenir_converters.building.fingerprints import take_fingerprints
from edgenir_converters.building.monitor import fit_monitor, max_widening
from edgenir_converters.building.simca import fit_class_screens
from edgenir_converters.folding import fold
from edgenir_devices.axes import convert_axis
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

# A model's front, checks and heads.
_Parts: TypeAlias = tuple[tuple[Operator, ...], Checks, tuple[Head, ...]]

_FAINTEST = 0.2  # of the faintest calibration scan's amplitude
_WEAKEST = 0.4  # of the lowest calibration scan's level
_CHECK_TOLERANCE = 0.01  # of a check's limit
# These are shares of the model's error.
_FLOAT_TOLERANCE = 0.01
_INTEGER_TOLERANCE = 0.25  # integer kernels round differently by processor
_TOLERANCES = {
    **dict.fromkeys(("float32", "float16", "int8-weights"), _FLOAT_TOLERANCE),
    "int8": 0.7,  # one step of the coarsest output that can pass the precision gate
}


def run_heads(heads: Sequence[Head], rows: Floats, width: int = 0) -> Floats:
    """Return the model's outputs, in at least `width` columns, without its checks."""
    outputs = np.zeros((len(rows), max(width, *(1 + max(head.columns) for head in heads))))
    for head in heads:
        outputs[:, head.columns] += head.weight * run(head.chain, rows)
    return outputs


def build_model(
    name: str,
    data: Dataset,
    heads: Sequence[Head],
    targets: tuple[Target, ...],
    origin: Provenance,
) -> Model:
    """Fold the heads, fit the outlier checks on `data`, and pack both as a verified model.

    Each head's chain starts from `data.X`. Every model, trained or converted, is built here.
    """
    wanted: SpectrumInput | FeatureInput
    if data.features:
        wanted = FeatureInput(data.features)
        front, checks, folded = _for_features(data, heads)
    else:
        spectra = data.spectra
        wanted = SpectrumInput(spectra.axis, spectra.axis_unit, spectra.signal)
        front, checks, folded = _for_spectra(data, heads)
        if not all(target.screen for target in targets):
            checks, targets = _with_monitor(data, front, checks, folded, targets)
        screens, targets = fit_class_screens(data, front, targets)
        folded += tuple(screens)
    probe = make_probe(Pipeline(front, checks, folded), folded, targets, data.X)
    origin = {**origin, "made_by": f"edgenir {__version__}"}
    return Model.of(
        Manifest(
            name, wanted, front, checks, folded, targets, probe, instruments_of(data.table), origin
        )._replace(fingerprints=take_fingerprints(data.X))
    )


def instruments_of(table: Table) -> tuple[str, ...]:
    """Return the instruments that the scans name."""
    names = table.instruments if isinstance(table, Spectra) else None
    return tuple(sorted({name.strip() for name in names or ()} - {""}))


def for_instrument(model: Model, instrument: str | None) -> Model:
    """Return an updated model with one instrument's correction alone, and without its history."""
    manifest, names = model.manifest, [name for name in model.variants if name]
    if not manifest.history and not manifest.variants:
        return model
    if instrument is None and len(names) > 1:
        raise InputError(
            f"The model has a correction for each of {', '.join(names[:8])}. "
            "Say which instrument this is for."
        )
    instrument = instrument or "".join(names)
    if not model.suits(instrument):
        listed = ", ".join(manifest.instruments)
        raise InputError(f"The model is for {listed}, and not for {instrument}.")
    own = model.variant(instrument)
    heads, measured = own.manifest.heads, [each for each in model.targets if not each.formula]
    return Model.of(
        own.manifest._replace(
            probe=make_probe(own.pipeline, heads, measured, manifest.probe.inputs),
            instruments=(instrument,) if names else manifest.instruments,
            history=None,
        )
    )


def _for_spectra(data: Dataset, heads: Sequence[Head]) -> _Parts:
    front = _shared_front([head.chain for head in heads])
    prepared = run(front, data.X)
    example = prepared[:1]
    folded = tuple(head._replace(chain=fold(head.chain[len(front) :], example)) for head in heads)
    snv = all(isinstance(head.chain[0], Snv) for head in folded)
    checks = fit_checks(data.X, prepared, data.groups, snv, partial(run_heads, folded))
    checks = tighten_q_limit(checks, front, data.X)
    if not snv and not front:
        # On unnormalised spectra, a nearly flat line can lie within T² and Q, whatever its shape.
        floor = _FAINTEST**2 * float(data.X.var(axis=1).min())
        checks = checks._replace(min_variance=max(floor, checks.min_variance))
    if data.spectra.signal not in ("counts", "raman"):  # whose level follows the exposure
        # Scaled or differentiated, another product or signal can look like the calibration.
        checks = checks._replace(min_power=_WEAKEST**2 * float(np.mean(data.X**2, axis=1).min()))
    return front, checks, folded


def _with_monitor(
    data: Dataset,
    front: tuple[Operator, ...],
    checks: Checks,
    heads: Sequence[Head],
    targets: tuple[Target, ...],
) -> tuple[Checks, tuple[Target, ...]]:
    nm = convert_axis(data.spectra.axis, data.spectra.axis_unit, "nm")
    # A baseline that the model is blind to is not held against a scan.
    blind = checks.components[checks.weights == 0]
    visible = Detrend(blind.T, blind)
    prepare = partial(run, (*front, Snv() if checks.snv else visible))
    predict = partial(run_heads, heads)
    monitor, targets = fit_monitor(data.X, nm, data.groups, prepare, predict, targets)
    monitor = monitor._replace(
        directions=visible(monitor.directions), guards=visible(monitor.guards)
    )
    return checks._replace(monitor=monitor, max_widening=max_widening(targets)), targets


def _for_features(data: Dataset, heads: Sequence[Head]) -> _Parts:
    scaling, checks = fit_feature_checks(data)
    unscaling = Affine(1 / scaling.scale, -scaling.offset / scaling.scale)

    def after_scaling(chain: tuple[Operator, ...]) -> tuple[Operator, ...]:
        if isinstance(chain[0], Affine) and np.array_equal(chain[0](data.X), scaling(data.X)):
            return chain[1:]
        return fold((unscaling, *chain), scaling(data.X[:1]))

    return (scaling,), checks, tuple(h._replace(chain=after_scaling(h.chain)) for h in heads)


def _shared_front(chains: Sequence[tuple[Operator, ...]]) -> tuple[Operator, ...]:
    """What all heads do first, up to the last operator that the checks could not ride through."""
    front: list[Operator] = []
    for first, *others in zip(*chains, strict=False):
        if not first.spectral or any(other is not first for other in others):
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
    """Return a test scan with the model's answers, which each load must repeat.

    The probe is a mean of scans, so that a model file gives away no single sample.
    """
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
    tolerance += [_CHECK_TOLERANCE * max(1, each) for each in expected[0, len(tolerance) :]]
    return Probe(inputs, expected, np.array(tolerance) + 1e-6 * np.abs(expected[0]))


def _typical_error(target: Target) -> float:
    if target.calibrated is None:
        return 0.2  # of a probability, or of a screen's limit
    low, high = target.calibrated
    return max(target.metrics.get("rmse") or (high - low) / 50, 1e-6 * (high - low))
