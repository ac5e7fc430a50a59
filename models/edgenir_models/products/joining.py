"""Joins models that were trained apart into one product."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from edgenir.inference.pipeline import Pipeline
from edgenir.model import Model
from edgenir.modelfile.facts import Provenance
from edgenir.modelfile.manifest import (
    Checks,
    FeatureInput,
    Head,
    Manifest,
    PartChecks,
    SpectrumInput,
    Target,
)
from edgenir.operators import Operator, Resample
from edgenir_converters.arguments import require_model
from edgenir_converters.building.assembly import make_probe
from edgenir_converters.building.limits import parse_limits, require_near
from edgenir_converters.building.provenance import stamped
from edgenir_devices.axes import convert_axis
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column
from edgenir_devices.signals import UNKNOWN, Floats
from edgenir_models.products.calculated import add_calculated, without_calculated
from edgenir_models.products.formulas import parse_formulas

MAX_PARTS = 16


def join(
    *models: Model, calculate: Sequence[str] = (), limits: Sequence[str] = (), name: str = "product"
) -> Model:
    """Join models into one that gives all their targets from one scan.

    Every target keeps its values, usual interval and limit. A scan must pass every part's checks,
    and the part that finds it most unusual widens all the intervals.

    Parameters
    ----------
    models
        Models of spectra from one kind of instrument. They may use different wavelengths. One
        model is enough, to give it calculated targets.
    calculate
        Further targets, each as `NAME = EXPRESSION`. How their inputs' errors go together is not
        known here, so their intervals allow for the worst case.
    limits
        What passes, for the targets in `calculate`.
    name
        The new model's name.

    Examples
    --------
    >>> import edgenir
    >>> from edgenir_models import train
    >>> scans = edgenir.load_tecator("train")
    >>> parts = [train(scans, each, method="pls", steps="snv") for each in ("fat", "protein")]
    >>> join(*parts, calculate=["fat per protein = fat / protein"], name="mince")
    <Model mince: fat, protein, fat per protein>
    """
    if not 1 <= len(models) <= MAX_PARTS:
        raise InputError(f"Give 1 to {MAX_PARTS} models to join.")
    for model in models:
        require_model(model, "join")
    _require_distinct([target for model in models for target in model.targets])
    if len(models) == 1:
        origin = stamped(models[0].manifest.origin, parent=models[0])
        joined = Model.of(models[0].manifest._replace(name=name, origin=origin))
    else:
        joined = Model.of(_joined([without_calculated(model) for model in models], name, models))
        joined = add_calculated(joined, [t for model in models for t in model.targets if t.formula])
    added = parse_formulas(calculate, joined.targets)
    if limits and not added:
        raise InputError("Here a limit is for a calculated target. The others keep their own.")
    parsed = parse_limits(limits, {target.name: () for target in added})
    joined = add_calculated(joined, [t._replace(limit=parsed.get(t.name)) for t in added])
    for target in joined.targets[len(joined.targets) - len(added) :]:
        if target.limit and target.calibrated:
            require_near(target.name, target.limit, *target.calibrated)
    return joined


def _require_distinct(targets: Sequence[Target]) -> None:
    for at, target in enumerate(targets):
        if find_column([each.name for each in targets[:at]], target.name):
            raise InputError(f"Two of the models give {target.name}. A product has each only once.")
    if sum(target.screen for target in targets) > 1:
        raise InputError("Two of the models have a screen. A product has one at most.")


def _joined(models: Sequence[Model], name: str, given: Sequence[Model]) -> Manifest:
    manifests = [model.manifest for model in models]
    for manifest in manifests:
        if isinstance(manifest.input, FeatureInput):
            raise InputError(f"{manifest.name} takes named features. Only spectra can be joined.")
        if manifest.variants:
            raise InputError(
                f"{manifest.name} has a correction for each instrument. Join the models as they "
                "were trained, and then update the product."
            )
    wanted, selections = _common_input(manifests)
    heads, targets = _heads_and_targets(models, selections)
    scan = _typical_scan(manifests, wanted)
    checks, lead = _checks(manifests, selections, scan)
    parts = [
        {
            "part": model.name,
            "targets": ", ".join(target.name for target in model.targets),
            "method": model.manifest.origin.get("method", "converted"),
            "checksum": model.checksum[:16],
        }
        for model in given
    ]
    changes = [f"{each.name}: {each.adjustment}" for each in manifests if each.adjustment]
    return Manifest(
        name,
        wanted,
        (),
        checks,
        heads,
        targets,
        make_probe(Pipeline((), checks, heads), heads, targets, scan),
        _common_instruments(models),
        stamped(Provenance(method="joined", parts=parts)),
        "; ".join(changes) or None,
        lead and lead.fingerprints,
    )


def _common_input(
    manifests: Sequence[Manifest],
) -> tuple[SpectrumInput, list[tuple[Operator, ...]]]:
    """Return an input with every part's wavelengths, and what picks each part's from it."""
    inputs = [manifest.spectrum for manifest in manifests]
    signals = sorted({each.signal for each in inputs})
    if len(signals) > 1:
        cure = "with --signal" if UNKNOWN in signals else "on one signal"
        raise InputError(f"The models' signals differ ({', '.join(signals)}). Train them {cure}.")
    unit = inputs[0].axis_unit
    axes = [convert_axis(each.axis, each.axis_unit, unit) for each in inputs]
    axis = max(axes, key=len)
    if not all(np.isin(each, axis).all() for each in axes):
        axis = reduce(np.union1d, axes)
    order = np.argsort(axis)
    selections: list[tuple[Operator, ...]] = []
    for own in axes:
        points = order[np.searchsorted(axis, own, sorter=order)][None]
        whole = np.array_equal(own, axis)
        selections.append(() if whole else (Resample(points, np.ones(points.shape)),))
    return SpectrumInput(axis, unit, signals[0]), selections


def _typical_scan(manifests: Sequence[Manifest], wanted: SpectrumInput) -> Floats:
    """Return the parts' probes laid over one another, with the widest on top."""
    scan = np.zeros(len(wanted.axis))
    for manifest in sorted(manifests, key=lambda each: np.ptp(each.input.axis)):
        axis = convert_axis(manifest.input.axis, manifest.input.axis_unit, wanted.axis_unit)
        order, covered = np.argsort(axis), (axis.min() <= wanted.axis) & (wanted.axis <= axis.max())
        scan[covered] = np.interp(
            wanted.axis[covered], axis[order], manifest.probe.inputs[0, order]
        )
    return scan[None]


