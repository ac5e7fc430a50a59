"""The model card: what a model is, how good it is, and what it may not be trusted with."""

import math
from collections.abc import Sequence
from typing import Any

from edgenir.model import Model
from edgenir.modelfile.manifest import FeatureInput, Limit, SpectrumInput, Target
from edgenir.operators import Network, Operator


def describe(model: Model) -> dict[str, Any]:
    """Plain data, fit for JSON."""
    manifest = model.manifest
    return {
        "name": model.name,
        "checksum": model.checksum,
        "bytes": len(model.content),
        "input": _input(manifest.input),
        "heads": [_names((*manifest.front, *head.chain)) for head in manifest.heads],
        "max_widening": manifest.checks.max_widening,
        "targets": [_target(target) for target in model.targets],
        "instruments": list(manifest.instruments),
        "adjustment": manifest.adjustment,
        "origin": dict(manifest.origin),
        "warnings": [warning for target in model.targets for warning in _warnings(target)],
    }


def operator_name(operator: Operator) -> str:
    if isinstance(operator, Network):
        return f"{operator.format} {operator.precision}"
    return operator.kind


def _input(wanted: SpectrumInput | FeatureInput) -> dict[str, Any]:
    if isinstance(wanted, FeatureInput):
        return {"features": list(wanted.names)}
    return {
        "points": len(wanted.axis),
        "low": float(wanted.axis.min()),
        "high": float(wanted.axis.max()),
        "axis_unit": wanted.axis_unit,
        "signal": wanted.signal,
    }


def _names(chain: Sequence[Operator]) -> list[str]:
    return [operator_name(operator) for operator in chain]


def _target(target: Target) -> dict[str, Any]:
    return {
        **{
            "figures" if key == "metrics" else key: value for key, value in target._asdict().items()
        },
        "interval": target.interval._asdict() if target.interval else None,
        "detection": target.detection._asdict() if target.detection else None,
        "formula": target.formula.expression if target.formula else None,
        "limit": target.limit.text if target.limit else None,
    }


def _divides(limit: Limit, low: float, high: float) -> bool:
    return any(bound is not None and low <= bound <= high for bound in (limit.low, limit.high))


def _warnings(target: Target) -> list[str]:
    return [useless_warning(target), *cautions(target)] if target.useless else cautions(target)


def useless_warning(target: Target) -> str:
    cause = "is no better than chance" if target.width > 1 else "has R² under 0.5"
    if count := target.metrics.get("extremes"):
        cause += f" once {count} extreme sample{'s are' if count > 1 else ' is'} left out"
    return (
        f"The model is useless for {target.name}: on held-out samples it {cause}. "
        "It never gives a pass or a fail."
    )


def cautions(target: Target) -> list[str]:
    """Return what a user should know before relying on a target that is not useless."""
    warnings = []
    if target.limit and target.calibrated and not _divides(target.limit, *target.calibrated):
        warnings.append(
            f"The limit {target.limit.text} lies outside the calibration's range, so every sample "
            "that gets a value is on the same side of it. Check its unit."
        )
    if target.adulterant and not target.detection:
        warnings.append(
            f"{target.name} has no detection limit: that takes a useful model, 10 held-out blanks "
            "and 2 adulterated samples. A low value does not show that a sample is free of it."
        )
    if target.screen:
        if "caught" not in target.metrics:
            warnings.append("The screen has met no adulterated sample: what it catches is unknown.")
    elif target.interval is None:
        warnings.append(
            f"{target.name} was not tested on unseen samples, so it has no interval and no limit."
        )
    elif target.interval.method == "too-few-samples" and target.limit:
        warnings.append(
            f"Only {target.metrics.get('failing_samples', 0)} held-out samples fail "
            f"{target.name}'s limit. It takes 19 to show that at most 5 % of such samples would "
            "pass, so every sample is inconclusive. Add failing samples."
        )
    elif target.interval.method not in ("conformal", "updated", "propagated"):
        effect = "no class is ever ruled out" if target.classes else "it is wider"
        warnings.append(
            f"The interval of {target.name} rests on only {target.interval.samples} samples. "
            f"A conformal one needs 19, so {effect}."
        )
    elif target.classes and target.limit and target.interval.margin >= 1:
        warnings.append(
            f"The model was certain and wrong about {target.name} for too many held-out samples, "
            "so it finds every sample inconclusive. Try another method, or leave out the limit."
        )
    elif (count := target.metrics.get("failing_samples", math.inf)) < 19:
        warnings.append(
            f"Only {count} held-out samples fail {target.name}'s limit, so up to 1 in {count + 1} "
            "such samples may get a pass. It takes 19 to bring that to 5 %."
        )
    return warnings


def alarm_sentences(target: Target) -> list[str]:
    """How often the alarm of a screen or of an adulterant's decision limit was right."""
    return [
        f"{rate['right']} of {rate['samples']} {kind} samples were {outcome}: at least "
        f"{math.floor(100 * rate['at_least'])} % with 95 % confidence. "
        f"Of their single scans, {100 * rate['single_scans']:.0f} % were."
        for outcome, kind, rate in (
            ("caught", "adulterated", target.metrics.get("caught")),
            ("accepted", "authentic", target.metrics.get("accepted")),
        )
        if rate
    ]
