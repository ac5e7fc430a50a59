"""Gives each target its range, interval, limit and validation figures."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from edgenir.modelfile.manifest import Limit, Target, target_columns
from edgenir_converters.calibration import figures, intervals
from edgenir_converters.calibration.samples import count_samples
from edgenir_converters.labelled import Labelled
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats

_MARGIN_WITHOUT_INTERVAL = 0.1  # of the calibration range


class HeldOut(NamedTuple):
    """The model's outputs for samples that it was not fitted on, and how they were held out."""

    data: Labelled
    outputs: Floats
    protocol: str


def calibrate_targets(
    data: Labelled, held_out: HeldOut | None, limits: Mapping[str, Limit]
) -> tuple[Target, ...]:
    """Without held-out samples there is no interval, and so no limit."""
    targets = []
    for position, columns in enumerate(target_columns(data.targets)):
        target = data.targets[position]
        if held_out is not None:
            target = _validated(target, position, held_out.outputs[:, columns], held_out)
            target = target._replace(limit=limits.get(target.name))
        if not target.classes:
            low, high = data.references[:, position].min(), data.references[:, position].max()
            margin = _MARGIN_WITHOUT_INTERVAL * (high - low)
            if target.interval:
                margin = target.interval.margin
            target = target._replace(calibrated=(low, high), accepted=(low - margin, high + margin))
        targets.append(target)
    return tuple(targets)


def _validated(target: Target, position: int, outputs: Floats, held_out: HeldOut) -> Target:
    answered = np.isfinite(outputs).all(axis=1)  # the device refuses the others as well
    if not answered.any():
        raise ModelError(f"The model gave no finite {target.name} for any held-out sample.")
    outputs, groups = outputs[answered], held_out.data.groups[answered]
    reference = held_out.data.references[answered, position]
    if target.classes:
        labels, called = reference.astype(int), outputs.argmax(axis=1)
        found = figures.class_figures(labels, called, len(target.classes))
        interval = intervals.class_interval(outputs[np.arange(len(labels)), labels], groups)
        useless = not figures.beats_chance(labels, called, groups)
    else:
        found = figures.number_figures(reference, outputs[:, 0])
        interval = intervals.number_interval(outputs[:, 0] - reference, groups)
        useless = (found["r2"] or 0) < figures.LEAST_USEFUL_R2
    found |= {"protocol": held_out.protocol, "samples": count_samples(groups), "scans": len(groups)}
    return target._replace(interval=interval, useless=useless, figures=found)