def _heads_and_targets(
    models: Sequence[Model], selections: Sequence[tuple[Operator, ...]]
) -> tuple[tuple[Head, ...], tuple[Target, ...]]:
    """Number the output columns anew: first all the targets', and then the class screens'."""
    heads: list[Head] = []
    targets: list[Target] = []
    spare = sum(target.width for model in models for target in model.targets)
    for model, selection in zip(models, selections, strict=True):
        first, own = (sum(target.width for target in each) for each in (targets, model.targets))
        screens = model.pipeline.width - own
        places = [*range(first, first + own), *range(spare, spare + screens)]
        spare += screens
        for chain, columns, weight in model.manifest.heads:
            chain = (*selection, *model.manifest.front, *chain)
            heads.append(Head(chain, tuple(places[at] for at in columns), weight))
        targets += [
            target._replace(class_screens=tuple((c, places[at]) for c, at in target.class_screens))
            for target in model.targets
        ]
    return tuple(heads), tuple(targets)


def _checks(
    manifests: Sequence[Manifest], selections: Sequence[tuple[Operator, ...]], scan: Floats
) -> tuple[Checks, PartChecks | None]:
    """Return the product's checks, and the part that leads them, if one sees the plain scan."""
    parts: list[PartChecks] = []
    for manifest, selection in zip(manifests, selections, strict=True):
        own = manifest.checks._replace(parts=())
        parts.append(PartChecks(selection, manifest.front, own, manifest.fingerprints))
        before = (*selection, *manifest.front)
        parts += [p._replace(selection=(*before, *p.selection)) for p in manifest.checks.parts]
    plain = [part for part in parts if not (part.selection or part.front)]
    lead = max(plain, key=lambda part: part.checks.max_widening, default=None)
    checks = lead.checks if lead else _open_checks(scan, parts)
    return checks._replace(parts=tuple(part for part in parts if part is not lead)), lead


def _open_checks(scan: Floats, parts: Sequence[PartChecks]) -> Checks:
    """Return checks that refuse only what is flat or far out of scale, and leave all else."""
    points, power = scan.shape[1], float(np.mean(scan**2))
    return Checks(
        max_power=1e6 * power,
        min_variance=1e-6 * float(scan.var()),
        snv=False,
        centre=scan[0],
        components=np.full((1, points), points**-0.5),
        weights=np.zeros(1),
        t2_limit=1.0,
        q_limit=1e8 * power * points,
        max_widening=max(part.checks.max_widening for part in parts),
    )


def _common_instruments(models: Sequence[Model]) -> tuple[str, ...]:
    named = dict.fromkeys(name for model in models for name in model.manifest.instruments)
    common = tuple(name for name in named if all(model.suits(name) for model in models))
    if named and not common:
        raise InputError(
            f"The models are for different instruments ({', '.join(named)}). "
            "Validate or transfer them to one, and join them then."
        )
    return common
