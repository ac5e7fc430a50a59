"""From a model trained elsewhere to a model file that is proved to give the same answers."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

from edgenir.engines import GRAPH_FORMATS
from edgenir.model import Model
from edgenir.modelfile.facts import Provenance
from edgenir.modelfile.manifest import Head, Limit, Target
from edgenir.operators import Network, Operator, run
from edgenir_converters.arguments import as_list
from edgenir_converters.building.assembly import build_model, run_heads
from edgenir_converters.building.dataset import MIN_SAMPLES, Dataset
from edgenir_converters.building.gross_errors import without_spoilt
from edgenir_converters.building.leakage import drop_training_samples, on_grid_of
from edgenir_converters.building.limits import parse_limits, require_detectable, require_near_range
from edgenir_converters.building.provenance import stamped
from edgenir_converters.building.targets import HeldOut, calibrate_targets
from edgenir_converters.export.whole import export
from edgenir_converters.importers import outputs
from edgenir_converters.importers.dispatch import import_source
from edgenir_converters.importers.proof import prove_same_answers
from edgenir_converters.importers.sources import load_source
from edgenir_converters.notices import log
from edgenir_converters.preprocessing import (
    describe_steps,
    fit_steps,
    parse_steps,
    take_leading_crops,
)
from edgenir_converters.quantization import DRIFT_TOLERANCE
from edgenir_converters.quantization.graph import open_graph
from edgenir_converters.quantization.input_scaling import lift_scaling
from edgenir_converters.quantization.selection import select_precision
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

__all__ = ["convert", "export"]

_LIFT_ROWS = 32


def convert(
    source: Any,
    data: Spectra,
    targets: str | Sequence[str],
    *,
    validation: Spectra | None = None,
    steps: str | None = None,
    to: str | None = None,
    precision: str | None = None,
    tolerance: float = DRIFT_TOLERANCE,
    classes: Sequence[str] = (),
    output_scales: Sequence[tuple[float, float]] = (),
    output_log: str | None = None,
    limits: Sequence[str] = (),
    units: Mapping[str, str] = {},
    group: str | None = None,
    allow_pickle_to_run_code: bool = False,
    name: str = "model",
) -> Model:
    """Turn a model that was trained elsewhere into a model file with the same answers.

    Parameters
    ----------
    source
        A path, a Keras model, or a fitted scikit-learn estimator or pipeline.
    data, targets
        The spectra that it was trained on, with their points in the same order, and the columns
        that hold their reference values.
    validation
        Samples that it never saw. Intervals and limits need them.

    The other parameters are the options of `edgenir convert`.

    Examples
    --------
    >>> import edgenir
    >>> from sklearn.cross_decomposition import PLSRegression
    >>> data, unseen = edgenir.load_tecator("train"), edgenir.load_tecator("test")
    >>> pls = PLSRegression(12).fit(data.values, list(map(float, data.columns["fat"])))
    >>> convert(pls, data, "fat", validation=unseen, name="mince")
    <Model mince: fat>
    """
    if to not in (None, *GRAPH_FORMATS) or not 0 < tolerance < np.inf:
        raise InputError(f"`to` is {' or '.join(GRAPH_FORMATS)}, and `tolerance` is above 0.")
    if isinstance(source, str | PathLike):
        source = load_source(Path(source), allow_pickle_to_run_code)
    names = as_list(targets)
    classes = list(map(str, classes))
    parsed, spectra = take_leading_crops(parse_steps(steps or ""), data)
    labelled = partial(Dataset.from_table, targets=names, group=group, units=units)
    calibration = _enough(labelled(spectra, classes=bool(classes)))
    before = fit_steps(parsed, calibration.spectra)
    rows = _prepared(before, calibration)
    imported = import_source(source, rows, spectra.axis, to)

    raw = run_heads(imported.heads, rows)
    if classifies := outputs.gives_classes(imported, calibration, raw):
        as_classes = labelled(spectra, classes=True)
        calibration, after = outputs.match_classes(imported, as_classes, raw, classes)
    else:
        after = outputs.match_numbers(imported, calibration, raw, output_scales, output_log)
    parsed_limits = parse_limits(limits, {each.name: each.classes for each in calibration.targets})
    require_near_range(parsed_limits, calibration)
    origin = Provenance(
        source=imported.name,
        steps=describe_steps(parsed),
        samples=calibration.samples,
        scans=len(calibration),
    )
    origin = stamped(
        origin | cast(Provenance, imported.notes), calibration.X, calibration.references
    )
    unseen = None
    if validation is not None:
        offered = labelled(on_grid_of(spectra, validation), classes=classifies)
        if classifies:
            offered = outputs.with_classes(offered, calibration.targets[0].classes)
        unseen = drop_training_samples(offered, calibration, group)
        origin["left_out_of_validation"] = len(offered) - len(unseen)

    heads = outputs.extend_heads(imported.heads, before, after)
    # A whole model file is proved, in float, so that the proof covers folding and storing too.
    exact = build_model(name, calibration, heads, _targets(calibration, heads, unseen, {}), origin)
    origin["same_answers"] = prove_same_answers(exact, calibration.spectra, imported, before, after)
    if unseen is not None:
        unseen = without_spoilt(unseen, exact, _answered(heads, unseen))
    if imported.is_network and _has_float_weights(imported.heads[0].chain[-1]):
        scored = calibration if unseen is None else unseen
        heads[0], origin["precisions"] = _quantized(
            heads[0], calibration, scored, precision, tolerance
        )
    elif precision not in (None, "float32"):
        raise InputError("--precision is for a float neural network, and this model is not one.")
    calibrated = _targets(calibration, heads, unseen, parsed_limits)
    require_detectable(calibrated)
    _tell(calibrated)
    return build_model(name, calibration, heads, calibrated, origin)


def _enough(data: Dataset) -> Dataset:
    if data.samples < MIN_SAMPLES:
        raise InputError(
            f"The data hold {data.samples} physical samples, and the checks take at least "
            f"{MIN_SAMPLES}. Give the spectra that the model was trained on."
        )
    return data


def _prepared(steps: Sequence[Operator], data: Dataset) -> Floats:
    with np.errstate(all="ignore"):
        rows = run(steps, data.X)
    if not np.isfinite(rows).all():
        raise InputError("The steps leave values that are not finite. Check their order.")
    return rows


def _quantized(
    head: Head, data: Dataset, scored: Dataset, precision: str | None, tolerance: float
) -> tuple[Head, list[dict[str, object]]]:
    (network,) = [operator for operator in head.chain if isinstance(operator, Network)]
    at = head.chain.index(network)
    before, after = head.chain[:at], head.chain[at + 1 :]
    scans = data.X
    scaling, network = lift_scaling(network, run(before, scans[:: -(-len(scans) // _LIFT_ROWS)]))
    before = (*before, *scaling)
    chosen = select_precision(
        network,
        before,
        after,
        scans,
        scored,
        precision=precision,
        tolerance=tolerance,
        every_variant=True,
    )
    return head._replace(chain=(*before, chosen.network, *after)), chosen.table


def _has_float_weights(operator: Operator) -> bool:
    if not isinstance(operator, Network) or operator.precision != "float32":
        return False
    return any(node.weights for node in open_graph(operator).nodes)


def _answered(heads: list[Head], samples: Dataset) -> HeldOut:
    return HeldOut(samples, run_heads(heads, samples.X), "separate validation set")


def _targets(
    data: Dataset, heads: list[Head], unseen: Dataset | None, limits: Mapping[str, Limit]
) -> tuple[Target, ...]:
    def validated(samples: Dataset) -> tuple[Target, ...]:
        return calibrate_targets(data, _answered(heads, samples), limits)

    if unseen is not None:
        return validated(unseen)
    # Its own training data cannot show that a model is good, but can show that it is not.
    pairs = zip(calibrate_targets(data, None, {}), validated(data), strict=True)
    return tuple(target._replace(useless=fitted.useless) for target, fitted in pairs)


def _tell(targets: tuple[Target, ...]) -> None:
    if targets[0].interval is None:
        log.warning(
            "Without --validation the model has no interval and no limit, so gives no verdict."
        )
    if useless := [target.name for target in targets if target.useless]:
        log.warning(
            f"The source itself does not predict {', '.join(useless)} from these spectra. Check "
            "that --steps repeats its preprocessing, that --target follows the order of its "
            "outputs, and whether they need --output-scale."
        )
