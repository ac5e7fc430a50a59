"""From a trained network to the one graph that ships: build, measure, gate and choose."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from edgenir.modelfile.manifest import target_columns
from edgenir.operators import Network, Operator, run
from edgenir.timing import interleaved_seconds
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.quantization import DRIFT_TOLERANCE, PRECISIONS, gate
from edgenir_converters.quantization.variants import VariantBuilder, integer_input_range
from edgenir_devices.errors import InputError, ModelError
from edgenir_devices.signals import Floats

_HOPELESS = 4.0  # a full int8 drift ratio that keeping a few layers in float will not mend
_UNDISTURBED = 0.1  # this quantile of the times is steady on a busy machine


class Quantized(NamedTuple):
    """`table` has a row for each precision that was tried, for the model card."""

    network: Network
    table: list[dict[str, object]]


def select_precision(
    network: Network,
    before: Sequence[Operator],
    after: Sequence[Operator],
    calibration: Floats,
    scored: Dataset,
    *,
    precision: str | None = None,
    tolerance: float = DRIFT_TOLERANCE,
    every_variant: bool = False,
) -> Quantized:
    """Build a float `network` at each precision, and keep the smallest that gives its answers.

    `before` turns spectra into its inputs, and `after` its outputs into the model's. Ranges and
    drift come from the `calibration` spectra alone; `scored` gives the float RMSE that drift is
    measured in, and the table's errors. With `every_variant`, all are built and timed.
    """
    if precision not in (None, *PRECISIONS):
        raise InputError(f"There is no precision {precision!r}. They are: {', '.join(PRECISIONS)}.")
    inputs, scored_inputs = run(before, calibration), run(before, scored.X)
    errors = gate.float_errors(scored, run([network, *after], scored_inputs))
    trials = np.clip(gate.trial_inputs(inputs), *integer_input_range(inputs))
    exact = run([network, *after], trials)

    @cache
    def drift_ratio(candidate: Network) -> float:
        rounded = run([candidate, *after], trials)
        return gate.drift_ratio(exact, rounded, scored.targets, errors, tolerance)

    build = VariantBuilder(network, inputs, drift_ratio)
    built: dict[str, Network | None] = {"float32": network}
    for name in [precision] if precision else PRECISIONS:
        drift_ratios = {name: drift_ratio(variant) for name, variant in built.items() if variant}
        if name not in built and (
            precision or every_variant or _can_win(network.format, name, drift_ratios)
        ):
            built[name] = _attempt(build, name, trials)
    variants = {
        name: gate.QuantizedVariant(graph, drift_ratio(graph))
        for name, graph in built.items()
        if graph
    }
    if precision:
        chosen = _forced(variants.get(precision), precision, tolerance)
    else:
        others = list(variants.values())
        chosen = gate.choose(variants["float32"], others, two_dimensional=inputs.ndim > 2)
    graphs = [variant.network for variant in variants.values()]
    # A time differs from run to run, and a trained model's file must not.
    times = _milliseconds(graphs, trials[:1]) if every_variant else [{}] * len(graphs)
    table: list[dict[str, object]] = [
        {
            "precision": name,
            "bytes": len(variant.network.graph),
            **time,
            **_errors(scored, run([variant.network, *after], scored_inputs)),
            "strain": _rounded(variant.drift_ratio),
            "gate": "chosen" if variant is chosen else _verdict(variant),
        }
        for (name, variant), time in zip(variants.items(), times, strict=True)
    ]
    unbuilt = {**dict.fromkeys(table[0]), "gate": "cannot be built"}
    table += [{**unbuilt, "precision": name} for name in built if name not in variants]
    return Quantized(chosen.network, table)


def _can_win(engine: str, precision: str, drift_ratios: dict[str, float]) -> bool:
    if gate.is_slow(engine, precision):
        return False
    if precision == "int8-mixed":
        return drift_ratios.get("int8", 0) < _HOPELESS
    return precision != "float16" or drift_ratios.get("int8-weights", np.inf) > 1


def _attempt(build: VariantBuilder, precision: str, trials: Floats) -> Network | None:
    """None if the format's quantizer or engine lacks one of the layers at this precision."""
    try:
        network = build(precision)
        network(trials[:1])
    except Exception:  # their errors share no narrower base
        return None
    return network


def _forced(
    variant: gate.QuantizedVariant | None, precision: str, tolerance: float
) -> gate.QuantizedVariant:
    if variant is None or not np.isfinite(variant.drift_ratio):
        raise ModelError(
            f"As {precision}, this network cannot be built, or gives constant or no answers. "
            "Leave out --precision to have one chosen."
        )
    if not variant.passes:
        needed = np.ceil(100 * variant.drift_ratio * tolerance) / 100
        raise ModelError(
            f"{precision} fails the precision gate: it moves the answers "
            f"{variant.drift_ratio:.2f} times as far as --tolerance {tolerance:g} allows. "
            "Leave out --precision to have one chosen, "
            f"or accept the loss with --tolerance {needed:g}."
        )
    return variant


def _errors(data: Dataset, outputs: Floats) -> dict[str, float | None]:
    errors = {}
    rmses = gate.float_errors(data, outputs)
    for at, columns in enumerate(target_columns(data.targets)):
        target = data.targets[at]
        if target.classes:
            wrong = outputs[:, columns].argmax(axis=1) != data.references[:, at]
            errors[f"{target.name} % wrong"] = _rounded(100 * wrong.mean())
        else:
            errors[f"{target.name} RMSE"] = _rounded(rmses[at])
    return errors


def _milliseconds(graphs: Sequence[Network], scan: Floats) -> list[dict[str, float | None]]:
    times = interleaved_seconds([partial(graph, scan) for graph in graphs])
    return [{"milliseconds": _rounded(1e3 * np.quantile(each, _UNDISTURBED))} for each in times]


def _verdict(variant: gate.QuantizedVariant) -> str:
    if not variant.passes:
        return "fails"
    slow = gate.is_slow(variant.network.format, variant.network.precision)
    return "passes, slower" if slow else "passes"


def _rounded(figure: float) -> float | None:
    return float(f"{figure:.4g}") if np.isfinite(figure) else None
