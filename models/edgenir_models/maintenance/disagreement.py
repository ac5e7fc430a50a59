"""Adds to a target's error what a correction leaves, as measured with no laboratory values."""

import numpy as np

from edgenir.inference.decision import MIN_LEVEL_SCALE
from edgenir.modelfile.facts import Metrics
from edgenir.modelfile.manifest import Target
from edgenir_converters.building.intervals import regression_interval
from edgenir_converters.building.samples import Indices, scan_weights
from edgenir_converters.building.targets import with_accepted_range
from edgenir_devices.signals import Floats
from edgenir_models.maintenance.revision import with_error


def root_mean_square(values: Floats, groups: Indices) -> float:
    """Return it with each sample counted once."""
    return float(np.sqrt(np.average(values**2, weights=scan_weights(groups))))


def with_disagreement(
    target: Target, answers: Floats, disagreement: Floats, groups: Indices, protocol: str
) -> Target:
    """Add the disagreement with the model's own `answers` to its error, in quadrature."""
    if (interval := target.interval) is None:
        return target
    scales = 1 + interval.level_slope * (answers - interval.level_centre)
    added = regression_interval(disagreement / np.maximum(scales, MIN_LEVEL_SCALE), groups)
    before, rms = target.metrics, root_mean_square(disagreement, groups)
    rmse, sep = np.hypot([before["rmse"], before.get("sep") or before["rmse"]], rms).tolist()
    facts = Metrics(protocol=protocol, samples=added.samples, scans=len(groups))
    margin = float(np.hypot(interval.margin, added.margin))
    target = with_error(target, rmse, sep, facts)
    return with_accepted_range(target._replace(interval=interval._replace(margin=margin)))
