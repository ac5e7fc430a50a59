"""Why a scan was refused or a verdict withheld, in an operator's words."""

from collections.abc import Callable
from functools import cache
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from edgenir.inference.alignment import SpectrumAligner
from edgenir.inference.bands import describe_spans, outlier_spans
from edgenir.inference.causes import likely_cause
from edgenir.inference.decision import in_range
from edgenir.inference.parts import strictest_part
from edgenir.inference.pipeline import OUTPUTS, POWER, T2, VARIANCE, WIDENING, Pipeline, Q
from edgenir.modelfile.manifest import Manifest, Target, target_columns
from edgenir_devices.signals import Floats, convert_signal
from edgenir_devices.spectra import Reason

_RESCAN = "Check the sample and the window, then scan again."
_ELSE_LABORATORY = "Scan again; if it repeats, send the sample to the laboratory."
WIDE_INTERVAL = "wide-interval"
_UNNAMED_CAUSE = (
    "The scan is unlike the calibration's at the wavelengths that matter, as with noise, a dirty "
    "reference, or another season, temperature or instrument. Take a new reference; if it goes on, "
    "have the model updated."
)
_COMMON_SIGNALS = ("absorbance", "reflectance", "reflectance-percent")


def bad_scan(
    manifest: Manifest, aligner: SpectrumAligner, scan: Floats, readings: list[float]
) -> Reason:
    used = aligner.points_used()
    missing = used[~np.isfinite(scan[used])]
    if len(missing):
        place = f"{aligner.axis[missing[0]]:.6g} {aligner.axis_unit}"
        return Reason("not-finite", f"The scan has no number at {place}. Scan or export it again.")
    if not np.isfinite(aligner(scan[None])).all() and scan[used].min() <= 0:
        return Reason("no-light", f"No light reached the detector in part of the scan. {_RESCAN}")
    if not readings[POWER] <= manifest.checks.max_power:
        worst = used[np.abs(scan[used]).argmax()]
        return Reason(
            "out-of-scale",
            f"The value {scan[worst]:.3g} at {aligner.axis[worst]:.6g} {aligner.axis_unit} is far "
            "beyond any that the model has seen. Scan or export it again.",
        )
    if readings[VARIANCE] > manifest.checks.min_variance:
        return Reason(
            "out-of-scale",
            "The scan's values are far smaller than any that the model has seen. Check that it is "
            "the right product, and that it holds the same signal, such as absorbance.",
        )
    return Reason("flat", f"The scan is a flat line. Check that the lamp is on. {_RESCAN}")


def outlier(manifest: Manifest, row: Floats, readings: list[float]) -> list[Reason]:
    """`row` is the scan on the model's grid."""
    manifest = strictest_part(manifest, row)
    if not readings[Q] <= 1:
        bands = describe_spans(manifest, outlier_spans(manifest, row, by_residual=True))
        text = f"The spectrum has features that no calibration sample had.{bands}"
        advice = _cause(manifest, row) or "Check that it is the right product."
        advice += f" {_ELSE_LABORATORY}"
        return [Reason("unlike-calibration", f"{text} {advice}")]
    if not readings[T2] <= 1:
        bands = describe_spans(manifest, outlier_spans(manifest, row, by_residual=False))
        text = f"The spectrum is more extreme than the calibration samples.{bands}"
        return [Reason("extreme", f"{text} {_ELSE_LABORATORY}")]
    if not readings[WIDENING] <= manifest.checks.max_widening:
        text = (
            f"The answer would be too uncertain to use. {_cause(manifest, row) or _UNNAMED_CAUSE}"
        )
        return [Reason("too-uncertain", f"{text} {_ELSE_LABORATORY}")]
    spans = zip(manifest.targets, target_columns(manifest.targets), strict=True)
    return [
        _beyond_range(target, "Send it to the laboratory.")
        for target, columns in spans
        if not in_range(target, readings[OUTPUTS:], columns)
    ]


def wide_interval(manifest: Manifest, row: Floats, widening: float) -> Reason:
    manifest = strictest_part(manifest, row)
    text = f"The interval is {widening:.1f} times as wide as usual."
    return Reason(WIDE_INTERVAL, f"{text} {_cause(manifest, row) or _UNNAMED_CAUSE}")


def _cause(manifest: Manifest, row: Floats) -> str:
    found = likely_cause(manifest, row)
    # One scan cannot tell a disturbance from a sample that looks like one.
    return "The likely cause is {}, or else an unusual sample. {}".format(*found) if found else ""


def fails_beyond_range(target: Target) -> Reason:
    return _beyond_range(target, "It fails the limit, and its value is only a bound.")


def unknown_class(target: Target) -> Reason:
    return Reason(
        "unknown-class",
        f"The sample is unlike every kind of {target.name} that the model knows. "
        "Hold it, and have the laboratory find out what it is.",
    )


def _beyond_range(target: Target, advice: str) -> Reason:
    span = " ({:.4g} to {:.4g})".format(*target.calibrated) if target.calibrated else ""
    return Reason(
        "beyond-range",
        f"The sample is beyond the range that the model covers for {target.name}{span}. {advice}",
    )


def _wrong_signal(given: str, wanted: str) -> tuple[Reason, Callable[[Floats], Floats]]:
    text = (
        f"The values look like {given}, but were taken as {wanted}. "
        "State it with --signal, both when training and when predicting."
    )
    return Reason("wrong-signal", text), lambda rows: convert_signal(rows, given, wanted)


# Each common mix-up, with what undoes it.
MIX_UPS: list[tuple[Reason, Callable[[Floats], Floats]]] = [
    (
        Reason("reversed", "The values seem to run against their axis. Check the file."),
        lambda rows: rows[:, ::-1],
    ),
    *(_wrong_signal(given, wanted) for given, wanted in permutations(_COMMON_SIGNALS, 2)),
]


def find_mix_ups(pipeline: Pipeline, rows: Floats) -> NDArray[np.intp]:
    """For each row that fails the checks, the first of MIX_UPS that would explain it, or -1."""
    found = np.full(len(rows), -1)
    open_rows = np.flatnonzero(~pipeline.passes_checks(rows))
    for position, (_, undo) in enumerate(MIX_UPS):
        if len(open_rows):
            cured = pipeline.passes_checks(undo(rows[open_rows]))
            found[open_rows[cured]] = position
            open_rows = open_rows[~cured]
    return found


def atypical(bands: str) -> Reason:
    return Reason(
        "atypical",
        f"The sample is unlike the authentic ones.{bands} "
        "Hold it, and have the laboratory find out why.",
    )


def repeats_disagree(scans: tuple[int, ...]) -> Reason:
    return Reason(
        "repeats-disagree",
        f"The repeat scans disagree (scan {', '.join(map(str, scans))}). "
        "Mix the sample, or check that it is one sample, and scan again.",
    )


def useless(target: Target) -> Reason:
    return Reason(
        "useless-model",
        f"This model did not predict {target.name} for samples that it had not seen. "
        "Do not act on it; use the laboratory.",
    )


def other_instrument(name: str, validated: tuple[str, ...]) -> Reason:
    return Reason(
        "other-instrument",
        f"The scan is from {name}, and the model is validated on {', '.join(validated)}. "
        "Its values may be biased: have the model validated on this instrument.",
    )


@cache
def near_limit(name: str, is_class: bool) -> Reason:
    doubt = "class is too uncertain" if is_class else "value is too close to the limit"
    return Reason(
        "near-limit",
        f"The {name} {doubt} to call. Send the sample to the laboratory.",
    )
