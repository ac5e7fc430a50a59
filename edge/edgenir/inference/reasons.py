"""Why a scan was refused or a verdict withheld, in an operator's words."""

import numpy as np

from edgenir.inference.intake import Intake
from edgenir.inference.pipeline import DISTANCE, OUTPUTS, POWER, RESIDUAL, Pipeline
from edgenir.modelfile.manifest import Manifest, Target, target_columns
from edgenir_devices.signals import Floats, convert_signal
from edgenir_devices.spectra import Reason

_RESCAN = "Check the sample and the window, then scan again."
_ELSE_LABORATORY = "Scan again; if it repeats, send the sample to the laboratory."
_COMMON_SIGNALS = ("absorbance", "reflectance", "reflectance-percent")


def bad_scan(manifest: Manifest, intake: Intake, scan: Floats, readings: list[float]) -> Reason:
    used = intake.points_used()
    missing = used[~np.isfinite(scan[used])]
    if len(missing):
        place = f"{intake.axis[missing[0]]:.6g} {intake.axis_unit}"
        return Reason("not-finite", f"The scan has no number at {place}. Scan or export it again.")
    if not np.isfinite(intake(scan[None])).all() and scan[used].min() <= 0:
        return Reason("no-light", f"No light reached the detector in part of the scan. {_RESCAN}")
    if not readings[POWER] <= manifest.checks.most_power:
        worst = used[np.abs(scan[used]).argmax()]
        return Reason(
            "out-of-scale",
            f"The value {scan[worst]:.3g} at {intake.axis[worst]:.6g} {intake.axis_unit} is far "
            "beyond any that the model has seen. Scan or export it again.",
        )
    return Reason("flat", f"The scan is a flat line. Check that the lamp is on. {_RESCAN}")


def outlier(
    manifest: Manifest, pipeline: Pipeline, row: Floats, readings: list[float]
) -> list[Reason]:
    """`row` is the scan on the model's grid."""
    reasons = []
    if not readings[RESIDUAL] <= 1:
        reasons.append(
            Reason(
                "unlike-calibration",
                "The spectrum has features that no calibration sample had. "
                f"Check that it is the right product. {_ELSE_LABORATORY}",
            )
        )
    elif not readings[DISTANCE] <= 1:
        reasons.append(
            Reason(
                "extreme",
                f"The spectrum is more extreme than the calibration samples. {_ELSE_LABORATORY}",
            )
        )
    if reasons:
        return _mix_up(pipeline, row) + reasons
    outputs = readings[OUTPUTS:]
    for target, columns in zip(manifest.targets, target_columns(manifest.targets), strict=True):
        low, high = target.accepted or (-np.inf, np.inf)
        if not all(low <= output <= high for output in outputs[columns]):
            reasons.append(_beyond_range(target))
    return reasons


def _beyond_range(target: Target) -> Reason:
    span = " ({:.4g} to {:.4g})".format(*target.calibrated) if target.calibrated else ""
    return Reason(
        "beyond-range",
        f"The sample is beyond the range that the model covers for {target.name}{span}. "
        "Send it to the laboratory.",
    )


def _mix_up(pipeline: Pipeline, row: Floats) -> list[Reason]:
    """Names a wrong label or order, if undoing it would make the scan an ordinary one."""
    trials = [
        (
            Reason("reversed", "The values seem to run against their axis. Check the file."),
            row[::-1],
        )
    ]
    for given in _COMMON_SIGNALS:
        for wanted in _COMMON_SIGNALS:
            if given != wanted:
                text = (
                    f"The values look like {given}, where the model expects {wanted}. "
                    "State it with --signal, both when training and when predicting."
                )
                trials.append((Reason("wrong-signal", text), convert_signal(row, given, wanted)))
    fits = pipeline.passes_checks(np.array([values for _, values in trials]))
    return [trials[position][0] for position in np.flatnonzero(fits)[:1]]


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


def near_limit(target: Target) -> Reason:
    doubt = "class is too uncertain" if target.classes else "value is too close to the limit"
    return Reason(
        "near-limit",
        f"The {target.name} {doubt} to call. Send the sample to the laboratory.",
    )
