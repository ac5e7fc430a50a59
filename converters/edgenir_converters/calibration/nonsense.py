"""Scans that no model may accept, made from its own calibration, to keep its limits honest."""

import numpy as np

from edgenir.inference.pipeline import RESIDUAL, Pipeline
from edgenir.modelfile.manifest import Checks
from edgenir.operators import Operator
from edgenir_devices.signals import Floats, convert_signal

_MOST_SCANS = 300


def nonsense(scans: Floats) -> list[Floats]:
    """White noise of the same size, and the scans reversed or under the wrong signal."""
    return [
        np.random.default_rng(0).normal(scans.mean(), scans.std(), scans.shape),
        scans[:, ::-1],
        convert_signal(scans, "absorbance", "reflectance"),
        convert_signal(scans, "reflectance", "absorbance"),
    ]


def tightened(checks: Checks, front: tuple[Operator, ...], scans: Floats) -> Checks:
    """A few odd calibration samples can stretch Q's limit until nonsense fits under it.

    The limit comes down to a fifth of the nearest nonsense, if the calibration stays well inside.
    """
    scans = scans[:: -(-len(scans) // _MOST_SCANS)]
    pipeline = Pipeline(front, checks, ())
    own = np.quantile(pipeline.table(scans)[RESIDUAL], 0.99)
    spoilt = np.concatenate([pipeline.table(rows)[RESIDUAL] for rows in nonsense(scans)])
    nearest = np.min(spoilt[spoilt > 4 * own], initial=np.inf)
    share = min(1, max(nearest / 5, 2 * own))
    return checks._replace(residual_limit=checks.residual_limit * float(share))
